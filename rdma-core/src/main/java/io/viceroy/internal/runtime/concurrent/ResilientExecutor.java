package io.viceroy.internal.runtime.concurrent;

import io.viceroy.internal.runtime.failure.Faults;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.AbstractExecutorService;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * Runs each task exactly once on a pool's threads, through any shortage of heap or threads, and reports what it throws.
 *
 * <p>A pool that throws may or may not have queued the task. So the tasks wait here, and the pool is only asked to drain
 * them, which is safe to ask twice.
 */
public final class ResilientExecutor extends AbstractExecutorService {
    private final ExecutorService pool;
    private final int backlogPerThread;
    private final ThreadLocal<Boolean> isDrainer = ThreadLocal.withInitial(() -> false);
    private final AtomicInteger backlog = new AtomicInteger();
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final AtomicInteger drainers = new AtomicInteger();
    private final Consumer<Runnable> enqueue = tasks::add;
    private final Runnable summonDrainer = this::summonDrainer;
    private final Runnable drain = this::drain;

    public ResilientExecutor(ExecutorService pool) {
        this(pool, 0);
    }

    /**
     * @param backlogPerThread while no more tasks than this wait, a task that adds another wakes no thread, and its own
     *     thread runs that one next. This suits chains of short tasks. If a task blocks, those that it added wait until
     *     one comes from outside.
     */
    public ResilientExecutor(ExecutorService pool, int backlogPerThread) {
        this.pool = pool;
        this.backlogPerThread = backlogPerThread;
    }

    /** Blocks only while no thread is at work and none can be made, or while the heap is full. */
    @Override
    public void execute(Runnable task) {
        Faults.insist(enqueue, task);
        backlog.incrementAndGet();
        try {
            Faults.insist(summonDrainer);
        } catch (RejectedExecutionException e) {
            if (tasks.remove(task)) {
                backlog.decrementAndGet();
                throw e;
            }
        }
    }

    private void summonDrainer() {
        try {
            if (backlogPerThread == 0 || backlog.get() > backlogPerThread || !isDrainer.get()) {
                pool.execute(drain);
            }
        } catch (OutOfMemoryError e) {
            if (drainers.get() == 0 && !tasks.isEmpty()) {
                throw e;
            }
        }
    }

    private void drain() {
        // Whoever adds a task then counts the drainers, and whoever stops draining then looks for tasks.
        while (!tasks.isEmpty()) {
            drainers.incrementAndGet();
            try {
                Faults.awaitHeap();
                // The pool's threads run nothing but this method.
                if (backlogPerThread > 0) {
                    isDrainer.set(true);
                }
                Runnable task = tasks.poll();
                if (task != null) {
                    backlog.decrementAndGet();
                    task.run();
                }
            } catch (Throwable e) {
                Faults.report(e);
            } finally {
                drainers.decrementAndGet();
            }
        }
    }

    @Override
    public void shutdown() {
        pool.shutdown();
    }

    @Override
    public List<Runnable> shutdownNow() {
        List<Runnable> unstarted = List.copyOf(tasks);
        tasks.clear();
        pool.shutdownNow();
        return unstarted;
    }

    @Override
    public boolean isShutdown() {
        return pool.isShutdown();
    }

    @Override
    public boolean isTerminated() {
        return pool.isTerminated();
    }

    @Override
    public boolean awaitTermination(long timeout, TimeUnit unit) throws InterruptedException {
        return pool.awaitTermination(timeout, unit);
    }
}
