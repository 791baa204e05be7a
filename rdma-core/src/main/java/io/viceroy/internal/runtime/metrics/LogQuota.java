package io.viceroy.internal.runtime.metrics;

import java.time.Duration;
import java.util.Optional;
import java.util.function.LongSupplier;

/** Allows a few log lines in each minute, for what may happen any number of times. Thread-safe. */
public final class LogQuota {
    private static final long INTERVAL_NANOS = Duration.ofMinutes(1).toNanos();
    private static final int LINES_PER_INTERVAL = 10;

    private final LongSupplier clock;
    private long intervalStartNanos;
    private int lines;
    private long skipped;

    public LogQuota(LongSupplier clock) {
        this.clock = clock;
        this.intervalStartNanos = clock.getAsLong();
    }

    /** Returns the end of a line, which says how many were left out before it, or nothing if this one must be too. */
    public synchronized Optional<String> takeLine() {
        long nowNanos = clock.getAsLong();
        if (nowNanos - intervalStartNanos >= INTERVAL_NANOS) {
            intervalStartNanos = nowNanos;
            lines = 0;
        }
        if (lines == LINES_PER_INTERVAL) {
            skipped++;
            return Optional.empty();
        }
        lines++;
        long before = skipped;
        skipped = 0;
        return Optional.of(before == 0 ? "" : " (and " + before + " others since the last such line)");
    }
}
