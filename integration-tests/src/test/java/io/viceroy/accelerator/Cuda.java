package io.viceroy.accelerator;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The driver as a user's own code calls it, on the first GPU and from a platform thread. */
final class Cuda {
    private static final VendorLibrary DRIVER = new VendorLibrary("libcuda.so.1", "run this on a machine with a GPU");

    private static final long PAUSE_MICROS = 300_000;

    private Cuda() {}

    /** Calls in the primary context. */
    static void call(String function, long... arguments) {
        inPrimary(() -> DRIVER.call(function, arguments));
    }

    static void callIn(long context, String function, long... arguments) {
        in(context, () -> DRIVER.call(function, arguments));
    }

    static void in(long context, Runnable work) {
        DRIVER.call("cuCtxPushCurrent_v2", context);
        try {
            work.run();
        } finally {
            pop();
        }
    }

    private static long pop() {
        return VendorLibrary.result(popped -> DRIVER.call("cuCtxPopCurrent_v2", popped));
    }

    private static long device() {
        return VendorLibrary.result(made -> DRIVER.call("cuDeviceGet", made, 0));
    }

    /** Lends out a context that is not the primary one, and is not current. */
    static void withOwnContext(LongConsumer work) {
        DRIVER.call("cuInit", 0);
        long _ = VendorLibrary.result(made -> DRIVER.call("cuCtxCreate_v2", made, 0, device()));
        long context = pop();
        try {
            work.accept(context);
        } finally {
            DRIVER.call("cuCtxDestroy_v2", context);
        }
    }

    static long allocate(long bytes) {
        return VendorLibrary.result(made -> call("cuMemAlloc_v2", made, bytes));
    }

    /** Returns a stream that the default one does not wait for, as PyTorch's are. */
    static long newStream() {
        return VendorLibrary.result(made -> call("cuStreamCreate", made, 1));
    }

    /** Queues a fill behind a pause, in the current context, so that whoever does not wait for it is too early. */
    static void fillLate(long address, int value, long bytes, long stream) {
        long usleep =
                Linker.nativeLinker().defaultLookup().findOrThrow("usleep").address();
        DRIVER.call("cuLaunchHostFunc", stream, usleep, PAUSE_MICROS);
        DRIVER.call("cuMemsetD8Async", address, value, bytes, stream);
    }

    static void inPrimary(Runnable work) {
        DRIVER.call("cuInit", 0);
        in(VendorLibrary.result(made -> DRIVER.call("cuDevicePrimaryCtxRetain", made, device())), work);
    }

    /** Copies between two matrices whose rows are each contiguous, by {@code cuMemcpy2D}, and waits. */
    static void copyRows(Tensor to, Tensor from) {
        long elementBytes = to.dtype().bits() / Byte.SIZE;
        long unified = 4;
        try (Arena arena = Arena.ofConfined()) {
            // A CUDA_MEMCPY2D, word by word.
            long[] source = {0, 0, unified, 0, from.address(), 0, from.layout().stride(0) * elementBytes};
            long[] destination = {0, 0, unified, 0, to.address(), 0, to.layout().stride(0) * elementBytes};
            long[] size = {to.shape()[1] * elementBytes, to.shape()[0]};
            long[] words = Stream.of(source, destination, size)
                    .flatMapToLong(LongStream::of)
                    .toArray();
            call("cuMemcpy2D_v2", arena.allocateFrom(JAVA_LONG, words).address());
            call("cuCtxSynchronize");
        }
    }

    /** Copies, and waits until that has really ended. */
    static void copy(long to, long from, long bytes) {
        call("cuMemcpy", to, from, bytes);
        call("cuCtxSynchronize");
    }

    /** Returns a contiguous tensor's bytes, by no code of Viceroy's that moves any. */
    static byte[] bytesOf(Tensor tensor) {
        if (tensor.device().equals(Device.HOST)) {
            return tensor.segment().toArray(JAVA_BYTE);
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment host = arena.allocate(tensor.byteSize());
            tensor.acquire();
            copy(host.address(), tensor.address(), host.byteSize());
            return host.toArray(JAVA_BYTE);
        }
    }
}
