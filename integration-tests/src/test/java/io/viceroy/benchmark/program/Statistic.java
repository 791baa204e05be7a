package io.viceroy.benchmark.program;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;

/** What is taken from repeating some work for a while. Like the peers, it reads the clock once for each repetition. */
public enum Statistic {
    /** The median nanoseconds of the latest repetitions. */
    MEDIAN,
    /** The mean nanoseconds. */
    MEAN,
    /** The mean bytes that all threads of the JVM allocated on the heap. */
    GARBAGE;

    /** Few enough to stay in the cache. */
    private static final int KEPT = 1 << 14;

    double of(Trial.Step work, long durationNanos) throws Exception {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long[] latest = new long[KEPT];
        long repetitions = 0;
        long allocatedBefore = threads.getTotalThreadAllocatedBytes();
        long start = System.nanoTime();
        long now = start;
        do {
            long before = now;
            work.run();
            now = System.nanoTime();
            latest[(int) repetitions++ & (KEPT - 1)] = now - before;
        } while (now - start < durationNanos);
        long allocated = threads.getTotalThreadAllocatedBytes() - allocatedBefore;

        int kept = (int) Math.min(repetitions, KEPT);
        Arrays.sort(latest, 0, kept);
        return switch (this) {
            case MEDIAN -> (double) latest[kept / 2];
            case MEAN -> (double) (now - start) / repetitions;
            case GARBAGE -> (double) allocated / repetitions;
        };
    }
}
