package io.viceroy.benchmark.program;

/**
 * Work to repeat, between two steps that are not timed.
 *
 * @param reset spoils the destination, so that only the work can make it right
 * @param verify throws unless the destination is right
 */
record Trial(Step reset, Step work, Step verify) {
    interface Step {
        Step NOTHING = () -> {};

        void run() throws Exception;
    }
}
