package io.viceroy.internal.tcp;

import io.viceroy.internal.net.Port;
import io.viceroy.internal.net.Purpose;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Transport;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One-sided reads and writes over TCP connections to the owner's port. */
public final class TcpTransport implements Transport {
    static final String NAME = "tcp";

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public int rank() {
        return 90;
    }

    @Override
    public List<Domain> open(Environment environment, @Nullable Port port) {
        TcpDomain domain = new TcpDomain(environment);
        if (port != null) {
            port.route(Purpose.DATA, domain::admit);
        }
        return List.of(domain);
    }
}
