package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Comparator.comparingInt;
import static java.util.Comparator.comparingLong;

import io.viceroy.shard.Tiling.Holder;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Shaped;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Which rank of a source gives a reader each byte that it needs. Readers make their own; a controller may make them to
 * check two layouts against each other, or to see the load, with no node and no memory. Immutable.
 *
 * <p>Each reader spreads its own load over replicas, so readers need not agree on anything. They break ties at random, so
 * two plans for the same layouts may pick different replicas.
 */
public final class ReshardPlan {
    /** The same tile of each of some of the reader's local names. */
    record Need(Tile tile, Shard wanted, List<String> names) {}

    /** The same box of each of some of the reader's local names, from one rank. */
    private record Move(Shard box, Shard held, Shard wanted, List<String> names) {
        /** The dtypes differ only where the reader has asked for casts. */
        Tensor placeIn(Tensor destination) {
            return box.in(box.dtype() == wanted.dtype() ? destination : destination.casting(), wanted);
        }
    }

    /** What a batch of handles and a batch of versioned tensors have in common. */
    interface Reads<T> {
        void read(T source, long @Nullable [] sourceRows, Tensor destination, long @Nullable [] destinationRows);
    }

    /** What has no choice comes first, and the small pieces come last to even out the load. */
    private static final Comparator<Need> HARDEST_FIRST = comparingInt(
                    (Need need) -> need.tile.replicas().size())
            .thenComparingLong(need -> -need.tile.box().byteSize());

    private final List<List<Move>> movesByRank;
    private final long[] bytesByRank;

    ReshardPlan(int ranks, List<Need> needs) {
        movesByRank = Stream.<List<Move>>generate(ArrayList::new).limit(ranks).toList();
        bytesByRank = new long[ranks];
        int[] lots = ThreadLocalRandom.current().ints(ranks).toArray();
        Comparator<Holder> idlestFirst = comparingLong((Holder holder) -> bytesByRank[holder.rank()])
                .thenComparingInt(holder -> lots[holder.rank()]);
        needs.stream().sorted(HARDEST_FIRST).forEachOrdered(need -> assign(need, idlestFirst));
    }

    /**
     * Plans for one reader.
     *
     * @param source what each rank holds, in the order of ranks
     * @throws io.viceroy.wire.ViceroyException of the kind {@code MISUSE} if no rank holds something that the reader
     *     needs, or two sides differ on a tensor's global shape, or on its dtype unless the reader {@linkplain
     *     Sharding#casting() casts}
     */
    public static ReshardPlan of(List<Sharding> source, Sharding reader) {
        return ofEach(source, List.of(reader)).getFirst();
    }

    /** Plans for several readers, going through the source once. */
    public static List<ReshardPlan> ofEach(List<Sharding> source, List<Sharding> readers) {
        return readers.stream().map(Sources.of(source)::plan).toList();
    }

    private void assign(Need need, Comparator<Holder> idlestFirst) {
        Shard box = need.tile.box();
        if (need.tile.replicas().size() == 1) {
            Holder only = need.tile.replicas().getFirst();
            bytesByRank[only.rank()] += box.byteSize() * need.names.size();
            addMove(need, only, need.names);
            return;
        }
        PriorityQueue<Holder> replicas = new PriorityQueue<>(idlestFirst);
        replicas.addAll(need.tile.replicas());
        Map<Holder, List<String>> shares = new HashMap<>();
        for (String name : need.names) {
            Holder idlest = replicas.remove();
            bytesByRank[idlest.rank()] += box.byteSize();
            shares.computeIfAbsent(idlest, _ -> new ArrayList<>()).add(name);
            replicas.add(idlest);
        }
        shares.forEach((holder, names) -> addMove(need, holder, names));
    }

    private void addMove(Need need, Holder holder, List<String> names) {
        movesByRank.get(holder.rank()).add(new Move(need.tile.box(), holder.shard(), need.wanted, names));
    }

    /** Returns how many bytes the reader takes from a rank of the source. */
    public long bytesFrom(int rank) {
        if (rank < 0 || rank >= bytesByRank.length) {
            throw misuse("the source has %d ranks, so no rank %d".formatted(bytesByRank.length, rank));
        }
        return bytesByRank[rank];
    }

    /** Adds the reads from one rank to a batch, each from a view of that rank's memory into a view of the reader's. */
    <T extends Shaped<T>> void addReads(int rank, Holding<T> source, Holding<Tensor> destination, Reads<T> batch) {
        for (Move move : movesByRank.get(rank)) {
            List<String> sourceNames = move.names.stream()
                    .map(name ->
                            source.sharding().localNameOf(destination.sharding().tensorOf(name), move.held))
                    .toList();
            T from = source.stackOf(sourceNames.getFirst());
            Tensor to = destination.stackOf(move.names.getFirst());
            if (from != null && to != null) {
                batch.read(
                        move.box.in(from, move.held),
                        source.rowsOf(sourceNames),
                        move.placeIn(to),
                        destination.rowsOf(move.names));
            } else {
                for (int each = 0; each < sourceNames.size(); each++) {
                    batch.read(
                            move.box.in(source.tensors().apply(sourceNames.get(each)), move.held),
                            null,
                            move.placeIn(destination.tensors().apply(move.names.get(each))),
                            null);
                }
            }
        }
    }
}
