package io.viceroy;

import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The exports, sets, snapshots and followers that belong to one incarnation of an actor, and end with it. Thread-safe. */
final class ActorScope {
    /** For what belongs to the node alone. */
    static final ActorScope NONE = new ActorScope();

    /**
     * Something that has been started.
     *
     * @param end ends it without blocking, and frees its name at once
     * @param ended completes when it has ended in any way
     */
    record Owned<T>(T value, Runnable end, CompletableFuture<?> ended) {}

    private final Set<Runnable> endings = ConcurrentHashMap.newKeySet();
    private boolean hasEnded;

    /** Starts something, without blocking. That is one step with respect to {@link #end}, so no name outlives the actor. */
    <T> T start(Supplier<Owned<T>> start) {
        if (equals(NONE)) {
            return start.get().value;
        }
        synchronized (this) {
            if (hasEnded) {
                throw new ViceroyException(Kind.CLOSED, "the actor that this would belong to has stopped");
            }
            Owned<T> owned = start.get();
            Runnable end = owned.end;
            endings.add(end);
            Futures.onEnd(owned.ended, (_, _) -> endings.remove(end));
            return owned.value;
        }
    }

    /** Has something closed at the end, unless it is closed by then. That may block, and so gets a thread of its own. */
    void closeAtEnd(Runnable close, CompletableFuture<?> closed) {
        Runnable end = () -> {
            CompletableFuture<?> _ = CompletableFuture.runAsync(close, Thread::startVirtualThread);
        };
        try {
            Runnable _ = start(() -> new Owned<>(end, end, closed));
        } catch (ViceroyException hasEnded) {
            end.run();
            throw hasEnded;
        }
    }

    synchronized void end() {
        hasEnded = true;
        endings.forEach(Runnable::run);
    }
}
