package io.viceroy.internal.transport.shm;

import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.net.Port;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Finding;
import io.viceroy.internal.transport.Protection;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.Transport.Opener;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Shared memory. */
public final class ShmTransport implements Transport {
    static final String NAME = "shm";

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public Protection protection() {
        return Protection.SAME_USER;
    }

    @Override
    public int rank() {
        return 10;
    }

    @Override
    public List<Finding> examine() {
        return List.of(
                Finding.fact("user", System.getProperty("user.name") + ", which peers must be too"),
                Finding.probe(
                        "pid namespace",
                        () -> Files.readSymbolicLink(Path.of("/proc/self/ns/pid")) + ", which peers must share"));
    }

    @Override
    public List<Domain> open(Settings settings, @Nullable Port port, Opener opener) {
        NativeAccess.require(NAME);
        return List.of(opener.open(ShmTransport::openDomain));
    }

    private static Domain openDomain(Environment environment) {
        try {
            return new ShmDomain(new FlagFile(), environment);
        } catch (IOException e) {
            throw new ViceroyException(
                    Kind.REFUSED, "shm needs memory files, robust mutexes and /proc: " + Failures.words(e), e);
        }
    }
}
