package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_GID_TYPE_IB;

import io.viceroy.internal.linux.LoadedLibraries;
import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Finding;
import io.viceroy.wire.ViceroyException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.OptionalInt;

/** Describes libibverbs, and every device, port and usable GID that it shows, whatever the settings pick. */
final class VerbsFindings {
    private final List<Finding> findings = new ArrayList<>();

    private VerbsFindings() {}

    /** @param hasDevices whether the kernel has any, without which the library only fails */
    static List<Finding> run(boolean hasDevices) {
        Finding library = Finding.probe("library", () -> {
            NativeAccess.require(VerbsTransport.NAME);
            Ibv.Library.load();
            return LoadedLibraries.fileOf("libibverbs.so.1");
        });
        VerbsFindings examination = new VerbsFindings();
        examination.findings.add(library);
        if (library.ok() && hasDevices) {
            examination.attempt("devices", () -> Ibv.withDevices(examination::devices));
        }
        return List.copyOf(examination.findings);
    }

    private void devices(List<Ibv.Device> devices) {
        if (devices.isEmpty()) {
            findings.add(Finding.fact("devices", "none"));
        }
        devices.stream()
                .sorted(Comparator.comparing(Ibv.Device::name))
                .forEach(device -> attempt(device.name(), () -> device(device)));
    }

    private void device(Ibv.Device device) {
        if (!device.speaksInfiniBand()) {
            findings.add(Finding.fact(device.name(), "neither InfiniBand nor RoCE, so not for verbs"));
            return;
        }
        try (Teardown teardown = Teardown.make("an examined NIC", made -> made)) {
            Nic nic = Nic.open(device, 1, Settings.Verbs.PLAIN, teardown);
            findings.add(Finding.fact(
                    nic.name(), "queues of %d, %d reads at once".formatted(nic.maxQueueDepth(), nic.readDepth())));
            findings.add(Finding.fact(nic.name() + " Data Direct", dataDirect(nic)));
            for (int number = 1; number <= nic.ports(); number++) {
                int port = number;
                String subject = nic.name() + " port " + port;
                attempt(subject, () -> port(subject, PortState.query(nic.context(), port, OptionalInt.empty())));
            }
        }
    }

    private static String dataDirect(Nic nic) {
        try {
            return "at " + Mlx5.dataDirectPath(nic);
        } catch (ViceroyException e) {
            return "none: " + e.reason();
        }
    }

    private void port(String subject, PortState port) {
        port.requireUsable();
        findings.add(Finding.fact(
                subject,
                "active, %s, MTU %d"
                        .formatted(port.ethernet() ? "Ethernet" : "InfiniBand, LID " + port.lid(), port.mtuBytes())));
        for (GidTable.Entry entry : port.gids().entries()) {
            findings.add(Finding.fact(
                    subject + " GID " + entry.index(),
                    entry.gid() + (entry.type() == IBV_GID_TYPE_IB ? ", InfiniBand" : ", RoCE v2")));
        }
    }

    private void attempt(String subject, Runnable step) {
        try {
            step.run();
        } catch (ViceroyException e) {
            findings.add(Finding.problem(subject, e.reason()));
        }
    }
}
