package io.viceroy.shard;

import io.viceroy.Viceroy;
import io.viceroy.internal.delta.RelayedDeltas;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Printable;
import io.viceroy.tensor.Device;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A follower's memory: the current copy, the one that the next version goes into, and a third while requests still use the
 * second. For the follower's thread.
 */
final class FollowedCopies implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(FollowedCopies.class);
    private static final int MAX_COPIES = 3;

    /** Most requests end within this, so it seldom takes a third copy. */
    private static final Duration BRIEF_WAIT = Duration.ofMillis(100);

    private static final Duration WAIT_BEFORE_WARNING = Duration.ofSeconds(10);

    private final Viceroy node;
    private final String name;
    private final Device device;
    private final List<FollowedCopy> copies = new ArrayList<>();
    private final List<CompletableFuture<?>> beingFreed = new ArrayList<>();
    private final RelayedDeltas deltas;
    private final Semaphore becameIdle = new Semaphore(0);

    FollowedCopies(Viceroy node, String name, Device device) {
        this.node = node;
        this.name = name;
        this.device = device;
        this.deltas = new RelayedDeltas(ShardHook.DELTAS.of(node));
    }

    /** Returns a copy that nobody uses, and waits for one if all three are in use. */
    FollowedCopy idle(Sharding sharding) throws InterruptedException {
        for (int waits = 0; ; waits++) {
            becameIdle.drainPermits();
            Optional<FollowedCopy> fitting = keepOneIdle(sharding);
            if (fitting.isPresent()) {
                return fitting.get();
            }
            if (copies.size() < (waits == 0 ? MAX_COPIES - 1 : MAX_COPIES)) {
                return allocate(sharding);
            }
            Duration wait = waits == 0 ? BRIEF_WAIT : WAIT_BEFORE_WARNING;
            if (!becameIdle.tryAcquire(wait.toMillis(), TimeUnit.MILLISECONDS) && waits == 1) {
                log.warn(
                        "The follower of '{}' cannot take a new version, as two old ones have not been closed",
                        Printable.of(name));
            }
        }
    }

    /** Frees the idle copies but one that has this sharding, and returns that one. */
    Optional<FollowedCopy> keepOneIdle(Sharding sharding) {
        List<FollowedCopy> idle = copies.stream().filter(FollowedCopy::isIdle).toList();
        Optional<FollowedCopy> kept = idle.stream()
                .filter(copy -> copy.shards().sharding().equals(sharding))
                .findFirst();
        for (FollowedCopy copy : idle) {
            if (!kept.equals(Optional.of(copy))) {
                copies.remove(copy);
                free(copy);
            }
        }
        return kept;
    }

    private FollowedCopy allocate(Sharding sharding) {
        LocalShards shards = LocalShards.allocate(node, sharding, device);
        try {
            if (node.address().isPresent()) {
                shards.relayWith(deltas);
            }
            copies.add(new FollowedCopy(shards, becameIdle::release));
        } catch (RuntimeException e) {
            shards.close();
            throw e;
        }
        return copies.getLast();
    }

    /** Does not wait, as a frozen reader may hold the copy's exports. */
    private void free(FollowedCopy copy) {
        beingFreed.removeIf(CompletableFuture::isDone);
        beingFreed.add(CompletableFuture.runAsync(copy.shards()::close, Thread::startVirtualThread));
    }

    @Override
    public void close() {
        beingFreed.add(deltas.close());
        copies.forEach(this::free);
        Futures.awaitUninterruptibly(CompletableFuture.allOf(beingFreed.toArray(CompletableFuture<?>[]::new)));
    }
}
