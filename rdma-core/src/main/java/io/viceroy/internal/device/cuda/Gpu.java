package io.viceroy.internal.device.cuda;

import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.topology.Place;
import io.viceroy.internal.topology.Sysfs;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

/**
 * One device, with its primary context, which is retained at first use and for good. Thread-safe.
 *
 * <p>A context is current on a thread of the operating system, and a virtual thread may change those at any lock. So
 * its calls are made by a platform thread, which also keeps long copies off the carriers.
 */
final class Gpu {
    /** Names the primary context where a context is asked for. */
    static final long PRIMARY = 0;

    private static final int HELPERS = 8;
    private static final long HELPER_IDLE_MILLIS = 200;

    final int index;
    final String busId;
    final Place place;
    final boolean hasGpuDirect;
    final boolean hasDmabuf;
    private final boolean flushes;
    private final long device;
    private final String name;
    private final Queue<Long> idleStreams = new ConcurrentLinkedQueue<>();
    private final Set<Gpu> peersAsked = ConcurrentHashMap.newKeySet();
    private final ThreadPoolExecutor helpers = new ThreadPoolExecutor(
            HELPERS,
            HELPERS,
            HELPER_IDLE_MILLIS,
            TimeUnit.MILLISECONDS,
            new LinkedBlockingQueue<>(),
            task -> Threads.platform("cuda", task));
    private volatile long primary;

    Gpu(int index) {
        this.index = index;
        device = Cu.get("cuDeviceGet", index);
        name = Cu.text("cuDeviceGetName", device);
        busId = Cu.text("cuDeviceGetPCIBusId", device);
        place = Sysfs.ofHost().pciDevice(busId);
        hasGpuDirect = attribute(Cu.CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED) != 0;
        hasDmabuf = attribute(Cu.CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) != 0;
        flushes = (attribute(Cu.CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS)
                        & Cu.CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST)
                != 0;
        helpers.allowCoreThreadTimeOut(true);
    }

    /** A driver that is too old to know an attribute leaves it zero. */
    private long attribute(int attribute) {
        return VendorLibrary.result(value -> {
            int _ = Cu.LIBRARY.attempt("cuDeviceGetAttribute", value, attribute, device);
        });
    }

    <T> T get(Supplier<T> work) {
        return getIn(PRIMARY, work);
    }

    /**
     * Does work with a context current, and leaves the thread's own as it was. An interrupt does not end the wait.
     *
     * <p>In the default capture mode, a call that waits or allocates would spoil a graph that any thread is capturing.
     */
    <T> T getIn(long context, Supplier<T> work) {
        if (Thread.currentThread().isVirtual()) {
            return Futures.awaitUninterruptibly(CompletableFuture.supplyAsync(() -> getIn(context, work), helpers));
        }
        int mode = Cu.exchangeCaptureMode(Cu.CU_STREAM_CAPTURE_MODE_RELAXED);
        try {
            Cu.call("cuCtxPushCurrent_v2", resolve(context));
            try {
                return work.get();
            } finally {
                long _ = Cu.get("cuCtxPopCurrent_v2");
            }
        } finally {
            int _ = Cu.exchangeCaptureMode(mode);
        }
    }

    void run(Runnable work) {
        runIn(PRIMARY, work);
    }

    void runIn(long context, Runnable work) {
        Boolean _ = getIn(context, () -> {
            work.run();
            return true;
        });
    }

    /** Returns the driver's handle of a context, which may be given as {@link #PRIMARY}. */
    synchronized long resolve(long context) {
        if (context != PRIMARY) {
            return context;
        }
        if (primary == 0) {
            primary = Cu.get("cuDevicePrimaryCtxRetain", device);
        }
        return primary;
    }

    /** Returns where the caller may have queued kernels on memory of a context: there, and in its current one. */
    long[] contextsOfCaller(long home) {
        long resolved = get(() -> resolve(home));
        long current = Thread.currentThread().isVirtual() ? 0 : Cu.get("cuCtxGetCurrent");
        return current == 0 || current == resolved || Cu.get("cuCtxGetDevice") != device
                ? new long[] {resolved}
                : new long[] {resolved, current};
    }

    /** Returns whether Viceroy has had a tensor here. */
    boolean isUsed() {
        return primary != 0;
    }

    /** Returns whether anything in this process has paid for the primary context, which takes hundreds of MB. */
    boolean isActive() {
        long flagsThenActive = VendorLibrary.result(
                state -> Cu.call("cuDevicePrimaryCtxGetState", device, state, state + Integer.BYTES));
        return flagsThenActive >>> Integer.SIZE != 0;
    }

    boolean canReach(Gpu other) {
        return equals(other) || Cu.get("cuDeviceCanAccessPeer", device, other.device) != 0;
    }

    /** Keeps copies with another GPU off the host. The driver refuses if that is so already, or cannot be. */
    void enablePeerAccess(Gpu other) {
        if (!equals(other) && peersAsked.add(other)) {
            int _ = get(() -> Cu.LIBRARY.attempt("cuCtxEnablePeerAccess", other.resolve(PRIMARY), 0));
        }
    }

    /** Runs work on a stream that waits for no kernel, and returns or throws only once that stream is idle. */
    void onStream(LongConsumer work) {
        run(() -> {
            Long idle = idleStreams.poll();
            long stream = idle != null ? idle : Cu.get("cuStreamCreate", Cu.CU_STREAM_NON_BLOCKING);
            try {
                work.accept(stream);
            } finally {
                int status = Cu.LIBRARY.attempt("cuStreamSynchronize", stream);
                idleStreams.add(stream);
                Cu.check("cuStreamSynchronize", status);
            }
        });
    }

    /** The driver skips this on a device that orders NICs' writes by itself. */
    void flushRemoteWrites() {
        if (flushes) {
            run(() -> Cu.call(
                    "cuFlushGPUDirectRDMAWrites",
                    Cu.CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                    Cu.CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER));
        }
    }

    @Override
    public String toString() {
        return "cuda:%d is %s at %s, %s dmabuf, %s GPUDirect RDMA"
                .formatted(index, name, busId, hasDmabuf ? "with" : "without", hasGpuDirect ? "with" : "without");
    }
}
