package io.viceroy.shard;

import static java.util.Comparator.comparingInt;

import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/** Which ranks' deltas are of use to one reader. Immutable. */
final class DeltaSuppliers {
    /** A source compares and indexes all that it holds, and the reader waits for that and reads the whole index. */
    private static final int MAX_HELD_BYTES_PER_NEEDED_BYTE = 256;

    private final List<Publisher> ranks;
    private final Set<Set<Integer>> replicaSets;
    private final long[] neededBytesByRank;

    /** @param bytesByReplicas as {@link Sources#replicaSets} gives them */
    DeltaSuppliers(List<Publisher> ranks, Map<Set<Integer>, Long> bytesByReplicas) {
        this.ranks = ranks;
        this.replicaSets = bytesByReplicas.keySet();
        this.neededBytesByRank = new long[ranks.size()];
        bytesByReplicas.forEach((replicas, bytes) -> replicas.forEach(rank -> neededBytesByRank[rank] += bytes));
    }

    /** Returns whether a reader needs enough of what a source holds to take that source's deltas. */
    static boolean isWorthTaking(long neededBytes, Sharding held) {
        return neededBytes > held.byteSize() / MAX_HELD_BYTES_PER_NEEDED_BYTE;
    }

    private boolean isWorthTaking(int rank) {
        return isWorthTaking(neededBytesByRank[rank], ranks.get(rank).sharding());
    }

    List<Publisher> all() {
        return IntStream.range(0, ranks.size())
                .filter(this::isWorthTaking)
                .mapToObj(ranks::get)
                .toList();
    }

    /** Picks one of some candidates for each part of the reader, as replicas have the same index. Readers pick at random. */
    List<Publisher> oneForEachPart(Set<UUID> candidates) {
        Set<Integer> eligible = new HashSet<>();
        for (int rank = 0; rank < ranks.size(); rank++) {
            if (candidates.contains(ranks.get(rank).id()) && isWorthTaking(rank)) {
                eligible.add(rank);
            }
        }
        Set<Integer> picked = new HashSet<>();
        // A rank that is picked for a part of its own also gives those that many hold.
        for (Set<Integer> replicas :
                replicaSets.stream().sorted(comparingInt(Set::size)).toList()) {
            List<Integer> choice = replicas.stream().filter(eligible::contains).toList();
            if (!choice.isEmpty() && Collections.disjoint(picked, choice)) {
                picked.add(choice.get(ThreadLocalRandom.current().nextInt(choice.size())));
            }
        }
        return picked.stream().map(ranks::get).toList();
    }
}
