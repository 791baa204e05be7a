package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.protocol.Envelope;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Prints attached workers' output on a thread of its own, since a console may block and the inbox must not. Thread-safe. */
final class RemoteConsoles {
    private static final Duration TIME_TO_PRINT = Duration.ofSeconds(2);

    private final WorkerPool pool;
    private CompletableFuture<?> printed = CompletableFuture.completedFuture(true);

    RemoteConsoles(WorkerPool pool) {
        this.pool = pool;
    }

    synchronized void print(Envelope.Output output) {
        pool.labelOf(output.sender())
                .ifPresent(label -> printed = printed.whenCompleteAsync(
                        (_, _) -> {
                            output.lines().forEach(line -> WorkerLauncher.print(label, line));
                            output.sender().tell(new Envelope.Printed());
                        },
                        Thread::startVirtualThread));
    }

    /** Waits a moment for what has arrived. */
    void flush() {
        CompletableFuture<?> last;
        synchronized (this) {
            last = printed;
        }
        last.handle((_, _) -> true)
                .completeOnTimeout(false, TIME_TO_PRINT.toNanos(), TimeUnit.NANOSECONDS)
                .join();
    }
}
