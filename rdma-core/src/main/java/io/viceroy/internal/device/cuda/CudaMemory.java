package io.viceroy.internal.device.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.viceroy.internal.linux.MemoryFile;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.topology.Place;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.HexFormat;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A range of one allocation on a GPU. Thread-safe. */
final class CudaMemory extends DeviceMemory {
    private static final Logger log = LoggerFactory.getLogger(CudaMemory.class);

    /** Where the allocation came from, which decides how it is freed. */
    enum Origin {
        ALLOCATED,
        WRAPPED,
        IMPORTED
    }

    private final Gpu gpu;
    private final Allocation allocation;
    private final Origin origin;
    private @Nullable GdrMapping mapping;
    private boolean mappingTried;
    private boolean freed;

    CudaMemory(Gpu gpu, Allocation allocation, long address, long bytes, Origin origin, DevicePolicy policy) {
        super(MemoryKind.CUDA, gpu.index, address, bytes, allocation.id(), policy);
        this.gpu = gpu;
        this.allocation = allocation;
        this.origin = origin;
    }

    @Override
    public Place place() {
        return gpu.place;
    }

    @Override
    protected long currentId() {
        Allocation now = origin == Origin.WRAPPED ? Allocation.at(segment().address()) : allocation;
        return now == null ? NO_ID : now.id();
    }

    @Override
    public @Nullable String whyNoCard() {
        if (allocation.managed()) {
            return "managed memory may move";
        }
        return gpu.hasGpuDirect || gpu.hasDmabuf ? super.whyNoCard() : "the GPU has no GPUDirect RDMA";
    }

    @Override
    public <T> T inContext(Supplier<T> work) {
        return gpu.getIn(allocation.context(), work);
    }

    @Override
    public boolean isCopyable() {
        return true;
    }

    @Override
    public void copy(boolean inward, long totalBytes, Consumer<Mover> spans) {
        GdrMapping mapped = totalBytes <= kind().mappedUpToBytes() ? mapping() : null;
        if (mapped != null) {
            spans.accept(inward ? mapped::write : mapped::read);
        } else {
            copyOnStream(spans);
        }
    }

    /** Another process's memory is mapped only for the GPU that opened it, so that one copies. */
    @Override
    public void copyFrom(DeviceMemory source, Consumer<Mover> spans) {
        CudaMemory other = (CudaMemory) source;
        CudaMemory copier = other.origin == Origin.IMPORTED ? other : this;
        copier.gpu.enablePeerAccess(copier.equals(this) ? other.gpu : gpu);
        if (gpu.equals(other.gpu) || (allocation.hasContext() && other.allocation.hasContext())) {
            copier.copyOnStream(spans);
        } else {
            copier.gpu.onStream(stream -> spans.accept(peerCopyFrom(other, stream)));
        }
    }

    /** Peer access does not open memory from {@code cuMemCreate} or a pool. Only this call can do without it there. */
    private Mover peerCopyFrom(CudaMemory source, long stream) {
        long toContext = gpu.resolve(allocation.context());
        long fromContext = source.gpu.resolve(source.allocation.context());
        return (to, from, bytes) -> Cu.call("cuMemcpyPeerAsync", to, toContext, from, fromContext, bytes, stream);
    }

    private void copyOnStream(Consumer<Mover> spans) {
        gpu.onStream(stream -> {
            StridedCopy copy = new StridedCopy(stream);
            spans.accept(copy);
            copy.finish();
        });
    }

    private synchronized @Nullable GdrMapping mapping() {
        if (!mappingTried && policy().gdrCopy() && gpu.hasGpuDirect && !allocation.managed()) {
            mapping = GdrMapping.of(segment()).orElse(null);
        }
        mappingTried = true;
        return mapping;
    }

    @Override
    public Runnable pin(MemorySegment host) {
        Gpu pinner = gpu;
        try {
            pinner.run(() ->
                    Cu.call("cuMemHostRegister_v2", host.address(), host.byteSize(), Cu.CU_MEMHOSTREGISTER_PORTABLE));
        } catch (ViceroyException e) {
            log.warn("Staging is slower, as its buffers cannot be pinned: {}", e.getMessage());
            return () -> {};
        }
        return () -> undo(pinner, "cuMemHostUnregister", host.address());
    }

    @Override
    public Dmabuf dmabuf(long offset, long bytes, boolean overPcie) {
        if (!gpu.hasDmabuf) {
            throw refused("the GPU's driver exports no dmabuf");
        }
        long page = MemoryFile.pageBytes();
        long address = segment().address() + offset;
        long start = address & -page;
        long end = (address + bytes + page - 1) & -page;
        long descriptor = inContext(() -> Cu.get(
                "cuMemGetHandleForAddressRange",
                start,
                end - start,
                Cu.CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
                overPcie ? Cu.CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE : 0));
        return new Dmabuf((int) descriptor, address - start);
    }

    @Override
    public RemoteKey.Ipc share(long offset, Access access) {
        checkCurrent();
        byte[] handle = inContext(() -> {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment made = arena.allocate(Cu.CU_IPC_HANDLE_SIZE, Long.BYTES);
                Cu.call("cuIpcGetMemHandle", made.address(), allocation.base());
                return made.toArray(JAVA_BYTE);
            }
        });
        return new RemoteKey.Ipc(
                kind().label(),
                gpu.busId,
                HexFormat.of().formatHex(handle),
                allocation.base(),
                segment().address() + offset - allocation.base(),
                access);
    }

    @Override
    public void awaitStream(long stream, Duration limit) {
        checkCurrent();
        new KernelWait(gpu, allocation.context(), limit).forStream(stream);
    }

    @Override
    public void awaitAllStreams(Duration limit) {
        new KernelWait(gpu, allocation.context(), limit).forAllStreams();
    }

    @Override
    public void acquire() {
        gpu.flushRemoteWrites();
    }

    @Override
    public synchronized void free() {
        if (freed) {
            return;
        }
        freed = true;
        if (mapping != null) {
            mapping.close();
        }
        switch (origin) {
            case ALLOCATED -> undo(gpu, "cuMemFree_v2", allocation.base());
            case IMPORTED -> undo(gpu, "cuIpcCloseMemHandle", allocation.base());
            case WRAPPED -> {}
        }
    }

    /** After a kernel has faulted every call fails, and closing must go on all the same. */
    private static void undo(Gpu gpu, String function, long object) {
        try {
            gpu.run(() -> Cu.call(function, object));
        } catch (ViceroyException e) {
            log.warn("Closing goes on, although {}", e.getMessage());
        }
    }
}
