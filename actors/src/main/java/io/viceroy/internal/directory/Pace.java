package io.viceroy.internal.directory;

import java.time.Duration;

/**
 * How much a reader asks for at a time, and how long it waits for that. A short stretch reaches the next relay soon, and a
 * long one spreads the cost of planning and checking it. A reader keeps this from one version to the next.
 */
public final class Pace {
    private static final long SHORTEST_AIM_NANOS = Duration.ofMillis(8).toNanos();
    private static final long LONGEST_AIM_NANOS = Duration.ofMillis(100).toNanos();

    /** The first stretches from a source also wait for its channel and its keys, and so say nothing of the round trip. */
    private static final int SAMPLES_BEFORE_GROWING = 6;

    private static final long MAX_STRETCH_BYTES = 1L << 30;
    private static final Duration LEAST_PATIENCE = Duration.ofMillis(500);

    /** A source that sends a block more slowly than this is taken for stalled, until the patience has grown. */
    private static final long SLOWEST_BYTES_PER_MILLI = 10_000;

    private static final int MAX_DOUBLINGS = 10;

    private long stretchBytes = 1;
    private long quickestNanos = Long.MAX_VALUE / 8;
    private int blockBytes;
    private int samples;
    private int doublings;

    /** Starts small, as a new source may be slower than the last. */
    void restart(int blockBytes) {
        this.blockBytes = blockBytes;
        stretchBytes = blockBytes;
        samples = 0;
        quickestNanos = Long.MAX_VALUE / 8;
    }

    long stretchBytes() {
        return stretchBytes;
    }

    /** Hears how long a stretch took for which this had allowed so many bytes, and whether the sources had that many. */
    void took(long nanos, long allowedBytes, boolean wasFull) {
        // No stretch is quicker than a round trip, so over a long distance they must be longer.
        quickestNanos = Math.min(quickestNanos, nanos);
        if (++samples < SAMPLES_BEFORE_GROWING || allowedBytes != stretchBytes) {
            return;
        }
        long aimNanos = Math.clamp(2 * quickestNanos, SHORTEST_AIM_NANOS, LONGEST_AIM_NANOS);
        if (nanos < aimNanos && wasFull) {
            stretchBytes = Math.min(2 * stretchBytes, MAX_STRETCH_BYTES);
        } else if (nanos > 3 * aimNanos) {
            stretchBytes = Math.max(blockBytes, stretchBytes / 2);
        }
    }

    /** Returns how much longer than the patience a stretch of some size may take, beside the others that are in flight. */
    public static Duration slowestTimeFor(long bytes) {
        return Duration.ofMillis(Fill.STRETCHES_IN_FLIGHT * bytes / SLOWEST_BYTES_PER_MILLI);
    }

    Duration patience(int blockBytes) {
        return LEAST_PATIENCE.plusMillis(blockBytes / SLOWEST_BYTES_PER_MILLI).multipliedBy(1L << doublings);
    }

    /** The reader's own link may be what is slow, and then every source would seem to stall. */
    void timedOut() {
        doublings = Math.min(doublings + 1, MAX_DOUBLINGS);
    }

    void finishedWithNoTimeout() {
        doublings = Math.max(0, doublings - 1);
    }
}
