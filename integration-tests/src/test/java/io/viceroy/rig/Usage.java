package io.viceroy.rig;

import java.io.File;
import java.io.Serializable;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;

/**
 * What this JVM holds.
 *
 * @param threads the nodes' threads
 * @param memoryBytes the live heap and the direct buffers
 */
public record Usage(int descriptors, long threads, long memoryBytes) implements Serializable {
    private static final Duration SAMPLE = Duration.ofSeconds(1);

    public static Usage now() {
        System.gc();
        long heapBytes =
                ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
        long bufferBytes = ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
                .filter(pool -> pool.getName().equals("direct"))
                .mapToLong(BufferPoolMXBean::getMemoryUsed)
                .sum();
        return new Usage(
                Objects.requireNonNull(new File("/proc/self/fd").list()).length,
                Thread.getAllStackTraces().keySet().stream()
                        .filter(thread -> thread.getName().startsWith("viceroy"))
                        .count(),
                heapBytes + bufferBytes);
    }

    /** Returns how much of one core the other Java threads use over the next second. The compilers are left out. */
    public static double shareOfACore() {
        long before = cpuNanos();
        long startNanos = System.nanoTime();
        LockSupport.parkNanos(SAMPLE.toNanos());
        return (double) (cpuNanos() - before) / (System.nanoTime() - startNanos);
    }

    private static long cpuNanos() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        return Arrays.stream(threads.getAllThreadIds())
                .filter(id -> id != Thread.currentThread().threadId())
                .map(id -> Math.max(0, threads.getThreadCpuTime(id)))
                .sum();
    }
}
