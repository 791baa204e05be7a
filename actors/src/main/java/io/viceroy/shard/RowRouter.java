package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Keeps a set's {@link RowRouting} up to date on a thread of its own, so that no gather talks to the directory. Thread-safe. */
final class RowRouter implements AutoCloseable {
    /** How often ranks that are down are probed. It also bounds the time in which a frozen directory goes unnoticed. */
    private static final Duration ROUND = Duration.ofMillis(250);

    /** The first survey waits for a frozen rank for half of this, while gathers have no routing to go by. */
    private static final Duration FIRST_SURVEY_LIMIT = Duration.ofMillis(400);

    /** It grows while pairing fails, as the ranks may be only slow. */
    private static final Duration PAIRING_LIMIT = Duration.ofSeconds(1);

    private final Viceroy node;
    private final String name;
    private final Surveyor surveyor;
    private final Changes changes = new Changes();
    private final Thread thread;
    private volatile RowRouting routing = RowRouting.NONE;
    private volatile @Nullable ViceroyException trouble;
    private volatile @Nullable Survey lastSurvey;
    private volatile @Nullable String unpublished;
    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();

    // These belong to the router's thread.
    private final Map<UUID, RowSource> sources = new LinkedHashMap<>();
    private Pairing pairing = Pairing.NONE;
    private int failedPairings;

    private RowRouter(Viceroy node, String name, String address) {
        this.node = node;
        this.name = name;
        this.surveyor = new Surveyor(node, name, address);
        this.thread = Threads.platform("row-router", this::track);
    }

    static RowRouter start(Viceroy node, String name, String address) {
        RowRouter router = new RowRouter(node, name, address);
        router.thread.start();
        ShardHook.CLOSE_WITH_ACTOR.of(node).accept(router::close, router.closed);
        return router;
    }

    /** @throws ViceroyException of the kind {@code CLOSED} once this or its node is closed */
    RowRouting routing() {
        if (closed.isDone()) {
            throw failure(Kind.CLOSED, "these remote rows are closed, or their node is");
        }
        return routing;
    }

    /** Announces each change of the routing, and of what its sources know. */
    Changes changes() {
        return changes;
    }

    /** Returns why the directory, or some rank that it lists, cannot be used. */
    Optional<ViceroyException> trouble() {
        return Optional.ofNullable(trouble);
    }

    /** Returns words for that if the directory, when it was last asked, knew no publisher of the set. */
    Optional<String> unpublished() {
        return Optional.ofNullable(unpublished).filter(_ -> trouble == null);
    }

    /** Returns what may explain that a rank is missing, as words to append. */
    String whyMissing() {
        return trouble()
                .map(ViceroyException::getMessage)
                .or(this::unpublished)
                .or(() -> Optional.ofNullable(lastSurvey).map(Survey::roll))
                .map(why -> " (" + why + ")")
                .orElse("");
    }

    private void track() {
        for (boolean isFirst = true; !closed.isDone(); isFirst = false) {
            try {
                Survey survey = isFirst ? Deadline.in(FIRST_SURVEY_LIMIT).call(surveyor::now) : surveyor.next(ROUND);
                follow(survey);
                route(survey.isSettled() && !survey.missesTensors());
                trouble = survey.trouble().orElse(null);
                unpublished = survey.listed().isEmpty() ? surveyor.unpublished() : null;
                lastSurvey = survey;
            } catch (RuntimeException | OutOfMemoryError e) {
                surveyor.lookAgainSoon();
                Faults.insist(this::note, Failures.typed(e, Kind.MISUSE));
            }
        }
    }

    private void note(ViceroyException cause) {
        trouble = cause;
        if (cause.kind() == Kind.CLOSED) {
            closed.complete(true);
        }
        changes.announce();
        sources.values().forEach(RowSource::probe);
    }

    /** A directory that has just restarted lists only some ranks, so a rank is dropped only once it has also failed. */
    private void follow(Survey survey) {
        for (Survey.Rank rank : survey.ranks()) {
            sources.computeIfAbsent(rank.id(), _ -> new RowSource(node, rank, changes))
                    .learn(rank.entry());
        }
        Set<UUID> listed = survey.listed().stream().map(Entry::id).collect(Collectors.toSet());
        sources.values().removeIf(source -> !source.isUp() && !listed.contains(source.id()));
        sources.values().stream()
                .filter(source -> !source.isUp() || !listed.contains(source.id()))
                .forEach(RowSource::probe);
    }

    private void route(boolean knowsAllRanks) {
        List<RowSource> all = List.copyOf(sources.values());
        List<RowSource> up = all.stream().filter(RowSource::isUp).toList();
        if (up.stream().anyMatch(pairing::isOutdatedFor) || (!up.isEmpty() && pairing.mayHealAmong(sources.keySet()))) {
            pairing = pair(up);
        } else if (up.size() == all.size()) {
            failedPairings = 0;
        }
        if (!routing.isOf(all, pairing, knowsAllRanks)) {
            routing = new RowRouting(routing.serial() + 1, all, pairing, knowsAllRanks);
            changes.announce();
        }
    }

    private Pairing pair(List<RowSource> up) {
        // A failure names one rank. These find the other frozen ones in the same time.
        long probedNanos = System.nanoTime();
        up.forEach(RowSource::probe);
        try {
            return Deadline.in(PAIRING_LIMIT.multipliedBy(1L + failedPairings)).call(() -> Pairing.of(up));
        } catch (ViceroyException e) {
            if (e.kind() == Kind.TIMEOUT) {
                failedPairings++;
            }
            up.stream()
                    .filter(source ->
                            source.isNamedBy(e) || (e.kind() == Kind.TIMEOUT && source.isSilentSince(probedNanos)))
                    .forEach(source -> source.markDown(e));
            throw e;
        }
    }

    ViceroyException failure(Kind kind, String reason) {
        return FailureDetails.at(
                new ViceroyException(kind, reason), surveyor.directory().toString(), name);
    }

    @Override
    public void close() {
        closed.complete(true);
        thread.interrupt();
        Threads.join(thread);
        changes.announce();
    }
}
