package io.viceroy;

import io.viceroy.internal.engine.Engine;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/** A transfer that runs in the background. Leave its local memory alone until it has ended. Thread-safe. */
public final class Transfer {
    private final Engine.Submitted submitted;

    Transfer(Engine.Submitted submitted) {
        this.submitted = submitted;
    }

    /** Waits for the end, and throws if the transfer failed. An interrupt cancels it, and the wait goes on to the end. */
    public void await() {
        try {
            ending().get();
        } catch (InterruptedException e) {
            submitted.operation().abort(Failures.interrupted());
            Thread.currentThread().interrupt();
            Futures.awaitUninterruptibly(ending());
        } catch (ExecutionException e) {
            throw Futures.fromHere(Failures.typed(e, Kind.PEER_LOST));
        }
    }

    /**
     * Returns a stage that completes when the transfer has ended, and so its local memory is safe to reuse. What depends
     * on it runs on a virtual thread, and may block. Cancelling the stage does not cancel the transfer.
     */
    public CompletionStage<@Nullable Void> completion() {
        return Futures.forUser(ending());
    }

    /** Asks the transfer to stop, and returns at once. It ends within the node's drain time, and may yet succeed. */
    public void cancel() {
        submitted.operation().abort(new ViceroyException(Kind.CANCELLED, "the transfer was cancelled"));
    }

    public boolean isDone() {
        return ending().isDone();
    }

    CompletableFuture<@Nullable Void> ending() {
        return submitted.completion();
    }
}
