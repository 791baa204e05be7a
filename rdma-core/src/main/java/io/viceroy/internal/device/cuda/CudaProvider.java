package io.viceroy.internal.device.cuda;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.viceroy.internal.device.MemoryProvider;
import io.viceroy.internal.device.Support;
import io.viceroy.internal.device.SupportProbe;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.accelerator.PeerToPeer;
import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.topology.Sysfs;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the GPUs, and makes ranges of their memory. */
public final class CudaProvider implements MemoryProvider {
    private static final long PAGE_BYTES = 64 << 10;

    /** The least that {@code cuMemMap} maps. */
    private static final long GRANULE_BYTES = 2 << 20;

    /** Another process's memory is only ever copied by the driver. */
    private static final DevicePolicy OF_IMPORTS = new DevicePolicy(PeerToPeer.DISABLED, false);

    private volatile List<Gpu> gpus = List.of();
    private final SupportProbe probe = new SupportProbe(kind(), this::initialise);

    @Override
    public MemoryKind kind() {
        return MemoryKind.CUDA;
    }

    @Override
    public Support support() {
        return probe.get();
    }

    private Support initialise() {
        Cu.call("cuInit", 0);
        gpus = IntStream.range(0, (int) Cu.get("cuDeviceGetCount"))
                .mapToObj(Gpu::new)
                .toList();
        if (gpus.isEmpty()) {
            throw new ViceroyException(Kind.REFUSED, "the driver sees no GPU: check CUDA_VISIBLE_DEVICES");
        }
        String devices = gpus.stream().map(Gpu::toString).collect(Collectors.joining("; "));
        return new Support(
                true,
                devices + "; " + peerMemoryModule()
                        + (GdrMapping.isInstalled() ? "; GDRCopy is installed" : "; no GDRCopy"),
                gpus.stream().anyMatch(gpu -> gpu.hasGpuDirect || gpu.hasDmabuf),
                false);
    }

    /** A GPU reports only that it could work with such a module. */
    private static String peerMemoryModule() {
        return Stream.of("nvidia_peermem", "nv_peer_mem")
                .filter(name -> Files.exists(Sysfs.ofHost().root().resolve("module/" + name)))
                .map(name -> name + " is loaded")
                .findFirst()
                .orElse("nvidia_peermem is not loaded, so NICs need dmabuf");
    }

    private Gpu gpu(int index) {
        if (index >= gpus.size()) {
            throw misuse("there is no cuda:%d: the last GPU is cuda:%d".formatted(index, gpus.size() - 1));
        }
        return gpus.get(index);
    }

    @Override
    public Block empty(int index, DevicePolicy policy) {
        return new CudaMemory(gpu(index), Allocation.NONE, 0, 0, CudaMemory.Origin.WRAPPED, policy);
    }

    @Override
    public Block allocate(int index, long bytes, DevicePolicy policy) {
        Gpu gpu = gpu(index);
        // NICs and GDRCopy pin whole pages. Short allocations share theirs, within a block of the driver's.
        long room = bytes < PAGE_BYTES ? Math.max(1, bytes) : Math.max(bytes, (bytes + PAGE_BYTES - 1) & -PAGE_BYTES);
        long address;
        try {
            address = gpu.get(() -> Cu.get("cuMemAlloc_v2", room));
        } catch (ViceroyException e) {
            throw new ViceroyException(
                    e.kind(), "cannot allocate %d bytes on cuda:%d: %s".formatted(bytes, index, e.reason()), e);
        }
        try {
            gpu.onStream(stream -> Cu.call("cuMemsetD8Async", address, 0, room, stream));
            gpu.run(() -> keepInOrder(address));
            return new CudaMemory(gpu, known(gpu, address), address, bytes, CudaMemory.Origin.ALLOCATED, policy);
        } catch (ViceroyException e) {
            int _ = gpu.get(() -> Cu.LIBRARY.attempt("cuMemFree_v2", address));
            throw e;
        }
    }

    @Override
    public @Nullable Block detect(long address, long bytes, DevicePolicy policy) {
        Allocation glimpse = Allocation.at(address);
        if (glimpse == null) {
            return null;
        }
        // Managed memory may belong to no device.
        Gpu gpu = gpus.get(Math.max(0, glimpse.device()));
        Allocation allocation = known(gpu, address);
        MemoryProvider.checkWithin(address, bytes, allocation.base(), allocation.bytes());
        gpu.runIn(allocation.context(), () -> {
            if (!allocation.hasContext()) {
                checkMapped(address, bytes);
            }
            keepInOrder(address);
        });
        return new CudaMemory(gpu, allocation, address, bytes, CudaMemory.Origin.WRAPPED, policy);
    }

    private static void checkMapped(long address, long bytes) {
        for (long at = address; at < address + bytes; at = (at + GRANULE_BYTES) & -GRANULE_BYTES) {
            Allocation there = Allocation.at(at);
            if (there == null || !there.mapped()) {
                throw misuse("%d bytes at 0x%x reach 0x%x, where no memory is mapped".formatted(bytes, address, at));
            }
        }
    }

    /**
     * Makes the user's own synchronous copies finish before they return, since a NIC may read next. Memory from {@code
     * cuMemCreate} takes no such attribute, but from CUDA 12.1 its whole context does.
     */
    private static void keepInOrder(long address) {
        try (Arena arena = Arena.ofConfined()) {
            long yes = arena.allocateFrom(JAVA_INT, 1).address();
            if (Cu.LIBRARY.attempt("cuPointerSetAttribute", yes, Cu.CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address) != 0) {
                long flags = Cu.get("cuCtxGetFlags");
                if ((flags & Cu.CU_CTX_SYNC_MEMOPS) == 0) {
                    // Every context reports this flag, which is not among those that can be set.
                    long settable = flags & ~Cu.CU_CTX_MAP_HOST;
                    int _ = Cu.attemptIfPresent("cuCtxSetFlags", settable | Cu.CU_CTX_SYNC_MEMOPS);
                }
            }
        }
    }

    @Override
    public DeviceMemory open(RemoteKey.Ipc key, long bytes, boolean sameProcess) {
        byte[] handle = HexFormat.of().parseHex(key.handle());
        if (handle.length != Cu.CU_IPC_HANDLE_SIZE) {
            throw new ViceroyException(Kind.REFUSED, "the owner's key is not a CUDA IPC handle");
        }
        Optional<Gpu> owners =
                gpus.stream().filter(each -> each.busId.equals(key.device())).findFirst();
        // A GPU that this process does not see may still be a peer of one that it does.
        Gpu fallback = owners.orElse(gpus.getFirst());
        if (sameProcess) {
            // The driver opens no handle in the process that made it.
            return range(fallback, key.base(), key, bytes, CudaMemory.Origin.WRAPPED);
        }
        Gpu own = ownGpuFor(owners).orElse(fallback);
        try {
            return range(own, own.get(() -> Cu.openIpcHandle(handle)), key, bytes, CudaMemory.Origin.IMPORTED);
        } catch (ViceroyException e) {
            if (own.equals(fallback)) {
                throw e;
            }
            long base = fallback.get(() -> Cu.openIpcHandle(handle));
            return range(fallback, base, key, bytes, CudaMemory.Origin.IMPORTED);
        }
    }

    /**
     * Returns a GPU that this process works on, and that reaches the owner's. Opening a handle there enables peer access,
     * and makes no context on another process's GPU.
     */
    private Optional<Gpu> ownGpuFor(Optional<Gpu> owners) {
        List<Gpu> peers = Stream.concat(owners.stream(), gpus.stream())
                .filter(gpu -> owners.map(gpu::canReach).orElse(true))
                .toList();
        return Stream.concat(peers.stream().filter(Gpu::isUsed), peers.stream().filter(Gpu::isActive))
                .findFirst();
    }

    private static CudaMemory range(Gpu gpu, long base, RemoteKey.Ipc key, long bytes, CudaMemory.Origin origin) {
        Allocation found = allocationAt(gpu, base).orElse(null);
        if (found == null || bytes > found.bytes() - (base - found.base()) - key.offset()) {
            if (origin == CudaMemory.Origin.IMPORTED) {
                gpu.run(() -> Cu.call("cuIpcCloseMemHandle", base));
            }
            throw new ViceroyException(Kind.REFUSED, "the owner's key reaches outside its memory");
        }
        Allocation opened =
                new Allocation(found.device(), found.id(), false, base, key.offset() + bytes, found.context(), true);
        return new CudaMemory(gpu, opened, base + key.offset(), bytes, origin, OF_IMPORTS);
    }

    private static Optional<Allocation> allocationAt(Gpu gpu, long address) {
        return gpu.get(() -> Optional.ofNullable(Allocation.at(address)));
    }

    private static Allocation known(Gpu gpu, long address) {
        return allocationAt(gpu, address)
                .orElseThrow(() ->
                        new ViceroyException(Kind.REFUSED, "the driver has no allocation at 0x%x".formatted(address)));
    }
}
