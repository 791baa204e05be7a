package io.viceroy.shard;

import io.viceroy.shard.Tiling.Holder;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** A box that each of some ranks holds in full. */
record Tile(Shard box, List<Holder> replicas) {
    /** A smaller slice gains less from another replica than it costs. */
    private static final long LEAST_SLICE_BYTES = 1 << 20;

    /** Returns tiles that cover a box exactly once. A tile with no replica is a gap. */
    static List<Tile> covering(Shard box, List<Holder> holders) {
        List<Tile> tiles = new ArrayList<>();
        if (!box.isEmpty()) {
            cover(box, holders, tiles);
        }
        return tiles;
    }

    /** Halves the box at the middle one of the holders' edges, so that no holder is compared with every other. */
    private static void cover(Shard box, List<Holder> candidates, List<Tile> tiles) {
        List<Holder> holders =
                candidates.stream().filter(each -> each.shard().overlaps(box)).toList();
        for (int dimension = 0; dimension < box.rank(); dimension++) {
            long[] edges = edgesInside(box, dimension, holders);
            if (edges.length > 0) {
                long middle = edges[edges.length / 2];
                cover(box.slice(dimension, 0, middle), holders, tiles);
                cover(box.slice(dimension, middle, box.size(dimension)), holders, tiles);
                return;
            }
        }
        // A rank whose boxes overlap is still only one replica.
        Set<Integer> ranks = new HashSet<>();
        tiles.add(new Tile(
                box, holders.stream().filter(each -> ranks.add(each.rank())).toList()));
    }

    private static long[] edgesInside(Shard box, int dimension, List<Holder> holders) {
        return holders.stream()
                .map(Holder::shard)
                .flatMapToLong(shard -> LongStream.of(shard.start(dimension), shard.end(dimension)))
                .map(edge -> edge - box.start(dimension))
                .filter(edge -> edge > 0 && edge < box.size(dimension))
                .sorted()
                .toArray();
    }

    /** Leaves only the replicas among the first {@code count} ranks, if there are any. */
    Tile preferring(int count) {
        List<Holder> preferred =
                replicas.stream().filter(each -> each.rank() < count).toList();
        return preferred.isEmpty() ? this : new Tile(box, preferred);
    }

    /** Cuts a large tile into a slice for each replica, across the outermost dimension that is long enough. */
    List<Tile> slices() {
        int count = Math.clamp(box.byteSize() / LEAST_SLICE_BYTES, 1, replicas.size());
        for (int dimension = 0; count > 1 && dimension < box.partableDimensions(); dimension++) {
            if (box.size(dimension) >= count) {
                int across = dimension;
                return IntStream.range(0, count)
                        .mapToObj(index -> new Tile(box.split(across, index, count), replicas))
                        .toList();
            }
        }
        return List.of(this);
    }
}
