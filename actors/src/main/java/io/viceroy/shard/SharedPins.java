package io.viceroy.shard;

import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** Pins on one rank, each shared by all who want its version, so that a thousand readers cost the rank one message. Thread-safe. */
final class SharedPins {
    /** A rank may never reach the version, so the readers look for another way after this. */
    private static final Duration WAIT = Duration.ofSeconds(2);

    /** Closed once by each reader that has taken it. */
    final class Pin implements AutoCloseable {
        private final long wanted;
        private final CompletableFuture<Snapshot> snapshot = new CompletableFuture<>();
        private int users;

        private Pin(long wanted) {
            this.wanted = wanted;
        }

        CompletableFuture<Snapshot> snapshot() {
            return snapshot;
        }

        @Override
        public void close() {
            if (leave(this)) {
                CompletableFuture<?> _ = snapshot.thenAccept(Snapshot::close);
            }
        }
    }

    private final RemoteVersions versions;
    private final Map<Long, Pin> byWanted = new HashMap<>();

    SharedPins(RemoteVersions versions) {
        this.versions = versions;
    }

    /** Pins a version in the background, or a later one if the rank has skipped it or moved on. */
    synchronized Pin take(long wanted) {
        Pin pin = byWanted.get(wanted);
        if (pin == null || pin.snapshot.isCompletedExceptionally()) {
            pin = new Pin(wanted);
            Futures.completeOn(Thread::startVirtualThread, pin.snapshot, () -> atOrAfter(wanted));
            byWanted.put(wanted, pin);
        }
        pin.users++;
        return pin;
    }

    /** Lets nobody else take the pins that are open, as the rank may have overtaken them. */
    synchronized void retire() {
        byWanted.values().removeIf(pin -> pin.snapshot.isDone());
    }

    private synchronized boolean leave(Pin pin) {
        if (--pin.users > 0) {
            return false;
        }
        byWanted.remove(pin.wanted, pin);
        return true;
    }

    private Snapshot atOrAfter(long number) {
        try {
            return versions.at(number, WAIT);
        } catch (ViceroyException e) {
            if (e.kind() != Kind.OVERTAKEN) {
                throw e;
            }
            return versions.after(number, WAIT);
        }
    }
}
