package io.viceroy.internal.transport.efa;

import io.viceroy.internal.topology.Sysfs;
import io.viceroy.wire.Access;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * An Elastic Fabric Adapter. It is an RDMA device without reliable-connected queue pairs, atomics or order.
 *
 * @param reads whether the device itself serves remote reads. Otherwise libfabric emulates them with messages.
 * @param writes likewise for writes, which a libefa before rdma-core 46 never reports
 * @param maxTransferBytes the longest read or write of the device's own, or zero if it has none
 */
public record EfaDevice(String name, boolean reads, boolean writes, long maxTransferBytes) {
    /**
     * Returns the host's EFA devices, by name. They are looked up once in a process, and with no native call on a host
     * without RDMA.
     */
    public static List<EfaDevice> all() {
        return Efadv.DEVICES;
    }

    public static Optional<EfaDevice> named(String name) {
        return all().stream().filter(device -> device.name.equals(name)).findFirst();
    }

    /** Returns whether libfabric emulates any of what a client with these rights may do. */
    public boolean needsSoftwareFor(Access access) {
        return !reads || (access == Access.READ_WRITE && !writes);
    }

    /** Returns how many are attached to the host, whether or not a driver has them and this process may open them. */
    public static long onPciBus() {
        File[] functions =
                Sysfs.ofHost().root().resolve("bus/pci/devices").toFile().listFiles();
        return functions == null
                ? 0
                : Stream.of(functions)
                        .map(File::toPath)
                        .filter(EfaDevice::isEfa)
                        .count();
    }

    /** Amazon's vendor id, and a device id from 0xefa0 on. */
    private static boolean isEfa(Path function) {
        try {
            return Files.readString(function.resolve("vendor")).startsWith("0x1d0f")
                    && Files.readString(function.resolve("device")).startsWith("0xefa");
        } catch (IOException removed) {
            return false;
        }
    }
}
