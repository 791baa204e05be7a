package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.memory.number.Cast;
import io.viceroy.wire.DType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Which ranks hold which boxes of a tensor. Tensors that are laid out alike share one tiling, so its geometry is
 * worked out once for all of them. Tilings form a tree, in which each adds one holder to its parent.
 */
final class Tiling {
    record Holder(int rank, Shard shard) {}

    private final @Nullable Tiling parent;
    private final Holder last;

    private Tiling(@Nullable Tiling parent, Holder last) {
        this.parent = parent;
        this.last = last;
    }

    /** Returns the tiling of every global tensor of the sources, at the cost of one look-up for each shard. */
    static Map<String, Tiling> byName(List<Sharding> sources) {
        Map<String, Tiling> tilings = new HashMap<>();
        for (int rank = 0; rank < sources.size(); rank++) {
            for (Sharding.Group group : sources.get(rank).groups()) {
                add(tilings, new Holder(rank, group.shard()), sources.get(rank).tensorsOf(group));
            }
        }
        return tilings;
    }

    private static void add(Map<String, Tiling> tilings, Holder holder, List<String> names) {
        Tiling root = new Tiling(null, holder);
        Map<Tiling, Tiling> children = new HashMap<>();
        for (String each : names) {
            tilings.compute(
                    each,
                    (name, known) -> known == null
                            ? root
                            : children.computeIfAbsent(known, parent -> parent.with(name, holder)));
        }
    }

    private Tiling with(String name, Holder holder) {
        if (holder.equals(last)) {
            // The rank has this box under two local names.
            return this;
        }
        checkSameTensor(name, holder.shard, "rank " + holder.rank, "");
        return new Tiling(this, holder);
    }

    DType dtype() {
        return last.shard.dtype();
    }

    void checkReader(String name, Shard wanted) {
        checkSameTensor(
                name, wanted, "the reader", Cast.hint(dtype(), wanted.dtype(), "the reader's sharding.casting()"));
    }

    private void checkSameTensor(String name, Shard shard, String whose, String hint) {
        if (!shard.isOfSameTensorAs(last.shard)) {
            throw misuse("'%s' is %s to rank %d of the source, but %s to %s%s"
                    .formatted(name, last.shard.global(), last.rank, shard.global(), whose, hint));
        }
    }

    List<Holder> holders() {
        List<Holder> holders = new ArrayList<>();
        for (Tiling each = this; each != null; each = each.parent) {
            holders.add(each.last);
        }
        return holders.reversed();
    }
}
