package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.Descriptors;
import io.viceroy.internal.linux.MemoryFile;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.topology.Sysfs;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongSupplier;

/** One attempt to register a range of a GPU's memory with a NIC. It tries each way, the best first. */
final class GpuDirect {
    /** @param way which was used, and why not the better ones */
    record Pinned(long mr, String way) {}

    private record Rung(String name, LongSupplier attempt) {}

    private final Nic nic;
    private final DeviceMemory device;
    private final long offset;
    private final long bytes;
    private final long address;
    private final int rights;

    /** @param address the address by which the NIC refers to the first byte */
    GpuDirect(Nic nic, DeviceMemory device, long offset, long bytes, long address, int rights) {
        this.nic = nic;
        this.device = device;
        this.offset = offset;
        this.bytes = bytes;
        this.address = address;
        this.rights = rights;
    }

    Pinned register() {
        device.checkRegistrable();
        List<String> failures = new ArrayList<>();
        Kind kind = Kind.REFUSED;
        for (Rung rung : List.of(
                new Rung("Data Direct", this::dataDirect),
                new Rung("dmabuf", this::dmabuf),
                new Rung("peer memory", this::peerMemory))) {
            try {
                long mr = rung.attempt.getAsLong();
                String whyNotBetter = failures.isEmpty() ? "" : " (" + String.join("; ", failures) + ")";
                return new Pinned(
                        mr, "%s is registered with %s by %s%s".formatted(device, nic, rung.name, whyNotBetter));
            } catch (ViceroyException e) {
                failures.add("no " + rung.name + ": " + e.reason());
                // Worth another try once idle registrations have been given up.
                kind = e.kind() == Kind.OUT_OF_RESOURCES ? e.kind() : kind;
            }
        }
        throw new ViceroyException(
                kind,
                "%s cannot register %s (%s): %s"
                        .formatted(
                                nic,
                                device,
                                String.join("; ", failures),
                                device.kind() == MemoryKind.CUDA
                                        ? "use NVIDIA's open kernel modules, or load nvidia_peermem"
                                        : "use a ROCm and a kernel that export dmabufs"));
    }

    /** The kernel takes only whole pages here. A local range may grow to one, but a peer's key must open no more. */
    private long dataDirect() {
        checkBesideGpu(Path.of(Mlx5.dataDirectPath(nic)));
        long lead = address & (MemoryFile.pageBytes() - 1);
        if (lead != 0 && (rights & Abi.IBV_ACCESS_REMOTE_READ) != 0) {
            throw new ViceroyException(Kind.REFUSED, "the export does not begin at a page");
        }
        DeviceMemory.Dmabuf exported = device.dmabuf(offset - lead, bytes + lead, true);
        try {
            return Mlx5.regDmabufMr(nic.protectionDomain(), exported, bytes + lead, address - lead, rights);
        } finally {
            Descriptors.close(exported.descriptor());
        }
    }

    /** With a GPU below another PCI bridge, the registration may succeed and its transfers fail. */
    private void checkBesideGpu(Path function) {
        List<String> own =
                Sysfs.ofHost().pciDevice(function.getFileName().toString()).pciPath();
        List<String> gpus = device.place().pciPath();
        if (own.size() > 1 && gpus.size() > 1 && !own.get(1).equals(gpus.get(1))) {
            throw new ViceroyException(Kind.REFUSED, "the NIC's path leads to another GPU");
        }
    }

    private long dmabuf() {
        DeviceMemory.Dmabuf exported = device.dmabuf(offset, bytes, false);
        try {
            return Ibv.regDmabufMr(nic.protectionDomain(), exported, bytes, address, rights);
        } finally {
            Descriptors.close(exported.descriptor());
        }
    }

    private long peerMemory() {
        return Ibv.regPeerMr(nic.protectionDomain(), device.segment().address() + offset, bytes, address, rights);
    }
}
