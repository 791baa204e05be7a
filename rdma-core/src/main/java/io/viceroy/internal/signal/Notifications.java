package io.viceroy.internal.signal;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One export's notifications that nobody has taken yet, counted by tag, and the waits for them. A wait ends under this
 * object's lock, so it takes all of its notifications or none. Thread-safe.
 */
public final class Notifications {
    /** A wait for some notifications with one tag. */
    public final class Wait {
        private final long tag;
        private final long count;
        private final CompletableFuture<@Nullable Void> taken = new CompletableFuture<>();

        private Wait(long tag, long count) {
            this.tag = tag;
            this.count = count;
        }

        /** Returns what completes when they have been taken. Its dependents must not block. */
        public CompletableFuture<@Nullable Void> taken() {
            return taken;
        }

        /** Fails the wait, unless it has ended. */
        public void giveUp(ViceroyException cause) {
            fail(this, cause);
        }
    }

    private final Environment environment;
    private final Map<Long, Long> counts = new HashMap<>();
    private final Map<Long, ArrayDeque<Wait>> waits = new HashMap<>();
    private int waiting;
    private boolean ended;

    public Notifications(Environment environment) {
        this.environment = environment;
    }

    public synchronized void arrived(long tag) {
        if (!offer(tag)) {
            throw ended
                    ? Failures.dropped()
                    : Failures.overLimit(
                            "tags whose notifications the owner has not taken", "pending-transfers", limit());
        }
    }

    /** Counts a notification, unless the export has been dropped or there is no room for its tag. */
    public synchronized boolean offer(long tag) {
        // A tag that is waited for always has room, so that forgotten ones cannot starve it.
        if (ended || (counts.size() >= limit() && !counts.containsKey(tag) && !waits.containsKey(tag))) {
            return false;
        }
        counts.merge(tag, 1L, Long::sum);
        serve(tag);
        return true;
    }

    public synchronized Wait take(long tag, long count, Duration deadline) {
        if (waiting >= limit()) {
            throw Failures.overLimit("waits for notifications", "pending-transfers", limit());
        }
        Wait wait = new Wait(tag, count);
        waits.computeIfAbsent(tag, _ -> new ArrayDeque<>(1)).addLast(wait);
        waiting++;
        serve(tag);
        if (ended) {
            fail(wait, dropped());
        } else if (!wait.taken.isDone()) {
            Alarm alarm = environment.after(deadline, () -> expire(wait, deadline));
            Futures.onEnd(wait.taken, (_, _) -> alarm.cancel());
        }
        return wait;
    }

    public synchronized long takeAll(long tag) {
        Long count = counts.remove(tag);
        return count == null ? 0 : count;
    }

    private synchronized void expire(Wait wait, Duration deadline) {
        String reason = "%d of %d notifications with the tag %d came within %s"
                .formatted(counts.getOrDefault(wait.tag, 0L), wait.count, wait.tag, Failures.words(deadline));
        fail(wait, new ViceroyException(Kind.TIMEOUT, reason));
    }

    private synchronized void fail(Wait wait, ViceroyException cause) {
        ArrayDeque<Wait> line = waits.get(wait.tag);
        if (line != null && line.remove(wait)) {
            waiting--;
            wait.taken.completeExceptionally(cause);
            serve(wait.tag);
        }
    }

    private void serve(long tag) {
        ArrayDeque<Wait> line = waits.get(tag);
        if (line == null) {
            return;
        }
        long left = takeAll(tag);
        while (!line.isEmpty() && line.getFirst().count <= left) {
            Wait wait = line.removeFirst();
            left -= wait.count;
            waiting--;
            wait.taken.complete(null);
        }
        if (left > 0) {
            counts.put(tag, left);
        }
        if (line.isEmpty()) {
            waits.remove(tag);
        }
    }

    /** Fails the waits, as no more will arrive. Those that are here can still be taken. */
    public synchronized void end() {
        ended = true;
        List<Wait> open = waits.values().stream().flatMap(ArrayDeque::stream).toList();
        waits.clear();
        waiting = 0;
        open.forEach(wait -> wait.taken.completeExceptionally(dropped()));
    }

    private int limit() {
        return environment.settings().limits().pendingTransfers();
    }

    private static ViceroyException dropped() {
        return new ViceroyException(Kind.CLOSED, "the export was dropped before its notifications came");
    }
}
