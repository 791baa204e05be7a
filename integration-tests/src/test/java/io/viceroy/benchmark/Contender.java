package io.viceroy.benchmark;

import java.util.Optional;
import java.util.concurrent.Callable;

/**
 * One way to do a row's work.
 *
 * @param cost measures once. Unless the row's {@link Scale} says otherwise, it returns the work's nanoseconds.
 * @param lack what this machine lacks to run it, and how to get that
 * @param isViceroy false for a peer or a floor
 */
record Contender(String name, Callable<Double> cost, Optional<String> lack, boolean isViceroy) {
    static Contender other(String name, Optional<String> lack, Callable<Double> cost) {
        return new Contender(name, cost, lack, false);
    }

    Contender named(String newName) {
        return new Contender(newName, cost, lack, isViceroy);
    }

    /** Returns a contender whose cost is a multiple of this one's, for work that is a multiple of its own. */
    Contender times(double factor) {
        return new Contender(name, () -> factor * cost.call(), lack, isViceroy);
    }
}
