package io.viceroy.benchmark.program;

import io.viceroy.shard.ReshardPlan;
import io.viceroy.shard.Shard;
import io.viceroy.shard.Sharding;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Plans from rows to columns, with no node. The job is {@code plan TENSORS SOURCES READERS}. */
public final class Planner {
    private static final int SHAPES = 50;

    private Planner() {}

    public static void main(String[] arguments) throws IOException {
        Dialogue.answer((_, numbers) -> planning((int) numbers[0], (int) numbers[1], (int) numbers[2]));
    }

    private static Trial planning(int tensors, int sourceRanks, int readerRanks) {
        List<Sharding> source = IntStream.range(0, sourceRanks)
                .mapToObj(rank -> model(tensors).rows(rank, sourceRanks))
                .toList();
        List<Sharding> readers = IntStream.range(0, readerRanks)
                .mapToObj(rank -> model(tensors).columns(rank, readerRanks))
                .toList();
        List<ReshardPlan> plans = new ArrayList<>();
        Trial.Step plan = () -> {
            plans.clear();
            plans.addAll(ReshardPlan.ofEach(source, readers));
        };
        return new Trial(plans::clear, plan, () -> {
            for (int rank = 0; rank < sourceRanks; rank++) {
                int from = rank;
                if (plans.stream().mapToLong(each -> each.bytesFrom(from)).sum()
                        != source.get(rank).byteSize()) {
                    throw new IllegalStateException("the plans do not take all of rank " + rank + " once");
                }
            }
        });
    }

    /** Each rank gets names of its own, as if they had come over the network. */
    private static Sharding model(int tensors) {
        Map<String, Shard> model = new HashMap<>();
        for (int index = 0; index < tensors; index++) {
            model.put(
                    "model.layers." + index / 1000 + ".mlp.experts." + index % 1000 + ".weight",
                    Shard.whole(DType.BF16, 2048 + index % SHAPES, 1024));
        }
        return Sharding.of(model);
    }
}
