package io.viceroy.benchmark;

import java.util.function.DoubleUnaryOperator;

/** How a row shows a contender's cost. */
record Scale(String unit, DoubleUnaryOperator fromCost) {
    static final Scale MICROSECONDS = new Scale("µs", nanos -> nanos / 1e3);
    static final Scale MILLISECONDS = new Scale("ms", nanos -> nanos / 1e6);
    static final Scale PERCENT_OF_A_CORE = new Scale("%", share -> 100 * share);

    /** Returns whether a higher figure is the better one. */
    boolean isRate() {
        return fromCost.applyAsDouble(1) > fromCost.applyAsDouble(2);
    }

    static Scale bandwidth(long bytes) {
        return new Scale("GB/s", nanos -> bytes / nanos);
    }

    static Scale rate(long rows) {
        return new Scale("M rows/s", nanos -> 1e3 * rows / nanos);
    }

    static Scale each(String unit, long count) {
        return new Scale(unit, cost -> cost / count);
    }
}
