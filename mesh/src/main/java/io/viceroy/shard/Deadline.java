package io.viceroy.shard;

import static io.viceroy.internal.runtime.Failures.misuse;

import java.time.Duration;

/** One limit for all the steps of a call. */
record Deadline(Duration limit, long startNanos) {
    /** For steps that the node's own timeout bounds. */
    static Deadline none() {
        return in(Duration.ofNanos(Long.MAX_VALUE));
    }

    static Deadline in(Duration limit) {
        if (limit.isNegative()) {
            throw misuse("a deadline cannot be negative");
        }
        return new Deadline(limit, System.nanoTime());
    }

    Duration left() {
        Duration left = limit.minusNanos(System.nanoTime() - startNanos);
        return left.isNegative() ? Duration.ZERO : left;
    }
}
