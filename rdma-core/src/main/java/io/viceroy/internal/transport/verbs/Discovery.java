package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.efa.EfaDevice;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens a domain on each usable port of the host's devices, and notes why not on the others. */
final class Discovery {
    private static final Logger log = LoggerFactory.getLogger(Discovery.class);

    private final Settings settings;
    private final Transport.Opener opener;
    private final boolean takesDownPorts;
    private final List<Domain> domains = new ArrayList<>();
    private final List<String> obstacles = new ArrayList<>();
    /** How many ports the device at hand has, which is known only once it is open. */
    private int ports;

    private boolean hasLink;
    private boolean hasDownPort;

    private Discovery(Settings settings, Transport.Opener opener, boolean takesDownPorts) {
        this.settings = settings;
        this.opener = opener;
        this.takesDownPorts = takesDownPorts;
    }

    /** Returns the domains, the fastest first. */
    static List<Domain> openAll(Settings settings, Transport.Opener opener) {
        Discovery discovery = new Discovery(settings, opener, false);
        Ibv.withDevices(discovery::visitAll);
        // Else a node that starts while its only link flaps would stay on tcp for life.
        if (discovery.hasDownPort && !discovery.hasLink && settings.transport().equals(Settings.AUTO)) {
            discovery = new Discovery(settings, opener, true);
            Ibv.withDevices(discovery::visitAll);
        }
        return discovery.result();
    }

    private void visitAll(List<Ibv.Device> devices) {
        List<String> wanted = settings.devices();
        List<String> names = devices.stream().map(Ibv.Device::name).sorted().toList();
        if (devices.isEmpty()) {
            obstacles.add("libibverbs sees none of the kernel's devices: install their providers"
                    + " (ibverbs-providers), and give a container /dev/infiniband");
        }
        wanted.stream()
                .filter(name -> !names.contains(name))
                .forEach(name ->
                        obstacles.add("viceroy.devices names %s, but the devices are %s".formatted(name, names)));
        devices.stream()
                .filter(device -> wanted.isEmpty() || wanted.contains(device.name()))
                .sorted(Comparator.comparing(Ibv.Device::name))
                .forEach(this::visit);
    }

    private void visit(Ibv.Device device) {
        if (EfaDevice.named(device.name()).isPresent()) {
            obstacles.add(device.name() + ": it is an EFA device, which only the transport fabric can use");
            return;
        }
        if (!device.speaksInfiniBand()) {
            obstacles.add(device.name() + ": it is neither InfiniBand nor RoCE");
            return;
        }
        ports = 1;
        for (int port = 1; port <= ports; port++) {
            try {
                domains.add(open(device, port));
            } catch (ViceroyException e) {
                obstacles.add("%s port %d: %s".formatted(device.name(), port, e.reason()));
            }
        }
    }

    private Domain open(Ibv.Device device, int port) {
        return opener.open(environment -> Teardown.make("a verbs domain", teardown -> {
            Nic nic = Nic.open(device, port, settings.verbs(), teardown);
            ports = nic.ports();
            PortState state = nic.queryPort();
            hasLink |= state.active();
            hasDownPort |= !state.active();
            return new VerbsDomain(nic, takesDownPorts ? state : state.requireUsable(), environment, teardown);
        }));
    }

    private List<Domain> result() {
        if (domains.isEmpty()) {
            String why = "no RDMA device is usable: " + String.join("; ", obstacles);
            boolean isExpected = hasLink || settings.verbs().gidIndex().isPresent();
            if (isExpected && settings.transport().equals(Settings.AUTO)) {
                log.warn("A slower transport is used, as {}", why);
            }
            throw new ViceroyException(Kind.REFUSED, why);
        }
        // A spare port without a cable is usual, but a device that was asked for is missed.
        obstacles.forEach(settings.devices().isEmpty() ? log::debug : log::warn);
        domains.sort(Comparator.comparingInt(
                domain -> -Objects.requireNonNull(domain.adapter()).gigabitsPerSecond()));
        return List.copyOf(domains);
    }
}
