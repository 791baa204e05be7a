package io.viceroy.soak;

import io.viceroy.rig.Payload;
import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorAllocator;
import io.viceroy.wire.DType;

/**
 * Memory for a client's reads, which shows a transfer that goes on after it has ended. Closing it ends a step: what the
 * step used is marked, and must stay so while the next step works in a second buffer.
 */
final class Landing implements AutoCloseable {
    private Tensor current;
    private Tensor resting;
    private long usedBytes;
    private long restingBytes;

    Landing(TensorAllocator allocator, long rows) {
        current = Payload.mark(allocator.allocate(DType.U8, rows * Publisher.ROW_BYTES));
        resting = Payload.mark(allocator.allocate(DType.U8, rows * Publisher.ROW_BYTES));
    }

    /** Returns marked memory that this step has not used yet. */
    Tensor take(long rows, long columns) {
        Tensor taken = current.bytes(usedBytes, rows * columns).reshape(DType.U8, rows, columns);
        usedBytes += taken.byteSize();
        return taken;
    }

    @Override
    public void close() {
        Payload.assertMarked(resting.bytes(0, restingBytes));
        if (usedBytes > 0) {
            Tensor used = current;
            Payload.mark(used.bytes(0, usedBytes));
            current = resting;
            resting = used;
            restingBytes = usedBytes;
            usedBytes = 0;
        }
    }
}
