package io.viceroy.internal.engine;

import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Direction;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Times transfers for whoever listens. While nobody does, it does not read the clock. Thread-safe. */
public final class TransferTimer {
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
        void ended(Work work, long nanos, @Nullable Kind failure);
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

    void stop(long start, Work work, @Nullable Throwable failure) {
        if (start != UNTIMED) {
            report(work, System.nanoTime() - start, failure);
        }
    }

    private void report(Work work, long nanos, @Nullable Throwable failure) {
        Kind kind =
                failure == null ? null : Failures.typed(failure, Kind.PEER_LOST).kind();
        for (Listener listener : listeners) {
            listener.ended(work, nanos, kind);
        }
    }
}
