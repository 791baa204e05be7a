package io.viceroy.internal.runtime;

import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** What the parts of one node share. */
public final class Environment implements AutoCloseable {
    private final Settings settings;
    private final Executor blocking;
    private final Counters counters = new Counters();
    private final ScheduledThreadPoolExecutor timers = new ScheduledThreadPoolExecutor(
            1, task -> Threads.platform("timer", task), new ThreadPoolExecutor.DiscardPolicy());

    public Environment(Settings settings, Executor blocking) {
        this.settings = settings;
        this.blocking = blocking;
        timers.setRemoveOnCancelPolicy(true);
    }

    public Settings settings() {
        return settings;
    }

    public Counters counters() {
        return counters;
    }

    /** Returns the threads for slow native calls, which actors and progress threads must not make. */
    public Executor blocking() {
        return blocking;
    }

    /** Runs a short task later, unless the node has closed by then. */
    public Alarm after(Duration delay, Runnable task) {
        Future<?> scheduled = timers.schedule(task, TimeUnit.NANOSECONDS.convert(delay), TimeUnit.NANOSECONDS);
        return () -> scheduled.cancel(false);
    }

    @Override
    public void close() {
        timers.shutdownNow();
    }
}
