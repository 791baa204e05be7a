package io.viceroy.shard;

import io.viceroy.internal.protocol.Entry;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Which ranks a set has, where its rows lie, and whose parts pair. It outlasts versions, and is replaced when ranks change. Thread-safe. */
final class RowRouting {
    static final RowRouting NONE = new RowRouting(0, List.of(), Pairing.NONE, false);

    /** @param expiry completes when a source has changed */
    private record Preference(List<Long> numbers, CompletableFuture<Boolean> expiry) {}

    private final long serial;
    private final List<RowSource> known;
    private final Set<UUID> runs;
    private final List<RowSource> members;
    private final Pairing pairing;
    private final boolean knowsAllRanks;
    private final boolean hasAllTensors;
    private final Map<String, Tiling> tilings;
    private final Map<String, RowMap> maps = new ConcurrentHashMap<>();
    private volatile Preference preference = new Preference(List.of(), CompletableFuture.completedFuture(true));

    /** @param known the sources, of which only those that the pairing includes are read from */
    RowRouting(long serial, List<RowSource> known, Pairing pairing, boolean knowsAllRanks) {
        this.serial = serial;
        this.known = known;
        this.runs = known.stream().map(RowSource::id).collect(Collectors.toSet());
        this.members = known.stream().filter(pairing::includes).toList();
        this.pairing = pairing;
        this.knowsAllRanks = knowsAllRanks;
        List<Sharding> shardings =
                members.stream().map(source -> source.rank().sharding()).toList();
        this.tilings = Tiling.byName(shardings);
        this.hasAllTensors = knowsAllRanks
                && !members.isEmpty()
                && members.size() == known.size()
                && shardings.stream().allMatch(sharding -> sharding.modelTensorCount() <= tilings.size());
    }

    boolean isOf(List<RowSource> known, Pairing pairing, boolean knowsAllRanks) {
        return this.known.equals(known) && this.pairing.equals(pairing) && this.knowsAllRanks == knowsAllRanks;
    }

    /** Returns a number that is higher for a later routing. */
    long serial() {
        return serial;
    }

    /** Returns all known ranks, also those that are down. */
    List<RowSource> known() {
        return known;
    }

    /** Returns the ids of the known ranks. */
    Set<UUID> runs() {
        return runs;
    }

    /** Returns whether a tensor that has no map is not in the set at all. */
    boolean hasAllTensors() {
        return hasAllTensors;
    }

    Optional<RowMap> mapOf(String tensor) {
        RowMap map = maps.get(tensor);
        return map != null
                ? Optional.of(map)
                : Optional.ofNullable(tilings.get(tensor))
                        .map(tiling ->
                                maps.computeIfAbsent(tensor, _ -> new RowMap(tensor, tiling.holders(), members)));
    }

    boolean pairs(RowSource source, long number) {
        return pairing.pairs(source.id(), number);
    }

    boolean offers(RowSource source, long number) {
        return source.numbers().contains(number) && pairs(source, number);
    }

    /**
     * Returns the numbers to try, in order. The newest that a live rank of each layout holds comes first, because a
     * gather that took a newer one from the leading ranks would make later gathers wait for the other ranks.
     */
    List<Long> numbers(Changes changes) {
        Preference last = preference;
        if (last.expiry.isDone()) {
            CompletableFuture<Boolean> expiry = changes.next();
            last = new Preference(preferredNumbers(), expiry);
            preference = last;
        }
        return last.numbers;
    }

    private List<Long> preferredNumbers() {
        Map<Optional<Entry.Shards>, Set<Long>> byLayout = new HashMap<>();
        for (RowSource source : members) {
            if (source.isUp()) {
                Set<Long> held = byLayout.computeIfAbsent(
                        Optional.ofNullable(source.rank().entry().shards()), _ -> new HashSet<>());
                source.numbers().stream()
                        .filter(number -> pairs(source, number))
                        .forEach(held::add);
            }
        }
        List<Long> all = members.stream()
                .flatMap(source -> source.numbers().stream())
                .distinct()
                .sorted(Comparator.reverseOrder())
                .toList();
        Stream<Long> whole =
                all.stream().filter(number -> byLayout.values().stream().allMatch(held -> held.contains(number)));
        return Stream.concat(whole.limit(1), all.stream()).distinct().toList();
    }
}
