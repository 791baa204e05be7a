package io.viceroy.shard;

import static io.viceroy.internal.runtime.Failures.misuse;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Which ranks hold which boxes of a tensor. Tensors that are laid out alike share one placement, so its geometry is
 * worked out once for all of them. Placements form a tree, in which each adds one holder to its parent.
 */
final class Placement {
    record Holder(int rank, Shard shard) {}

    private final @Nullable Placement parent;
    private final Holder last;

    private Placement(@Nullable Placement parent, Holder last) {
        this.parent = parent;
        this.last = last;
    }

    /** Returns the placement of every tensor of the sources, at the cost of one look-up for each shard. */
    static Map<String, Placement> byName(List<Sharding> sources) {
        Map<String, Placement> placements = new HashMap<>();
        for (int rank = 0; rank < sources.size(); rank++) {
            for (Sharding.Group group : sources.get(rank).groups()) {
                add(placements, new Holder(rank, group.shard()), group.names());
            }
        }
        return placements;
    }

    private static void add(Map<String, Placement> placements, Holder holder, List<String> names) {
        Placement root = new Placement(null, holder);
        Map<Placement, Placement> children = new HashMap<>();
        for (String each : names) {
            placements.compute(
                    each,
                    (name, known) -> known == null
                            ? root
                            : children.computeIfAbsent(known, parent -> parent.with(name, holder)));
        }
    }

    private Placement with(String name, Holder holder) {
        checkSameTensor(name, holder.shard, "rank " + holder.rank);
        return new Placement(this, holder);
    }

    void checkSameTensor(String name, Shard shard, String whose) {
        if (!shard.isOfSameTensorAs(last.shard)) {
            throw misuse("'%s' is %s to rank %d of the source, but %s to %s"
                    .formatted(name, last.shard.global(), last.rank, shard.global(), whose));
        }
    }

    List<Holder> holders() {
        List<Holder> holders = new ArrayList<>();
        for (Placement each = this; each != null; each = each.parent) {
            holders.add(each.last);
        }
        return holders.reversed();
    }
}
