package io.viceroy.benchmark;

import java.time.Duration;

/**
 * How long things run.
 *
 * @param slice one measurement
 * @param warmUp what precedes a JVM's first measurement of each job
 * @param firstWarmUp the same, for the first job that the JVM gets
 */
record Pace(Duration slice, Duration warmUp, Duration firstWarmUp) {
    /** One repetition for each measurement. */
    static final Pace ONCE = new Pace(Duration.ZERO, Duration.ZERO);

    Pace(Duration slice, Duration warmUp) {
        this(slice, warmUp, warmUp);
    }

    static Pace direct(Duration slice) {
        return new Pace(slice, slice.multipliedBy(3));
    }

    /** The JIT compiler is emulated too, and shares one processor with the kernel's card. */
    static Pace emulated(Duration slice) {
        return new Pace(slice.multipliedBy(3), slice.multipliedBy(40));
    }

    /** For work so slow that the usual time is too few calls for the JIT compiler. Later jobs reuse its code. */
    Pace withLongWarmUp() {
        return new Pace(slice, warmUp, warmUp.multipliedBy(10));
    }

    /** Returns how many iterations fill a slice, for a program that counts them and is about that fast. */
    long iterations(double guessedNanos, long atLeast) {
        return Math.max(atLeast, (long) (slice.toNanos() / guessedNanos));
    }
}
