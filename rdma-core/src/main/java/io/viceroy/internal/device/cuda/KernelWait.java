package io.viceroy.internal.device.cuda;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongConsumer;

/**
 * Waits for the application's kernels. It polls an event, as the driver's own waits have no deadline.
 *
 * @param home the context of the memory that the kernels may use
 */
record KernelWait(Gpu gpu, long home, Duration limit) {
    private static final long PAUSE_NANOS = 20_000;
    private static final long DEFAULT_STREAM = 0;

    /** An event must be of its stream's context, and each context has default streams of its own. */
    void forStream(long stream) {
        long[] contexts = Long.compareUnsigned(stream, Cu.CU_STREAM_PER_THREAD) <= 0
                ? gpu.contextsOfCaller(home)
                : new long[] {gpu.get(() -> VendorLibrary.result(context -> Cu.call("cuStreamGetCtx", stream, context)))
                };
        for (long context : contexts) {
            await(context, "the stream's work", event -> {
                checkNotCaptured(stream);
                Cu.call("cuEventRecord", event, stream);
            });
        }
    }

    void forAllStreams() {
        for (long context : gpu.contextsOfCaller(home)) {
            await(context, "the work of the device's streams", event -> recordAll(context, event));
        }
    }

    private static void recordAll(long context, long event) {
        // This finds only the capture of a blocking stream. The driver cannot be asked about the others.
        checkNotCaptured(DEFAULT_STREAM);
        int status = Cu.attemptIfPresent("cuCtxRecordEvent", context, event);
        if (status == Cu.CUDA_ERROR_NOT_SUPPORTED) {
            // Before CUDA 12.5 there is only this wait. The event stays unrecorded, which counts as ended.
            status = Cu.LIBRARY.attempt("cuCtxSynchronize");
        }
        if (status == Cu.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
            throw misuse("a graph is being captured, so not all streams can be waited for: use wrapPointerOnStream");
        }
        Cu.check("waiting for the device's streams", status);
    }

    /** Waiting would spoil the capture, and asking does not. */
    private static void checkNotCaptured(long stream) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment capture = arena.allocate(JAVA_INT);
            int status = Cu.LIBRARY.attempt("cuStreamIsCapturing", stream, capture.address());
            if (status == Cu.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || capture.get(JAVA_INT, 0) != 0) {
                throw misuse("the stream's work is being captured into a graph, so it cannot be waited for");
            }
            Cu.check("cuStreamIsCapturing", status);
        }
    }

    private void await(long context, String what, LongConsumer record) {
        long event = gpu.getIn(context, () -> Cu.get("cuEventCreate", Cu.CU_EVENT_DISABLE_TIMING));
        try {
            gpu.runIn(context, () -> record.accept(event));
            long startNanos = System.nanoTime();
            int status;
            while ((status = gpu.getIn(context, () -> Cu.LIBRARY.attempt("cuEventQuery", event)))
                    == Cu.CUDA_ERROR_NOT_READY) {
                if (Thread.currentThread().isInterrupted()) {
                    throw Failures.interrupted();
                }
                if (System.nanoTime() - startNanos > limit.toNanos()) {
                    throw new ViceroyException(Kind.TIMEOUT, what + " did not end within " + Failures.words(limit));
                }
                LockSupport.parkNanos(PAUSE_NANOS);
            }
            Cu.check("cuEventQuery", status);
        } finally {
            int _ = gpu.getIn(context, () -> Cu.LIBRARY.attempt("cuEventDestroy_v2", event));
        }
    }
}
