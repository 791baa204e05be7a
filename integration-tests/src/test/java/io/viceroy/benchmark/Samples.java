package io.viceroy.benchmark;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** One contender's figures in one row, one for each round. */
final class Samples {
    private final List<Double> sorted = new ArrayList<>();
    private boolean failed;

    void add(double figure) {
        sorted.add(figure);
        Collections.sort(sorted);
    }

    /** Discards the figures: those of a contender that got the bytes wrong even once mean nothing. */
    void fail() {
        failed = true;
        sorted.clear();
    }

    boolean hasFailed() {
        return failed;
    }

    boolean isEmpty() {
        return sorted.isEmpty();
    }

    double median() {
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }

    double lowest() {
        return sorted.getFirst();
    }

    double highest() {
        return sorted.getLast();
    }
}
