package io.viceroy.internal.engine;

import io.viceroy.internal.transport.Direction;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Times transfers for whoever listens. While nobody does, it does not read the clock. Thread-safe. */
public final class TransferTimer {
    /** The transport of a transfer that has had no channel. */
    public static final String NO_TRANSPORT = "none";

    static final long UNTIMED = Long.MIN_VALUE;

    public enum Work {
        READ,
        WRITE,
        BATCH;

        static Work of(Direction direction) {
            return direction == Direction.READ ? READ : WRITE;
        }

        static Work of(Plan plan) {
            return plan.isBatch ? BATCH : of(plan.copies.getFirst().direction);
        }
    }

    /** Is called by the thread that ends a transfer, so it must not block. */
    public interface Listener {
        void ended(Work work, String transport, long nanos, @Nullable Kind failure);
    }

    private final List<Listener> listeners = new CopyOnWriteArrayList<>();
    private volatile boolean running;

    public synchronized void add(Listener listener) {
        listeners.add(listener);
        running = true;
    }

    public synchronized void remove(Listener listener) {
        listeners.remove(listener);
        running = !listeners.isEmpty();
    }

    long start() {
        return running ? System.nanoTime() : UNTIMED;
    }

    void stop(long start, Work work, @Nullable Route route, @Nullable ViceroyException failure) {
        if (start != UNTIMED) {
            report(work, route, System.nanoTime() - start, failure);
        }
    }

    void stop(long start, Work work, Operation operation, @Nullable ViceroyException failure) {
        if (start != UNTIMED) {
            // One that failed before it began still has the routes of an earlier run.
            boolean hasRun = failure == null || operation.hasFailed();
            stop(start, work, hasRun ? operation.decisivePart().lastRoute : null, failure);
        }
    }

    private void report(Work work, @Nullable Route route, long nanos, @Nullable ViceroyException failure) {
        String transport = route == null ? NO_TRANSPORT : route.transport();
        Kind kind = failure == null ? null : failure.kind();
        for (Listener listener : listeners) {
            listener.ended(work, transport, nanos, kind);
        }
    }
}
