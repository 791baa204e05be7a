package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.runtime.failure.Failures;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;

/** Wakes any number of threads when something that they have looked at changes. Thread-safe. */
final class Changes {
    private final AtomicReference<CompletableFuture<Boolean>> next = new AtomicReference<>(new CompletableFuture<>());

    /** Returns a future that completes at the next change. Take it before looking. */
    CompletableFuture<Boolean> next() {
        return requireNonNull(next.get());
    }

    void announce() {
        next.getAndSet(new CompletableFuture<>()).complete(true);
    }

    /** Returns whether a future has ended, in any way, within a limit. An interrupt fails the wait, and is kept. */
    static boolean endsWithin(Future<?> future, Duration limit) {
        try {
            future.get(TimeUnit.NANOSECONDS.convert(limit), TimeUnit.NANOSECONDS);
            return true;
        } catch (ExecutionException e) {
            return true;
        } catch (TimeoutException e) {
            return false;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted();
        }
    }
}
