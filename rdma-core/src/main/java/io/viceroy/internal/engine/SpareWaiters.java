package io.viceroy.internal.engine;

import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Keeps the state of blocking calls that have ended, so that a warm call allocates nothing. Thread-safe. */
final class SpareWaiters {
    private static final int PLACES = 64;
    private static final int REFERENCES_PER_CACHE_LINE = 16;

    private final Supplier<Waiter> factory;
    private final AtomicReferenceArray<@Nullable Waiter> spares =
            new AtomicReferenceArray<>(PLACES * REFERENCES_PER_CACHE_LINE);

    SpareWaiters(Supplier<Waiter> factory) {
        this.factory = factory;
    }

    Waiter take() {
        Waiter spare = spares.getAndSet(place(), null);
        return spare != null ? spare : factory.get();
    }

    /** Keeps a waiter whose operation has ended, if that can run again. */
    void giveBack(Waiter waiter) {
        if (waiter.operation().isReusable()) {
            waiter.operation().clearCopies();
            spares.setRelease(place(), waiter);
        }
    }

    private static int place() {
        return (int) (Thread.currentThread().threadId() % PLACES) * REFERENCES_PER_CACHE_LINE;
    }
}
