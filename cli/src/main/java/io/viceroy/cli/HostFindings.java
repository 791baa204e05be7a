package io.viceroy.cli;

import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.topology.Adapter;
import io.viceroy.internal.topology.Place;
import io.viceroy.internal.topology.Sysfs;
import io.viceroy.internal.transport.Finding;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.TreeSet;
import java.util.function.LongFunction;

/** What the doctor says of the JVM, the host's NICs and the process's limits, whatever the transport. */
final class HostFindings {
    private static final int CAP_IPC_LOCK = 14;
    /** A channel takes up to a dozen file descriptors. */
    private static final long FEW_DESCRIPTORS = 4096;

    private HostFindings() {}

    static List<Finding> system() {
        return List.of(
                Finding.fact(
                        "system",
                        "%s %s on %s"
                                .formatted(
                                        System.getProperty("os.name"),
                                        System.getProperty("os.version"),
                                        System.getProperty("os.arch"))),
                Finding.fact("java", Runtime.version() + ", " + System.getProperty("java.home")),
                Finding.fact("processors", String.valueOf(Runtime.getRuntime().availableProcessors())),
                Finding.probe("native access", () -> {
                    NativeAccess.require("every transport but tcp");
                    return "enabled";
                }));
    }

    /** Returns where each NIC's ports sit, and each accelerator with the NICs that are nearest to it. */
    static List<Finding> topology(Sysfs sysfs) {
        List<Adapter> adapters = sysfs.adapters();
        List<Finding> findings = new ArrayList<>();
        if (adapters.isEmpty()) {
            findings.add(Finding.fact("RDMA NICs", "none"));
        }
        adapters.forEach(adapter -> findings.add(nic(adapter)));
        for (Place place : sysfs.accelerators()) {
            findings.add(Finding.fact("accelerator", place + nearestNics(place, adapters)));
        }
        return findings;
    }

    private static Finding nic(Adapter adapter) {
        String subject = adapter.device() + " port " + adapter.port();
        return adapter.active()
                ? Finding.fact(subject, "%s, active, %d Gb/s".formatted(adapter.place(), adapter.gigabitsPerSecond()))
                : Finding.problem(subject, adapter.place() + ", down: check its cable, switch and subnet manager");
    }

    private static String nearestNics(Place place, List<Adapter> adapters) {
        List<String> nearest = Adapter.nearestTo(
                place, adapters.stream().filter(Adapter::active).toList());
        return nearest.isEmpty() ? "" : ", nearest to " + String.join(" ", new TreeSet<>(nearest));
    }

    /** Returns nothing on a system that has no such folder as {@code /proc/self}. */
    static List<Finding> limits(Path process) {
        List<String> limits;
        List<String> status;
        try {
            limits = Files.readAllLines(process.resolve("limits"));
            status = Files.readAllLines(process.resolve("status"));
        } catch (IOException anotherSystem) {
            return List.of();
        }
        boolean mayLockAll = firstValue(status, "CapEff:")
                .filter(mask -> (Long.parseUnsignedLong(mask, 16) & 1L << CAP_IPC_LOCK) != 0)
                .isPresent();
        return List.of(
                limit(limits, "locked memory", bytes -> lockedMemory(bytes, mayLockAll)),
                limit(limits, "open files", HostFindings::openFiles));
    }

    private static Finding limit(List<String> limits, String name, LongFunction<Finding> judge) {
        String soft = firstValue(limits, "Max " + name).orElse("unknown");
        return soft.matches("\\d{1,18}") ? judge.apply(Long.parseLong(soft)) : Finding.fact(name, soft);
    }

    private static Finding lockedMemory(long bytes, boolean mayLockAll) {
        return mayLockAll
                ? Finding.fact("locked memory", bytes + " bytes, which CAP_IPC_LOCK lifts")
                : Finding.problem(
                        "locked memory",
                        bytes + " bytes, and a NIC can register no more: raise it with 'ulimit -l unlimited',"
                                + " systemd's LimitMEMLOCK=infinity or Docker's --ulimit memlock=-1");
    }

    private static Finding openFiles(long count) {
        return count >= FEW_DESCRIPTORS
                ? Finding.fact("open files", String.valueOf(count))
                : Finding.problem("open files", count + ", too few for many peers: raise it with 'ulimit -n'");
    }

    private static Optional<String> firstValue(List<String> lines, String label) {
        return lines.stream()
                .filter(line -> line.startsWith(label))
                .map(line -> line.substring(label.length()).strip().split("\\s+", 2)[0])
                .findFirst();
    }
}
