package io.viceroy.shard;

import static io.viceroy.wire.DType.I64;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Ranks that lend their shards, beside ranks that have slots. */
class LentShardsTest {
    private static final Duration LONG = Duration.ofMinutes(1);

    /** One tensor is named like a stack, which must not make a rank look stacked. */
    private static final Sharding MODEL = Sharding.of(
            Map.of("a", Shard.whole(I64, 6, 4), "stack-0", Shard.whole(I64, 6, 4), "norm", Shard.whole(I64, 2)));

    @AutoClose
    private static final Nodes nodes = new Nodes(3);

    private static LocalShards apart(Viceroy node, Sharding sharding) {
        Map<String, Tensor> tensors = new HashMap<>();
        sharding.forEach((name, shard) -> tensors.put(name, node.allocate(shard.dtype(), shard.shape())));
        return LocalShards.of(node, sharding, tensors);
    }

    /** Returns a box of a tensor whose elements tell their step, name and position. */
    private static Tensor expected(Viceroy node, String name, Shard shard, long step) {
        Tensor whole = node.allocate(I64, shard.globalShape());
        whole.copyFrom(LongStream.range(0, whole.layout().elementCount())
                .map(index -> 10_000 * step + 100L * name.length() + index)
                .toArray());
        return shard.in(whole);
    }

    private static void fill(LocalShards shards, long step) {
        shards.sharding()
                .forEach((name, shard) -> shards.tensor(name).copyFrom(expected(shards.node(), name, shard, step)));
    }

    private static void assertHolds(LocalShards shards, long step) {
        try (LocalShards wanted = LocalShards.allocate(shards.node(), shards.sharding())) {
            fill(wanted, step);
            shards.sharding()
                    .forEach((name, _) -> assertThat(shards.tensor(name).byteBuffer())
                            .as(name)
                            .isEqualTo(wanted.tensor(name).byteBuffer()));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSyncReadsStackedAndSeparateShardsAndSlotsAlike(boolean overTcp) {
        Viceroy client = overTcp ? nodes.tcpClient : nodes.client;
        String name = "mixed-" + overTcp;
        try (LocalShards stacked = LocalShards.allocate(nodes.ranks.get(0), MODEL.rows(0, 3));
                LocalShards separate = apart(nodes.ranks.get(1), MODEL.rows(1, 3));
                LocalShards copied = LocalShards.allocate(nodes.ranks.get(2), MODEL.rows(2, 3));
                ShardedVersions first = ShardedVersions.lending(name, stacked);
                ShardedVersions second = ShardedVersions.lending(name, separate, set -> set.patience(LONG));
                ShardedVersions third = ShardedVersions.open(nodes.ranks.get(2), name, copied.sharding());
                LocalShards mine = LocalShards.allocate(client, MODEL.columns(1, 2))) {
            VersionSync sync = VersionSync.plan(name, nodes.addresses(3), mine);
            for (long step = 1; step <= 3; step++) {
                first.reclaim();
                second.reclaim();
                fill(stacked, step);
                fill(separate, step);
                fill(copied, step);
                first.lend(step);
                second.lend(step);
                third.publish(step, copied);

                assertThat(sync.after(step - 1, LONG)).isEqualTo(step);
                assertHolds(mine, step);
            }
            second.reclaim();
            assertFails(Kind.OVERTAKEN, "past version 3", () -> sync.at(3, LONG));
            assertThat(sync.version()).hasValue(3);
        }
    }

    @Test
    void aRestartedRankCanLendItsPartAsRestored() {
        LocalShards survivor = apart(nodes.ranks.get(0), MODEL.rows(0, 2));
        LocalShards restarted = apart(nodes.ranks.get(1), MODEL.rows(1, 2));
        fill(survivor, 6);
        fill(restarted, 6);
        try (ShardedVersions first = ShardedVersions.lending("restored", survivor);
                LocalShards mine = LocalShards.allocate(nodes.client, MODEL)) {
            first.lend(6);
            VersionSync sync;
            try (ShardedVersions second = ShardedVersions.lending("restored", restarted)) {
                second.lend(6);
                sync = VersionSync.plan("restored", nodes.addresses(2), mine);
                sync.at(6, LONG);
            }
            try (ShardedVersions second = ShardedVersions.lending("restored", restarted)) {
                second.lend(6);
                assertFails(Kind.OVERTAKEN, "restart", () -> sync.at(6, LONG));
            }
            try (ShardedVersions second = ShardedVersions.lending("restored", restarted)) {
                second.lendRestored(6);
                fill(mine, 0);
                sync.at(6, LONG);
                assertHolds(mine, 6);
            }
        }
    }

    @Test
    void closingTheShardsFreesTheSetsName() {
        Viceroy node = nodes.ranks.getFirst();
        LocalShards shards = LocalShards.allocate(node, MODEL);
        try (ShardedVersions closed = ShardedVersions.lending("again", shards)) {
            shards.close();
            assertFails(Kind.CLOSED, "the lent tensor", () -> closed.lend(1));
            ShardedVersions.open(node, "again", MODEL).close();
        }
    }

    @Test
    void aReaderOfAnOlderReleaseIsToldToUpgrade() throws IOException {
        try (LocalShards shards = LocalShards.allocate(nodes.ranks.getFirst(), MODEL);
                ShardedVersions versions = ShardedVersions.lending("newer", shards);
                OlderRelease greeting = new OlderRelease(nodes.addresses(1).getFirst())) {
            versions.lend(1);

            assertFails(
                    Kind.REFUSED,
                    "upgrade the reader",
                    () -> nodes.client.peer(greeting.address()).versions("newer"));
        }
    }

    private static void assertFails(Kind kind, String words, Runnable call) {
        assertThatThrownBy(call::run)
                .hasMessageContaining(words)
                .isInstanceOfSatisfying(
                        ViceroyException.class, e -> assertThat(e.kind()).isEqualTo(kind));
    }
}
