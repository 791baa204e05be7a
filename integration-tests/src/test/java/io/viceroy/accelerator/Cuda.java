package io.viceroy.accelerator;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** The driver as a user's own code calls it, on the first GPU and from a platform thread. */
final class Cuda {
    private static final VendorLibrary DRIVER = new VendorLibrary("libcuda.so.1", "run this on a machine with a GPU");

    private Cuda() {}

    static void call(String function, long... arguments) {
        DRIVER.call("cuInit", 0);
        long device = VendorLibrary.result(made -> DRIVER.call("cuDeviceGet", made, 0));
        DRIVER.call(
                "cuCtxPushCurrent_v2",
                VendorLibrary.result(made -> DRIVER.call("cuDevicePrimaryCtxRetain", made, device)));
        try {
            DRIVER.call(function, arguments);
        } finally {
            long _ = VendorLibrary.result(popped -> DRIVER.call("cuCtxPopCurrent_v2", popped));
        }
    }

    static long allocate(long bytes) {
        return VendorLibrary.result(made -> call("cuMemAlloc_v2", made, bytes));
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
