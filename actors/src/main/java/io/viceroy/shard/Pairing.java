package io.viceroy.shard;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;

/**
 * What {@link Runs} says of some ranks, in a form that any thread may ask. Immutable.
 *
 * @param held the numbers that each rank held when it was asked
 * @param restarted for those numbers, the runs whose parts do not pair with the others'
 * @param newestInDoubt above this number, all parts pair
 */
record Pairing(Map<UUID, List<Long>> held, Map<Long, Set<UUID>> restarted, long newestInDoubt) {
    static final Pairing NONE = new Pairing(Map.of(), Map.of(), -1);

    /** Asks all the ranks, and fails if one does not answer. */
    static Pairing of(List<RowSource> sources) {
        Runs runs = new Runs(
                sources.stream().map(RowSource::versions).toList(),
                null,
                sources.stream()
                        .map(RowSource::rank)
                        .collect(Collectors.toMap(Survey.Rank::id, Survey.Rank::generation)));
        Map<UUID, List<Long>> held = runs.numbers();
        Map<Long, Set<UUID>> restarted = new HashMap<>();
        held.values().stream()
                .flatMap(List::stream)
                .forEach(number -> restarted.computeIfAbsent(number, runs::restarted));
        return new Pairing(held, restarted, restarted.keySet().stream().reduce(-1L, Math::max));
    }

    boolean includes(RowSource source) {
        return held.containsKey(source.id());
    }

    /** Returns whether an included run's part under a number is known to pair with the others'. */
    boolean pairs(UUID run, long number) {
        Set<UUID> apart = restarted.get(number);
        return apart == null ? number > newestInDoubt : !apart.contains(run);
    }

    /** Returns whether a version is split and a run has ended, which may have been the last with the older parts. */
    boolean mayHealAmong(Set<UUID> remaining) {
        return !remaining.containsAll(held.keySet())
                && restarted.values().stream().anyMatch(runs -> !runs.isEmpty());
    }

    /** Returns whether asking the ranks again could let a source serve more. It may have restored a version since. */
    boolean isOutdatedFor(RowSource source) {
        List<Long> before = held.get(source.id());
        return before == null
                || source.numbers().stream()
                        .anyMatch(number ->
                                !pairs(source.id(), number) && before.stream().allMatch(old -> old < number));
    }
}
