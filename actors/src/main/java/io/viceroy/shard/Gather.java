package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.Snapshot;
import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.internal.directory.SourceLost;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One call of {@link RemoteRows#gather}, which tries routes until one succeeds. It runs under the call's deadline. */
final class Gather {
    /** A rank may be silent for this part of the time that is left, so that replicas get the rest. */
    private static final int PATIENCE_DIVISOR = 5;

    private static final Duration MAX_PATIENCE = Duration.ofMillis(250);

    /** How often a call that has no route asks the ranks themselves, in case the directory is away. */
    private static final Duration POLL = Duration.ofMillis(20);

    /** A read of no more than this loses little if it is begun again. */
    private static final long SHORT_BYTES = 256 << 10;

    /** A single overtaking may just mean that the call began as its version ended. */
    private static final int OVERTAKINGS_BEFORE_PINNING = 2;

    private final Viceroy node;
    private final RowRouter router;
    private final VersionFloor floor;
    private final VersionFloor.Mark returned;
    private final String tensor;
    private final long[] ids;
    private final Tensor destination;

    private @Nullable RowMap map;
    private List<RowMap.Part> parts = List.of();
    private @Nullable ViceroyException lastFailure;
    private int failures;
    private int overtakings;

    Gather(Viceroy node, RowRouter router, VersionFloor floor, String tensor, long[] ids, Tensor destination) {
        this.node = node;
        this.router = router;
        this.floor = floor;
        this.returned = floor.mark();
        this.tensor = tensor;
        this.ids = ids;
        this.destination = destination;
    }

    long run() {
        do {
            CompletableFuture<Boolean> change = router.changes().next();
            // Under load a healthy rank can look frozen, so a silent rank is still better than none.
            Route route =
                    route(RowSource::isUp).or(() -> route(RowSource::mayAnswer)).orElse(null);
            if (route == null) {
                await(change);
                continue;
            }
            long startNanos = System.nanoTime();
            try {
                long number = overtakings < OVERTAKINGS_BEFORE_PINNING ? readUnpinned(route) : readPinned(route);
                route.sources().forEach(RowSource::noteHeard);
                floor.raise(number, route);
                return number;
            } catch (ViceroyException e) {
                blame(route, e, startNanos);
            }
        } while (timeLeft().isPositive());
        throw router.failure(
                Kind.TIMEOUT,
                "gathered no rows of '%s' within %s: %s"
                        .formatted(tensor, Deadline.current().orElseThrow(), obstacle()));
    }

    private Optional<Route> route(Predicate<RowSource> isUsable) {
        RowRouting routing = router.routing();
        RowMap current = routing.mapOf(tensor).orElse(null);
        if (current == null) {
            if (routing.hasAllTensors()) {
                throw router.failure(Kind.NOT_FOUND, "its versions have no tensor '" + tensor + "'");
            }
            map = null;
            parts = List.of();
            return Optional.empty();
        }
        if (!current.equals(map)) {
            parts = current.split(ids, destination);
            map = current;
        }
        long least = returned.leastIn(routing);
        for (long number : routing.numbers(router.changes())) {
            Optional<Route> route = number < least ? Optional.empty() : Route.at(routing, number, parts, isUsable);
            if (route.isPresent()) {
                return route;
            }
        }
        return Optional.empty();
    }

    private void await(CompletableFuture<Boolean> change) {
        Optional<ViceroyException> refusal = router.trouble().filter(trouble -> trouble.kind() == Kind.REFUSED);
        if (map == null && refusal.isPresent()) {
            throw Futures.fromHere(refusal.get());
        }
        holders().filter(RowSource::isUp).forEach(RowSource::probe);
        boolean _ = Changes.endsWithin(change, shorter(POLL, timeLeft()));
    }

    private Stream<RowSource> holders() {
        return parts.stream().flatMap(part -> part.replicas().stream()).map(RowMap.Replica::source);
    }

    private long readUnpinned(Route route) {
        List<CompletableFuture<Snapshot>> found =
                new ArrayList<>(route.sources().size());
        route.sources().forEach(source -> found.add(source.unpinned(route.number())));
        List<Snapshot> snapshots = new ArrayList<>(found.size());
        for (CompletableFuture<Snapshot> snapshot : found) {
            snapshots.add(resultOf(snapshot, route));
        }
        read(route, snapshots);
        return route.number();
    }

    /** Publishers that step faster than this call reads would overtake it for ever, so now they wait for it. */
    private long readPinned(Route route) {
        try (AlignedPins pins = new AlignedPins()) {
            List<Snapshot> snapshots = pins.take(route, pin -> resultOf(pin, route));
            long number =
                    snapshots.isEmpty() ? route.number() : snapshots.getFirst().number();
            if (!route.sources().stream().allMatch(source -> route.routing().pairs(source, number))) {
                throw new ViceroyException(
                        Kind.OVERTAKEN, "the ranks have moved on to a version that a restart may have split");
            }
            read(route, snapshots);
            return number;
        }
    }

    private Snapshot resultOf(CompletableFuture<Snapshot> snapshot, Route route) {
        watch(snapshot, route);
        return Futures.await(snapshot);
    }

    /** A read on this thread is the quickest, but it cannot be watched: it gives up on a slow rank as on a frozen one. */
    private void read(Route route, List<Snapshot> snapshots) {
        if (failures == 0 && destination.byteSize() <= SHORT_BYTES && route.isUp()) {
            route.read(node, snapshots, patience());
            return;
        }
        Transfer transfer = route.batch(node).submit(snapshots);
        CompletableFuture<?> end = transfer.completion().toCompletableFuture();
        try {
            watch(end, route);
        } catch (RuntimeException | Error e) {
            transfer.cancel();
            Futures.awaitUninterruptibly(end.handle((_, _) -> true));
            throw e;
        }
        transfer.await();
    }

    /** Waits for a step while its ranks answer probes or other calls, or while there is no other route to take. */
    private void watch(Future<?> step, Route route) {
        if (step.isDone() || Changes.endsWithin(step, patience())) {
            return;
        }
        while (timeLeft().isPositive()) {
            long probedNanos = System.nanoTime();
            // A shorter wait, near the deadline, would mark healthy ranks down.
            Duration wait = patience().plus(POLL);
            route.sources().forEach(RowSource::probe);
            if (Changes.endsWithin(step, shorter(wait, timeLeft()))) {
                return;
            }
            for (RowSource source : route.sources()) {
                if (timeLeft().isPositive() && source.isSilentSince(probedNanos)) {
                    source.markDown(FailureDetails.at(
                            new ViceroyException(Kind.TIMEOUT, "no answer within " + Failures.words(wait)),
                            source.versions().owner(),
                            source.versions().name()));
                }
            }
            Optional<ViceroyException> loss = route.sources().stream()
                    .flatMap(source -> source.trouble().stream())
                    .findFirst();
            if (loss.isPresent() && route(RowSource::isUp).isPresent()) {
                throw loss.get();
            }
        }
        throw Failures.deadlinePassed();
    }

    private void blame(Route route, ViceroyException failure, long startNanos) {
        if (!SourceLost.isOfASource(failure) || failure.kind() == Kind.REFUSED) {
            throw failure;
        }
        if (timeLeft().isPositive()) {
            lastFailure = failure;
        }
        failures++;
        if (failure.kind() == Kind.OVERTAKEN) {
            overtakings++;
        }
        for (RowSource source : route.sources()) {
            boolean isOnlySlow = failure.kind() == Kind.TIMEOUT && !source.isSilentSince(startNanos);
            if (source.isNamedBy(failure) && failure.kind() == Kind.OVERTAKEN) {
                source.forget(route.number());
            } else if (source.isNamedBy(failure) && !isOnlySlow && timeLeft().isPositive()) {
                source.markDown(failure);
            }
            source.probe();
        }
    }

    private String obstacle() {
        if (map == null) {
            return router.unpublished()
                    .orElseGet(() -> "no rank that holds the tensor has been found" + router.whyMissing());
        }
        for (RowMap.Part part : parts) {
            if (part.replicas().stream().noneMatch(replica -> replica.source().isUp())) {
                Optional<ViceroyException> cause = part.replicas().stream()
                        .flatMap(replica -> replica.source().trouble().stream())
                        .findFirst();
                return "no rank that is up holds " + part.box()
                        + (cause.isPresent() ? because(cause) : router.whyMissing());
            }
            if (part.replicas().stream()
                    .allMatch(replica -> replica.source().numbers().isEmpty())) {
                return "the ranks that hold %s have committed no version, or have reclaimed their tensors"
                        .formatted(part.box());
            }
        }
        return route(RowSource::isUp).isPresent()
                ? (overtakings > OVERTAKINGS_BEFORE_PINNING
                                ? "the ranks overwrote each version too soon, so give them more patience or slots"
                                : "the ranks were too slow")
                        + because(Optional.ofNullable(lastFailure))
                : "the ranks that hold them have no version %d or later in common, or only one that a restart has split"
                        .formatted(returned.leastIn(router.routing()));
    }

    private static String because(Optional<ViceroyException> cause) {
        return cause.map(failure -> " (" + failure.getMessage() + ")").orElse("");
    }

    private static Duration patience() {
        return shorter(MAX_PATIENCE, Duration.ofNanos(TimeUnit.NANOSECONDS.convert(timeLeft()) / PATIENCE_DIVISOR));
    }

    private static Duration timeLeft() {
        return Deadline.current().orElseThrow().remaining();
    }

    private static Duration shorter(Duration one, Duration other) {
        return one.compareTo(other) < 0 ? one : other;
    }
}
