package io.viceroy.soak;

import static java.util.stream.Collectors.joining;

import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** A thread that repeats a step. It counts the errors that faults explain, and ends the process at any other. */
final class Task {
    interface Step {
        void take() throws InterruptedException;
    }

    private static final Set<Kind> EXPLAINED = Set.of(Kind.NOT_FOUND, Kind.STALE_HANDLE, Kind.TIMEOUT, Kind.PEER_LOST);
    private static final long LONGEST_REST_NANOS = 250_000_000;

    /** About two tasks are at work for each core. More would leave a member that starts anew no time to do so. */
    private static final int REST_PER_WORK =
            Math.max(0, Worker.CLIENTS / (2 * Runtime.getRuntime().availableProcessors()) - 1);

    private final Thread thread;
    private final AtomicLong steps = new AtomicLong();
    private volatile ViceroyException lastError;

    Task(String name, Step step, Tally tally) {
        thread = Thread.ofPlatform()
                .daemon()
                .name(name)
                .uncaughtExceptionHandler((_, failure) -> {
                    failure.printStackTrace();
                    Runtime.getRuntime().halt(1);
                })
                .start(() -> repeat(step, tally));
    }

    private void repeat(Step step, Tally tally) {
        try {
            while (true) {
                try {
                    long began = System.nanoTime();
                    step.take();
                    steps.incrementAndGet();
                    LockSupport.parkNanos(Math.min(LONGEST_REST_NANOS, REST_PER_WORK * (System.nanoTime() - began)));
                } catch (ViceroyException e) {
                    if (!EXPLAINED.contains(e.kind())) {
                        throw e;
                    }
                    lastError = e;
                    tally.add("errors: " + e.kind().name().toLowerCase(Locale.ROOT), 1);
                    LockSupport.parkNanos(LONGEST_REST_NANOS);
                }
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException("something interrupted the caller's thread", e);
        }
    }

    long steps() {
        return steps.get();
    }

    @Override
    public String toString() {
        return "%s, last error: %s%s"
                .formatted(
                        thread.getName(),
                        lastError,
                        Stream.of(thread.getStackTrace())
                                .map(frame -> "\n\tat " + frame)
                                .collect(joining()));
    }
}
