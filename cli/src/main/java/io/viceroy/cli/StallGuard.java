package io.viceroy.cli;

import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** Interrupts a call once a count has stood still for too long. A deadline would also end a transfer that is only slow. */
final class StallGuard {
    private static final Duration POLL = Duration.ofMillis(50);

    private final Thread caller = Thread.currentThread();
    private boolean hasEnded;
    private boolean hasStalled;

    private StallGuard() {}

    /** @param subject what the call waits for */
    static void run(String subject, Duration timeout, LongSupplier progress, Runnable call) throws IOException {
        StallGuard guard = new StallGuard();
        Thread.startVirtualThread(() -> guard.watch(timeout, progress));
        try {
            call.run();
        } catch (ViceroyException e) {
            if (guard.end()) {
                throw new IOException(
                        "timed out: no byte of " + subject + " has arrived for " + Failures.words(timeout), e);
            }
            throw e;
        } finally {
            boolean _ = guard.end();
        }
    }

    private void watch(Duration timeout, LongSupplier progress) {
        long count = progress.getAsLong();
        for (long sinceNanos = System.nanoTime(); goesOn(System.nanoTime() - sinceNanos > timeout.toNanos()); ) {
            LockSupport.parkNanos(POLL.toNanos());
            long now = progress.getAsLong();
            if (now != count) {
                count = now;
                sinceNanos = System.nanoTime();
            }
        }
    }

    private synchronized boolean goesOn(boolean isLate) {
        if (isLate && !hasEnded) {
            hasStalled = true;
            caller.interrupt();
        }
        return !isLate && !hasEnded;
    }

    /** Returns whether the call had stalled, and takes that interrupt back. */
    private synchronized boolean end() {
        hasEnded = true;
        if (hasStalled) {
            boolean _ = Thread.interrupted();
        }
        return hasStalled;
    }
}
