package io.viceroy.internal.directory;

import io.viceroy.internal.protocol.Entry.Progress;
import org.jspecify.annotations.Nullable;

/**
 * Judges from fill marks whether a reader holds others up or is held up. A reader's top speed shows only where its sources
 * have the whole version, and until then it counts as fast. Part of a {@link Fill}.
 */
final class Gauge {
    /** Speeds that differ by less than this factor count as equal. */
    private static final int MARGIN = 2;

    private record Sample(long nanos, int filled, int sourceMark) {}

    private @Nullable Sample judged;
    private @Nullable Sample latest;
    private Progress progress = Progress.STARTING;
    private double topSpeed = Double.POSITIVE_INFINITY;

    /** Begins with other sources. */
    void restart() {
        judged = null;
        latest = null;
        progress = Progress.STARTING;
    }

    void sample(long nowNanos, int filled, int sourceMark) {
        latest = new Sample(nowNanos, filled, sourceMark);
        if (judged == null) {
            judged = latest;
        }
    }

    /** Judges the samples since the last verdict, which stands while they span too short a time. */
    Progress judge() {
        if (judged != null && latest != null && latest.nanos - judged.nanos >= Fill.REPORT_PERIOD.toNanos() / 4) {
            progress = between(judged, latest);
            judged = latest;
        }
        return progress;
    }

    private Progress between(Sample from, Sample to) {
        int gained = to.filled - from.filled;
        double speed = (double) gained / (to.nanos - from.nanos);
        if (from.sourceMark == Fill.FULL) {
            topSpeed = speed;
            return Progress.BEHIND;
        }
        topSpeed = Math.max(topSpeed, speed);
        if (to.sourceMark - Math.max(from.sourceMark, from.filled) > MARGIN * gained) {
            return Progress.BEHIND;
        }
        return topSpeed > MARGIN * speed ? Progress.HELD_UP : Progress.KEEPING_UP;
    }
}
