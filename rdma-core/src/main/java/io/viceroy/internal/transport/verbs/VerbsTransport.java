package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.net.Port;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Finding;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.Transport.Opener;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.File;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One-sided RDMA over InfiniBand and RoCE. Until it knows that it may and should, it touches nothing native. */
public final class VerbsTransport implements Transport {
    static final String NAME = "verbs";

    private static final Logger log = LoggerFactory.getLogger(VerbsTransport.class);
    private static final AtomicBoolean WARNED = new AtomicBoolean();

    private final File kernelDevices;

    public VerbsTransport() {
        // libibverbs lets this variable move sysfs too.
        this(new File(System.getenv().getOrDefault("SYSFS_PATH", "/sys"), "class/infiniband"));
    }

    VerbsTransport(File kernelDevices) {
        this.kernelDevices = kernelDevices;
    }

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public int rank() {
        return 20;
    }

    @Override
    public List<Finding> examine() {
        return VerbsFindings.run(hasDevices());
    }

    @Override
    public List<Finding> describe(Settings settings) {
        Settings.Verbs verbs = settings.verbs();
        String words =
                "traffic-class %d, service-level %d, gid-index %s, pkey %s, relaxed-ordering %s, ack-timeout %s, retries %d"
                        .formatted(
                                verbs.trafficClass(),
                                verbs.serviceLevel(),
                                verbs.gidIndex().isPresent() ? verbs.gidIndex().getAsInt() : Settings.AUTO,
                                verbs.pkey() != 0 ? "0x%04x".formatted(verbs.pkey()) : Settings.AUTO,
                                verbs.relaxedOrdering() ? "on" : "off",
                                Failures.words(verbs.ackTimeout()),
                                verbs.retries());
        return hasDevices() ? List.of(Finding.fact("settings", words)) : List.of();
    }

    @Override
    public List<Domain> open(Settings settings, @Nullable Port port, Opener opener) {
        if (!hasDevices()) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "this host has no RDMA device (none in %s): load its card's driver, or add a Soft-RoCE device with 'rdma link add'"
                            .formatted(kernelDevices));
        }
        // Whoever names the transport wants it, even at the price of the JVM's warning.
        if (!settings.transport().equals(NAME)) {
            requireNativeAccess();
        }
        Ibv.Library.load();
        return Discovery.openAll(settings, opener);
    }

    private boolean hasDevices() {
        String[] names = kernelDevices.list();
        return names != null && names.length > 0;
    }

    private static void requireNativeAccess() {
        try {
            NativeAccess.require(NAME);
        } catch (ViceroyException e) {
            if (!WARNED.getAndSet(true)) {
                log.warn("This host's RDMA devices stay unused, as {}", e.getMessage());
            }
            throw e;
        }
    }
}
