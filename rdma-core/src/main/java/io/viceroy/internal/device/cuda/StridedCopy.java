package io.viceroy.internal.device.cuda;

import io.viceroy.internal.device.cuda.Cu.Memcpy2d;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Queues spans on a stream in few calls, as each call costs microseconds. Equal spans at equal distances become the rows
 * of one 2D copy, and the rest go into a batch. Used by one thread, in the stream's context.
 */
final class StridedCopy implements DeviceMemory.Mover {
    /** Any two rows of a gather lie at some distance, and are better off in its batch. */
    private static final int FEWEST_ROWS = 8;

    private final long stream;
    private final BatchedCopy batch;

    // The rows that have been collected.
    private long firstTo;
    private long firstFrom;
    private long toPitch;
    private long fromPitch;
    private long rowBytes;
    private long rows;

    StridedCopy(long stream) {
        this.stream = stream;
        batch = new BatchedCopy(stream);
    }

    @Override
    public void move(long to, long from, long bytes) {
        if (rows == 1) {
            toPitch = to - firstTo;
            fromPitch = from - firstFrom;
        }
        if (!isNextRow(to, from, bytes)) {
            queueRows();
            firstTo = to;
            firstFrom = from;
            rowBytes = bytes;
        }
        rows++;
    }

    private boolean isNextRow(long to, long from, long bytes) {
        return rows > 0
                && bytes == rowBytes
                && Math.min(toPitch, fromPitch) >= bytes
                && to == firstTo + rows * toPitch
                && from == firstFrom + rows * fromPitch;
    }

    /** Queues all that is left. */
    void finish() {
        queueRows();
        batch.queue();
    }

    private void queueRows() {
        if (rows < FEWEST_ROWS || !queueAs2d()) {
            for (long row = 0; row < rows; row++) {
                batch.add(firstTo + row * toPitch, firstFrom + row * fromPitch, rowBytes);
            }
        }
        rows = 0;
    }

    /** Returns false if the driver refuses the pitches, as it may any that it has not chosen itself. */
    private boolean queueAs2d() {
        batch.queue();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment copy = Memcpy2d.STRUCT.allocate(arena);
            Memcpy2d.SRC_MEMORY_TYPE.set(copy, Cu.CU_MEMORYTYPE_UNIFIED);
            Memcpy2d.SRC_DEVICE.set(copy, firstFrom);
            Memcpy2d.SRC_PITCH.set(copy, fromPitch);
            Memcpy2d.DST_MEMORY_TYPE.set(copy, Cu.CU_MEMORYTYPE_UNIFIED);
            Memcpy2d.DST_DEVICE.set(copy, firstTo);
            Memcpy2d.DST_PITCH.set(copy, toPitch);
            Memcpy2d.WIDTH_IN_BYTES.set(copy, rowBytes);
            Memcpy2d.HEIGHT.set(copy, rows);
            return Cu.isAccepted(
                    "cuMemcpy2DAsync_v2", Cu.LIBRARY.attempt("cuMemcpy2DAsync_v2", copy.address(), stream));
        }
    }
}
