package io.viceroy.accelerator;

import io.viceroy.tensor.Device;
import io.viceroy.testing.GuestTests;
import io.viceroy.wire.DType;
import java.util.stream.Stream;

/** Runs the cases that suit a real GPU. */
final class GpuCheck {
    private GpuCheck() {}

    public static void main(String[] arguments) {
        // The driver opens descriptors for good at first use, which the first case's leak check would take for its own.
        try (Pair pair = Pair.on("shm")) {
            for (long bytes : new long[] {8, 1 << 20}) {
                pair.assertMoves(
                        pair.client().allocate(Device.cuda(0), DType.U8, bytes),
                        pair.owner().allocate(Device.cuda(0), DType.U8, bytes));
            }
        }
        long stream = Cuda.newStream();
        for (Allocator allocator : Allocator.values()) {
            allocator.lend(pointer -> {
                Cuda.inPrimary(() -> Cuda.fillLate(pointer, 0, 1, stream));
                Cuda.call("cuCtxSynchronize");
            });
        }
        Cuda.withOwnContext(context -> Cuda.callIn(context, "cuCtxSynchronize"));
        GuestTests.main(Stream.of(TensorCases.class, TransferCases.class, VersionCases.class, ApplicationCases.class)
                .map(Class::getName)
                .toArray(String[]::new));
    }
}
