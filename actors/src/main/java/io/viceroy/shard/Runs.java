package io.viceroy.shard;

import io.viceroy.RemoteVersions;
import io.viceroy.internal.protocol.Commit;
import io.viceroy.internal.protocol.Roster;
import io.viceroy.internal.snapshot.RemoteRun;
import io.viceroy.internal.snapshot.ShardHook;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Knows which of a plan's ranks have restarted, and so under which numbers their parts do not belong together. For one
 * thread at a time.
 *
 * <p>A run is one opening of one rank's versions. Each reader tells every rank the roster of runs that it has found. If
 * fewer ranks remember a roster than it had, then those are survivors, and the others have restarted since. A restarted
 * rank's part pairs only with what the survivors have committed since it opened, unless it is declared as restored. A
 * directory may have seen a restart too. At a first launch no run is missing from any roster, so ranks pair however late they start.
 */
final class Runs {
    /** @param report null from a node of a release that keeps no runs */
    private record Rank(String address, UUID run, @Nullable RankReport report) {
        boolean says(Predicate<RankReport> fact) {
            return report != null && fact.test(report);
        }
    }

    private final List<RemoteVersions> sets;
    private final Set<UUID> ids;
    private final Roster roster;
    private final @Nullable LastSync earlier;
    private final Map<UUID, Integer> generations;
    private List<Rank> ranks;

    /** Later versions were committed after every rank had opened. */
    private final long newestAtPlanning;

    /**
     * @param earlier this reader's own knowledge, which holds whatever the ranks' release
     * @param generations what a directory knows: a run that has a higher one began after some rank had ended
     */
    Runs(List<RemoteVersions> sets, @Nullable LastSync earlier, Map<UUID, Integer> generations) {
        // A rank that is listed twice must not count as two survivors.
        Map<UUID, RemoteVersions> byId = new LinkedHashMap<>();
        sets.forEach(set -> byId.putIfAbsent(ShardHook.RUN.of(set).id(), set));
        this.sets = List.copyOf(byId.values());
        this.ids = Set.copyOf(byId.keySet());
        this.roster = Roster.of(ids);
        this.earlier = earlier;
        this.generations = generations;
        this.ranks = askRanks();
        this.newestAtPlanning = reports()
                .flatMap(report -> report.run().commits().stream())
                .mapToLong(Commit::number)
                .reduce(earlier == null ? -1 : earlier.newest(), Math::max);
    }

    Set<UUID> ids() {
        return ids;
    }

    /** Returns the numbers that each run held when it was last asked. */
    Map<UUID, List<Long>> numbers() {
        return ranks.stream()
                .collect(Collectors.toMap(
                        Rank::run,
                        rank -> rank.report == null
                                ? List.of()
                                : rank.report.run().commits().stream()
                                        .map(Commit::number)
                                        .toList()));
    }

    /** Returns whether every rank that held a sync's version has gone. Numbers from then say nothing of what is newer. */
    boolean hasJobEndedSince(LastSync sync) {
        return Collections.disjoint(ids, sync.holders());
    }

    /** Returns why the ranks' parts under a number that all have committed are not one version, if they are not. */
    Optional<String> conflict(long number) {
        return restarted(number).isEmpty() ? Optional.empty() : knownConflict(number);
    }

    /** The same, from what the ranks have said so far. */
    Optional<String> knownConflict(long number) {
        return restartedRanks(number)
                .findFirst()
                .map(rank -> ("the rank at %s has restarted, and other ranks' parts of version %d are from before that:"
                                + " commit a later version, or use commitRestored() if its bytes are the same as before")
                        .formatted(rank.address, number));
    }

    /** Returns the runs whose parts under a number do not pair with the others'. */
    Set<UUID> restarted(long number) {
        if (restartedRanks(number).findAny().isPresent()) {
            // A rank may have restored the version since it was last asked.
            ranks = askRanks();
        }
        return restartedRanks(number).map(Rank::run).collect(Collectors.toSet());
    }

    private Stream<Rank> restartedRanks(long number) {
        if (number > newestAtPlanning) {
            return Stream.empty();
        }
        return Stream.of(restartedSinceOwnSync(number), restartedSinceRosters(number), restartedSinceDepartures(number))
                .flatMap(some -> some)
                .filter(rank -> !rank.says(report -> report.restored(number)));
    }

    private Stream<Rank> restartedSinceDepartures(long number) {
        int first = ranks.stream().mapToInt(this::generation).min().orElseThrow();
        return ranks.stream()
                .filter(rank -> generation(rank) > first)
                .filter(rank -> rank.says(report -> ranks.stream()
                        .filter(other -> generation(other) < generation(rank))
                        .anyMatch(survivor ->
                                survivor.says(theirs -> theirs.mayHaveCommittedBeforeOpeningOf(report, number)))));
    }

    private int generation(Rank rank) {
        return generations.getOrDefault(rank.run, 0);
    }

    private Stream<Rank> restartedSinceOwnSync(long number) {
        LastSync sync = earlier;
        if (sync == null || number > sync.newest() || hasJobEndedSince(sync) || ids.containsAll(sync.runs())) {
            return Stream.empty();
        }
        return ranks.stream().filter(rank -> !sync.runs().contains(rank.run));
    }

    private Stream<Rank> restartedSinceRosters(long number) {
        return reports()
                .flatMap(report -> report.run().rosters().stream())
                .distinct()
                .flatMap(past -> restartedSince(past, number));
    }

    private Stream<Rank> restartedSince(Roster past, long number) {
        List<RankReport> survivors =
                reports().filter(report -> report.knows(past)).toList();
        if (survivors.size() >= past.size()) {
            return Stream.empty();
        }
        return ranks.stream()
                .filter(rank -> rank.says(report -> !report.knows(past)
                        && survivors.stream()
                                .anyMatch(survivor -> survivor.mayHaveCommittedBeforeOpeningOf(report, number))));
    }

    private Stream<RankReport> reports() {
        return ranks.stream().flatMap(rank -> Stream.ofNullable(rank.report));
    }

    private List<Rank> askRanks() {
        return AllRanks.ask(sets, set -> {
            RemoteRun run = ShardHook.RUN.of(set);
            long askedNanos = System.nanoTime();
            RankReport report = run.question()
                    .apply(roster)
                    .map(answer -> new RankReport(answer, askedNanos, System.nanoTime()))
                    .orElse(null);
            return new Rank(set.owner(), run.id(), report);
        });
    }
}
