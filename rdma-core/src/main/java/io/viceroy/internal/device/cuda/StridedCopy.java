package io.viceroy.internal.device.cuda;

import io.viceroy.internal.device.cuda.Cu.Memcpy2d;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Queues spans on a stream in few calls, as each call costs microseconds. Rows at equal distances are one 2D copy, and the
 * rest go into a batch. Used by one thread, in the stream's context.
 */
final class StridedCopy implements DeviceMemory.Mover {
    /** Fewer are better off sharing a batch's call. */
    private static final int FEWEST_ROWS = 8;

    private final long stream;
    private final BatchedCopy batch;

    StridedCopy(long stream) {
        this.stream = stream;
        batch = new BatchedCopy(stream);
    }

    @Override
    public void move(long to, long from, long bytes) {
        batch.add(to, from, bytes);
    }

    @Override
    public void moveRows(long to, long toPitch, long from, long fromPitch, long rowBytes, long rows) {
        if (rows < FEWEST_ROWS
                || Math.min(toPitch, fromPitch) < rowBytes
                || !queueAs2d(to, toPitch, from, fromPitch, rowBytes, rows)) {
            DeviceMemory.Mover.super.moveRows(to, toPitch, from, fromPitch, rowBytes, rows);
        }
    }

    /** Queues all that is left. */
    void finish() {
        batch.queue();
    }

    /** Returns false if the driver refuses the pitches, as it may any that it has not chosen itself. */
    private boolean queueAs2d(long to, long toPitch, long from, long fromPitch, long rowBytes, long rows) {
        batch.queue();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment copy = Memcpy2d.STRUCT.allocate(arena);
            Memcpy2d.SRC_MEMORY_TYPE.set(copy, Cu.CU_MEMORYTYPE_UNIFIED);
            Memcpy2d.SRC_DEVICE.set(copy, from);
            Memcpy2d.SRC_PITCH.set(copy, fromPitch);
            Memcpy2d.DST_MEMORY_TYPE.set(copy, Cu.CU_MEMORYTYPE_UNIFIED);
            Memcpy2d.DST_DEVICE.set(copy, to);
            Memcpy2d.DST_PITCH.set(copy, toPitch);
            Memcpy2d.WIDTH_IN_BYTES.set(copy, rowBytes);
            Memcpy2d.HEIGHT.set(copy, rows);
            return Cu.isAccepted(
                    "cuMemcpy2DAsync_v2", Cu.LIBRARY.attempt("cuMemcpy2DAsync_v2", copy.address(), stream));
        }
    }
}
