package io.viceroy.internal.directory;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.Roster;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The publishers of one name, and those that have left while others stayed. Part of the directory. */
final class Ranks {
    private record Rank(Entry.Publisher entry, int generation, long arrivedNanos, long heardNanos) {}

    private final SequencedMap<UUID, Rank> present = new LinkedHashMap<>();
    private final SequencedMap<UUID, Rank> departed = new LinkedHashMap<>();
    private final Set<UUID> departedInThisGeneration = new HashSet<>();
    private final Map<Long, Integer> countByNewest = new HashMap<>();
    private int generation;

    /** Returns whether the rank is new here, or has another newest version. */
    boolean report(Entry.Publisher entry, long nowNanos) {
        Rank earlier = present.get(entry.id());
        Rank known = earlier != null ? earlier : arrive(entry, nowNanos);
        present.put(entry.id(), new Rank(entry, known.generation, known.arrivedNanos, nowNanos));
        count(entry, 1);
        if (earlier != null) {
            count(earlier.entry, -1);
        }
        return earlier == null || earlier.entry.newest() != entry.newest();
    }

    private Rank arrive(Entry.Publisher entry, long nowNanos) {
        if (present.size() >= Protocol.MAX_RANKS) {
            throw new ViceroyException(Kind.OUT_OF_RESOURCES, "a set has at most " + Protocol.MAX_RANKS + " ranks");
        }
        Rank returned = departed.remove(entry.id());
        if (returned != null) {
            departedInThisGeneration.remove(entry.id());
            return returned;
        }
        // A node has one set of each name, so an entry with this address is of a rank whose end is yet to be seen.
        if (!departedInThisGeneration.isEmpty() || addresses().anyMatch(entry.address()::equals)) {
            departedInThisGeneration.clear();
            generation++;
        }
        return new Rank(entry, generation, nowNanos, nowNanos);
    }

    void remove(UUID id) {
        Rank rank = present.remove(id);
        if (rank == null) {
            return;
        }
        count(rank.entry, -1);
        departed.put(id, rank);
        departedInThisGeneration.add(id);
        if (present.isEmpty()) {
            departed.clear();
            departedInThisGeneration.clear();
        } else if (departed.size() > Protocol.MAX_RANKS) {
            departedInThisGeneration.remove(departed.pollFirstEntry().getKey());
        }
    }

    private void count(Entry.Publisher entry, int change) {
        countByNewest.merge(entry.newest(), change, (count, more) -> count + more == 0 ? null : count + more);
    }

    boolean haveAllCommitted(long number) {
        return number >= 0 && countByNewest.getOrDefault(number, 0) == present.size();
    }

    private boolean areAllPresent() {
        return !present.isEmpty() && departedInThisGeneration.isEmpty();
    }

    /** Returns whether a rank has left that alone had some tensors, while a rank of its job remains. */
    boolean lackTensors() {
        if (departed.isEmpty()) {
            return false;
        }
        Set<UUID> held = present.values().stream()
                .flatMap(Ranks::shards)
                .map(Entry.Shards::tensors)
                .collect(Collectors.toSet());
        long firstArrivalNanos =
                present.values().stream().mapToLong(Rank::arrivedNanos).min().orElseThrow();
        return departed.values().stream()
                .filter(rank -> rank.heardNanos - firstArrivalNanos >= 0)
                .flatMap(Ranks::shards)
                .anyMatch(shards -> !held.contains(shards.tensors()));
    }

    private static Stream<Entry.Shards> shards(Rank rank) {
        return Stream.ofNullable(rank.entry.shards());
    }

    List<Whereabouts.Rank> listed(long nowNanos) {
        return present.values().stream()
                .map(rank -> new Whereabouts.Rank(rank.entry.agedBy(nowNanos - rank.heardNanos), rank.generation))
                .toList();
    }

    /** Returns the numbers that some rank of every layout holds. */
    Stream<Long> wholeNumbers() {
        Map<Optional<Entry.Shards>, Set<Long>> byLayout = new HashMap<>();
        for (Rank rank : present.values()) {
            Set<Long> numbers = byLayout.computeIfAbsent(shards(rank).findAny(), _ -> new HashSet<>());
            rank.entry.commits().forEach(commit -> numbers.add(commit.number()));
        }
        return byLayout.values().stream()
                .limit(1)
                .flatMap(Set::stream)
                .filter(number -> byLayout.values().stream().allMatch(numbers -> numbers.contains(number)));
    }

    /** Returns whether readers would take a version from relays, which may still hold those of an earlier run. */
    boolean admit(Whereabouts.Relayed relayed, long nowNanos) {
        if (areAllPresent() && wholeNumbers().findAny().isPresent()) {
            return relayed.version().run().equals(Roster.of(present.keySet()).id());
        }
        return relayed.mayBeOfJob(
                listed(nowNanos).stream().map(Whereabouts.Rank::publisher).toList());
    }

    Stream<String> addresses() {
        return present.values().stream().map(rank -> rank.entry.address());
    }

    boolean isEmpty() {
        return present.isEmpty();
    }
}
