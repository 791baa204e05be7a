package io.viceroy.internal.transport.ucx;

import io.viceroy.internal.linux.LoadedLibraries;
import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.net.Port;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Finding;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.Transport.Opener;
import java.lang.foreign.SymbolLookup;
import java.net.InetAddress;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** UCX. It opens ports of its own and trusts whoever reaches them, so it is used only when named. */
public final class UcxTransport implements Transport {
    static final String NAME = "ucx";

    private final Supplier<SymbolLookup> library;

    public UcxTransport() {
        this(Ucp::load);
    }

    UcxTransport(Supplier<SymbolLookup> library) {
        this.library = library;
    }

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public int rank() {
        return 40;
    }

    @Override
    public boolean isAutomatic() {
        return false;
    }

    @Override
    public List<Finding> examine() {
        Finding found = Finding.probe("library", () -> load().version() + ", " + LoadedLibraries.fileOf(Ucp.SONAME));
        return found.ok()
                ? List.of(found, Finding.probe("offers", () -> Resource.join(Context.survey(load()))))
                : List.of(found);
    }

    @Override
    public List<Domain> open(Settings settings, @Nullable Port port, Opener opener) {
        Ucp ucp = load();
        InetAddress bound = port == null ? null : port.address().getAddress();
        return DeviceScope.allowed(Context.survey(ucp), Networks.all(), bound, settings.devices()).stream()
                .map(scope -> opener.open(environment -> new UcxDomain(ucp, scope, environment)))
                .toList();
    }

    private Ucp load() {
        NativeAccess.require(NAME);
        return new Ucp(library.get());
    }
}
