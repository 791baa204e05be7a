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
    private final Map<Holder, Placement> children = HashMap.newHashMap(1);

    private Placement(@Nullable Placement parent, Holder last) {
        this.parent = parent;
        this.last = last;
    }

    /** Returns the placement of every tensor of the sources, at the cost of one look-up for each shard. */
    static Map<String, Placement> byName(List<Sharding> sources) {
        Map<String, Placement> placements = new HashMap<>();
        Map<Holder, Placement> roots = new HashMap<>();
        for (int rank = 0; rank < sources.size(); rank++) {
            for (Map.Entry<String, Shard> entry : sources.get(rank).shards().entrySet()) {
                Holder holder = new Holder(rank, entry.getValue());
                placements.compute(
                        entry.getKey(),
                        (name, known) -> known == null
                                ? roots.computeIfAbsent(holder, first -> new Placement(null, first))
                                : known.with(name, holder));
            }
        }
        return placements;
    }

    private Placement with(String name, Holder holder) {
        Placement child = children.get(holder);
        if (child == null) {
            checkSameTensor(name, holder.shard, "rank " + holder.rank);
            child = new Placement(this, holder);
            children.put(holder, child);
        }
        return child;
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
