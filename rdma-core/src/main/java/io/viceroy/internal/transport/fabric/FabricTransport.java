package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.net.Port;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Finding;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.Transport.Opener;
import io.viceroy.internal.transport.efa.EfaDevice;
import java.net.InetAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** libfabric: by itself on EFA, and otherwise only when named. A node that has no use for the library never loads it. */
public final class FabricTransport implements Transport {
    static final String NAME = "fabric";
    private static final String WITH_PROVIDER = NAME + ":";

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public boolean answersTo(String setting) {
        return setting.equals(NAME) || (setting.startsWith(WITH_PROVIDER) && !setting.equals(WITH_PROVIDER));
    }

    @Override
    public boolean isAutomatic() {
        return !EfaDevice.all().isEmpty();
    }

    @Override
    public int rank() {
        return 25;
    }

    @Override
    public List<Finding> examine() {
        return FabricFindings.run();
    }

    @Override
    public List<Domain> open(Settings settings, @Nullable Port port, Opener opener) {
        NativeAccess.require(NAME);
        List<Provider> providers = providers(settings.transport());
        InetAddress listening = port == null ? null : port.address().getAddress();
        return Discovery.openAll(
                providers, settings, opener, listening == null || listening.isAnyLocalAddress() ? null : listening);
    }

    private List<Provider> providers(String setting) {
        if (!answersTo(setting)) {
            return List.of(Provider.EFA);
        }
        return setting.equals(NAME)
                ? Provider.PREFERRED
                : List.of(new Provider(setting.substring(WITH_PROVIDER.length())));
    }
}
