package io.viceroy.internal.memory.geometry;

import java.lang.foreign.MemorySegment;

/**
 * Walks a range of {@link Pieces} span by span, without allocating. A span is as many adjacent bytes as it can be:
 * neighbouring rows are merged. Not thread-safe.
 */
public final class Cursor {
    /**
     * The JVM cannot pause a thread within one copy, so a garbage collection would stop all others until a copy of
     * gigabytes had ended. Whole elements of every dtype fit in a step.
     */
    public static final long STEP_BYTES = 3 << 20;

    private static final Pieces NOWHERE = new Pieces();

    private Pieces pieces = NOWHERE;
    private long[] position = {};
    private long offset;
    private long span;
    private long remaining;

    /** Starts at the {@code from}th byte of the pieces, to walk {@code length} of them. */
    public Cursor start(Pieces pieces, long from, long length) {
        remaining = length;
        if (pieces.rank == 0 || length == 0) {
            this.pieces = NOWHERE;
            offset = pieces.base + from;
            span = length;
            return this;
        }
        this.pieces = pieces;
        if (position.length < pieces.rank) {
            position = new long[pieces.rank];
        }
        long run = from / pieces.runBytes;
        for (int dimension = 0; dimension < pieces.rank; dimension++) {
            position[dimension] = run % pieces.counts[dimension];
            run /= pieces.counts[dimension];
        }
        load(from % pieces.runBytes);
        return this;
    }

    /** Abandons the walk, and lets go of its pieces. A walk that reaches its end does that by itself. */
    public void clear() {
        pieces = NOWHERE;
        span = 0;
        remaining = 0;
    }

    /** Returns where the current span begins in the memory. */
    public long offset() {
        return offset;
    }

    /** Returns the bytes left in the current span. */
    public long span() {
        return span;
    }

    /** Returns the bytes left in the whole walk. */
    public long remaining() {
        return remaining;
    }

    /** Moves on by at most {@link #span} bytes. */
    public void advance(long bytes) {
        offset += bytes;
        span -= bytes;
        remaining -= bytes;
        if (remaining == 0) {
            pieces = NOWHERE;
        } else if (span == 0) {
            for (int dimension = 0; ++position[dimension] == pieces.counts[dimension]; dimension++) {
                position[dimension] = 0;
            }
            load(0);
        }
    }

    /** Returns how many rows of a size, which is at most {@link #span}, begin here and lie at equal distances. */
    public long evenRows(long rowBytes) {
        return isAtEvenRun(rowBytes) ? Math.min(pieces.counts[0] - position[0], remaining / rowBytes) : span / rowBytes;
    }

    /** Returns the distance between those rows. */
    public long pitch(long rowBytes) {
        return isAtEvenRun(rowBytes) ? pieces.strides[0] : rowBytes;
    }

    /** Moves on by at least one of those rows. */
    public void advanceRows(long rowBytes, long rows) {
        if (isAtEvenRun(rowBytes)) {
            long _ = skipRuns(rows - 1);
            advance(rowBytes);
        } else {
            advance(rows * rowBytes);
        }
    }

    private boolean isAtEvenRun(long bytes) {
        return pieces.rank > (pieces.indexed ? 1 : 0) && span == bytes && bytes == pieces.runBytes;
    }

    /** Copies the next bytes of the walk out of its memory, into one run. */
    public void gather(MemorySegment memory, MemorySegment destination, long at, long bytes) {
        for (long end = at + bytes, step; at < end; at += step) {
            int runs = wholeRunsIn(end - at);
            if (runs > 0) {
                long runBytes = pieces.runBytes;
                for (int run = 0; run < runs; run++) {
                    MemorySegment.copy(memory, offsetOfRun(run), destination, at + run * runBytes, runBytes);
                }
                step = skipRuns(runs);
            } else {
                step = Math.min(span, end - at);
                MemorySegment.copy(memory, offset, destination, at, step);
                advance(step);
            }
        }
    }

    /** Copies one run into the next bytes of the walk. */
    public void scatter(MemorySegment source, long at, MemorySegment memory, long bytes) {
        for (long end = at + bytes, step; at < end; at += step) {
            int runs = wholeRunsIn(end - at);
            if (runs > 0) {
                long runBytes = pieces.runBytes;
                for (int run = 0; run < runs; run++) {
                    MemorySegment.copy(source, at + run * runBytes, memory, offsetOfRun(run), runBytes);
                }
                step = skipRuns(runs);
            } else {
                step = Math.min(span, end - at);
                MemorySegment.copy(source, at, memory, offset, step);
                advance(step);
            }
        }
    }

    /**
     * Returns how many runs of a single dimension lie whole in the next bytes, short of the walk's last. A loop over those
     * is so tight that the processor fetches several at once.
     */
    private int wholeRunsIn(long bytes) {
        return pieces.rank == 1 && span == pieces.runBytes
                ? (int) Math.min(Integer.MAX_VALUE, Math.min(bytes, remaining - 1) / span)
                : 0;
    }

    private long offsetOfRun(int ahead) {
        long index = position[0] + ahead;
        return pieces.base + (pieces.indexed ? pieces.rows[(int) index] : index) * pieces.strides[0];
    }

    private long skipRuns(long runs) {
        long bytes = runs * pieces.runBytes;
        position[0] += runs;
        remaining -= bytes;
        load(0);
        return bytes;
    }

    /** Copies the next bytes of one walk into the next of another. */
    public static void copy(MemorySegment source, Cursor from, MemorySegment destination, Cursor to, long bytes) {
        for (long left = bytes, step; left > 0; left -= step) {
            step = Math.min(Math.min(left, STEP_BYTES), Math.min(from.span, to.span));
            MemorySegment.copy(source, from.offset, destination, to.offset, step);
            from.advance(step);
            to.advance(step);
        }
    }

    private void load(long skip) {
        Pieces all = pieces;
        int outermost = all.rank - 1;
        long outer = all.indexed ? all.rows[(int) position[outermost]] : position[outermost];
        long at = all.base + skip + outer * all.strides[outermost];
        for (int dimension = 0; dimension < outermost; dimension++) {
            at += position[dimension] * all.strides[dimension];
        }
        long bytes = all.runBytes - skip;
        if (all.indexed && outermost == 0 && all.strides[0] == all.runBytes) {
            int row = (int) position[0];
            while (bytes < remaining && all.rows[row + 1] == all.rows[row] + 1) {
                row++;
                bytes += all.runBytes;
            }
            position[0] = row;
        }
        offset = at;
        span = Math.min(bytes, remaining);
    }
}
