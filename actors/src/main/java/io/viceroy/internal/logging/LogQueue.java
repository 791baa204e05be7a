package io.viceroy.internal.logging;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The records that Python has yet to take. Adding one never waits. Levels are those of Python. Thread-safe. */
public final class LogQueue {
    static final int WARNING = 30;
    private static final int CAPACITY = 4096;
    private static final Entry END = new Entry(0, "", "");

    public record Entry(int level, String source, String text) {}

    private static final BlockingQueue<Entry> entries = new ArrayBlockingQueue<>(CAPACITY);
    private static final AtomicLong dropped = new AtomicLong();
    private static volatile int leastLevel = WARNING;
    private static volatile boolean ended;

    private LogQueue() {}

    public static void setLevel(int level) {
        leastLevel = level;
    }

    static boolean wants(int level) {
        return level >= leastLevel && !ended;
    }

    static void add(Entry entry) {
        if (!entries.offer(entry)) {
            dropped.incrementAndGet();
        }
    }

    /** Waits for records for at most that long. Returns null once the queue has ended and is empty. */
    public static Entry @Nullable [] take(long timeoutMillis) throws InterruptedException {
        boolean isLast = ended;
        Entry first = entries.poll(isLast ? 0 : timeoutMillis, TimeUnit.MILLISECONDS);
        List<Entry> taken = new ArrayList<>();
        if (first != null) {
            taken.add(first);
            entries.drainTo(taken);
            taken.remove(END);
        }
        long lost = dropped.getAndSet(0);
        if (lost > 0) {
            String text = lost + " log records were dropped, as the handlers were too slow";
            taken.add(new Entry(WARNING, LogQueue.class.getName(), text));
        }
        return isLast && taken.isEmpty() ? null : taken.toArray(Entry[]::new);
    }

    /** Stops queueing, and wakes the taker. */
    public static void end() {
        ended = true;
        // A full queue wakes the taker too.
        boolean _ = entries.offer(END);
    }
}
