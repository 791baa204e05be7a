package io.viceroy.benchmark.program;

import io.viceroy.Viceroy;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.ReshardPlan;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;

/** Plans from rows to columns. The jobs are {@code plan} and {@code prepare}, with {@code TENSORS SOURCES READERS}. */
public final class Planner {
    private static final int SHAPES = 50;

    private Planner() {}

    public static void main(String[] arguments) throws IOException {
        Dialogue.answer((verb, numbers) -> verb.equals("plan")
                ? planning((int) numbers[0], (int) numbers[1], (int) numbers[2])
                : preparing((int) numbers[0], (int) numbers[1], (int) numbers[2]));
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

    /** The nodes end with this process. */
    private static Trial preparing(int tensors, int sourceRanks, int readerRanks) {
        Sharding model = model(tensors);
        List<String> addresses = new ArrayList<>();
        for (int rank = 0; rank < sourceRanks; rank++) {
            Viceroy node = Viceroy.builder().listen("127.0.0.1:0").start();
            ShardedVersions.open(node, "model", model.rows(rank, sourceRanks))
                    .begin(1)
                    .commit();
            addresses.add(node.address().orElseThrow());
        }
        Viceroy reader = Viceroy.builder().transport("tcp").start();
        LocalShards shards = LocalShards.allocate(reader, model.columns(0, readerRanks));
        AtomicReference<VersionSync> sync = new AtomicReference<>();
        return new Trial(() -> sync.set(null), () -> sync.set(VersionSync.plan("model", addresses, shards)), () -> {
            long before = reader.stats().get("bytes_read");
            sync.get().latest(Duration.ofMinutes(1));
            long stamps = (long) sourceRanks * Long.BYTES;
            if (reader.stats().get("bytes_read") - before != shards.sharding().byteSize() + stamps) {
                throw new IllegalStateException("the batch does not move just the reader's bytes");
            }
        });
    }

    /** Each rank gets names of its own, as if they had come over the network. */
    private static Sharding model(int tensors) {
        Map<String, Shard> model = new HashMap<>();
        for (int index = 0; index < tensors; index++) {
            model.put(
                    "model.layers." + index / 1000 + ".mlp.experts." + index % 1000 + ".weight",
                    Shard.whole(DType.BF16, 16 + index % SHAPES, 16));
        }
        return Sharding.of(model);
    }
}
