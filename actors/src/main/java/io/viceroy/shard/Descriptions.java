package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.Peer;
import io.viceroy.Viceroy;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Has each publisher of a set described once, in the background, and remembers which are down. A publisher that is down is
 * described anew after a pause that grows, and is in use again once that has succeeded. For one thread.
 */
final class Descriptions {
    /** How long readers wait for a new publisher before they try to do without it. */
    private static final Duration GRACE = Duration.ofSeconds(1);

    private static final Duration FIRST_PAUSE = Duration.ofMillis(50);
    private static final int MAX_DOUBLINGS = 4;

    private record Described(Publisher publisher, Metadata metadata) {}

    private static final class Attempt {
        CompletableFuture<Described> result;
        long startedNanos = System.nanoTime();
        int failures;

        @Nullable
        ViceroyException lastFailure;

        Attempt(CompletableFuture<Described> result) {
            this.result = result;
        }
    }

    private final Viceroy node;
    private final Map<UUID, Attempt> attempts = new HashMap<>();

    Descriptions(Viceroy node) {
        this.node = node;
    }

    /** Forgets the publishers that are not among these, and describes the new ones. */
    void follow(List<Entry.Publisher> listed) {
        attempts.keySet().retainAll(listed.stream().map(Entry::id).collect(Collectors.toSet()));
        for (Entry.Publisher entry : listed) {
            Attempt attempt = attempts.computeIfAbsent(entry.id(), _ -> new Attempt(start(entry)));
            long pauseNanos = FIRST_PAUSE.toNanos() << Math.min(attempt.failures, MAX_DOUBLINGS);
            if (attempt.result.isCompletedExceptionally() && System.nanoTime() - attempt.startedNanos > pauseNanos) {
                attempt.lastFailure = failureOf(attempt);
                attempt.failures++;
                attempt.startedNanos = System.nanoTime();
                attempt.result = start(entry);
            }
        }
        attempts.values().stream().filter(attempt -> attempt.failures == 0).forEach(Descriptions::await);
    }

    private CompletableFuture<Described> start(Entry.Publisher entry) {
        CompletableFuture<Described> result = new CompletableFuture<>();
        Futures.completeOn(Thread::startVirtualThread, result, () -> describe(entry));
        return result;
    }

    private Described describe(Entry.Publisher entry) {
        Peer peer = node.peer(entry.address());
        Publisher publisher = entry.shards() == null
                ? Publisher.ofWhole(peer, entry.name())
                : Publisher.ofRank(node, peer, entry.name());
        if (!publisher.id().equals(entry.id())) {
            throw FailureDetails.at(VersionedSet.gone(), entry.address(), entry.name());
        }
        RemoteTensor notes = entry.metadata();
        RemoteTensor asDialed = notes == null
                ? null
                : new RemoteTensor(
                        entry.address(),
                        notes.incarnation(),
                        notes.id(),
                        entry.name(),
                        notes.exportByteSize(),
                        notes.access(),
                        notes.layout());
        return new Described(publisher, Manifests.metadata(node, asDialed));
    }

    private static void await(Attempt attempt) {
        long graceNanos = attempt.startedNanos + GRACE.toNanos() - System.nanoTime();
        // Half, so that a caller who is short of time can still turn to a replica.
        long leftNanos = Deadline.current()
                .map(deadline -> TimeUnit.NANOSECONDS.convert(deadline.remaining()) / 2)
                .orElse(graceNanos);
        try {
            attempt.result.get(Math.min(graceNanos, leftNanos), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted();
        } catch (ExecutionException | TimeoutException ignored) {
            // The survey says who is missing, and why.
        }
    }

    void markDown(UUID id, ViceroyException cause) {
        Attempt attempt = attempts.get(id);
        if (attempt != null && attempt.result.state() == Future.State.SUCCESS) {
            attempt.result = CompletableFuture.failedFuture(cause);
            attempt.startedNanos = System.nanoTime();
            attempt.failures = 0;
        }
    }

    Optional<Survey.Rank> rank(Whereabouts.Rank listed) {
        return Optional.ofNullable(attempts.get(listed.publisher().id()))
                .filter(attempt -> attempt.result.state() == Future.State.SUCCESS)
                .map(attempt -> attempt.result.resultNow())
                .map(described -> new Survey.Rank(
                        listed.publisher(), listed.generation(), described.publisher, described.metadata));
    }

    /** Returns whether each publisher has been described, or has failed at least once. */
    boolean areSettled() {
        return attempts.values().stream().allMatch(attempt -> attempt.result.isDone() || attempt.failures > 0);
    }

    /** Returns why some publisher is down, if one is. */
    Optional<ViceroyException> trouble() {
        return attempts.values().stream()
                .filter(attempt -> attempt.result.state() != Future.State.SUCCESS)
                .flatMap(attempt -> Stream.ofNullable(failureOf(attempt)))
                .findFirst();
    }

    private static @Nullable ViceroyException failureOf(Attempt attempt) {
        return attempt.result.isCompletedExceptionally()
                ? Failures.typed(attempt.result.exceptionNow(), Kind.PEER_LOST)
                : attempt.lastFailure;
    }
}
