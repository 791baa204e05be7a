package io.viceroy;

import io.viceroy.internal.runtime.Failures;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A caller's limit, if there is one, shared by the steps of a call. */
final class Deadline {
    static final Deadline NONE = new Deadline(null, 0);

    private final @Nullable Duration limit;
    private final long startNanos;

    private Deadline(@Nullable Duration limit, long startNanos) {
        this.limit = limit;
        this.startNanos = startNanos;
    }

    static Deadline in(@Nullable Duration limit) {
        return limit == null ? NONE : new Deadline(checked(limit), System.nanoTime());
    }

    static Duration checked(Duration limit) {
        if (limit.isNegative()) {
            throw Failures.misuse("a deadline cannot be negative");
        }
        return limit;
    }

    /** Returns the limit for the next step. */
    @Nullable
    Duration left() {
        if (limit == null) {
            return null;
        }
        Duration left = limit.minusNanos(System.nanoTime() - startNanos);
        return left.isNegative() ? Duration.ZERO : left;
    }
}
