package io.viceroy.shard;

import static io.viceroy.testing.Tensors.assertMisuse;
import static io.viceroy.wire.DType.F32;
import static io.viceroy.wire.DType.F4;
import static io.viceroy.wire.DType.I32;
import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.viceroy.Batch;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class RemoteShardsTest {
    private static final Sharding MODEL = Sharding.of(Map.of("w", Shard.whole(I32, 2, 3)));

    @AutoClose
    private static Nodes nodes;

    private final List<LocalShards> open = new ArrayList<>();

    @BeforeAll
    static void start() {
        nodes = new Nodes(4);
    }

    @AfterEach
    void closeShards() {
        open.forEach(LocalShards::close);
    }

    @Test
    void replicasServeEqualShares() {
        Sharding model = Sharding.of(Map.of(
                "matrix", Shard.whole(F32, 1024, 2048),
                "vector", Shard.whole(F32, 1 << 20),
                "packed", Shard.whole(F4, 4096, 2050)));
        List<LocalShards> source = publish(4, _ -> model);
        for (String name : model.names()) {
            byte[] bytes = new byte[(int) model.shard(name).byteSize()];
            new Random(1).nextBytes(bytes);
            source.forEach(rank -> rank.tensor(name).copyFrom(bytes));
        }
        LocalShards destination = allocate(nodes.tcpClient, model);
        List<Long> before = nodes.bytesServed();

        lookup(nodes.tcpClient, 4).plan(destination).run();

        for (String name : model.names()) {
            assertThat(destination
                            .tensor(name)
                            .segment()
                            .mismatch(source.getFirst().tensor(name).segment()))
                    .as("the first wrong byte of " + name)
                    .isEqualTo(-1);
        }
        for (int rank = 0; rank < 4; rank++) {
            assertThat(nodes.bytesServed().get(rank) - before.get(rank))
                    .as("a quarter, and the manifest")
                    .isBetween(model.byteSize() / 4, model.byteSize() / 4 + 1000);
        }
    }

    @Test
    void aDestinationMayBeAnyView() {
        List<LocalShards> source = publish(2, rank -> MODEL.rows(rank, 2));
        source.get(0).tensor("w").copyFrom(new int[] {1, 2, 3});
        source.get(1).tensor("w").copyFrom(new int[] {4, 5, 6});
        try (Tensor fused = nodes.client.allocate(I32, 3, 3)) {
            LocalShards destination = LocalShards.of(
                    nodes.client, MODEL, Map.of("w", fused.slice(1, 1, 3).transpose(0, 1)));

            lookup(nodes.client, 2).plan(destination).run();
            destination.close();

            int[] elements = new int[9];
            fused.copyTo(elements);
            assertThat(elements).containsExactly(0, 1, 4, 0, 2, 5, 0, 3, 6);
        }
    }

    @Test
    void aHundredThousandTensorsNeedNoMessageAndOneExport() {
        Sharding model = Sharding.of(IntStream.range(0, 100_000)
                .boxed()
                .collect(toMap(index -> "layer." + index, _ -> Shard.whole(I32, 2))));
        List<LocalShards> source = publish(2, rank -> model.rows(rank, 2));
        String last = "layer.99999";
        source.get(1).tensor(last).setLong(7, 0);
        assertThat(nodes.client
                        .peer(nodes.addresses(1).getFirst())
                        .lookup("model")
                        .byteSize())
                .isGreaterThan(1 << 20);
        assertThat(nodes.ranks.getFirst().stats())
                .as("one stack and the manifest")
                .containsEntry("exports", 2L);

        RemoteShards remote = lookup(nodes.client, 2);
        LocalShards destination = allocate(nodes.client, remote.model());
        remote.plan(destination).run();

        assertThat(destination.tensor(last).getLong(1)).isEqualTo(7);
    }

    @Test
    void aPlanGoesStaleWithItsSource() {
        List<LocalShards> source = publish(2, rank -> MODEL.rows(rank, 2));
        Batch plan = lookup(nodes.client, 2).plan(allocate(nodes.client, MODEL));
        plan.run();

        source.get(1).close();

        assertThat(assertThrows(ViceroyException.class, plan::run).kind()).isEqualTo(Kind.STALE_HANDLE);
        ViceroyException missing = assertThrows(ViceroyException.class, () -> lookup(nodes.client, 2));
        assertThat(missing.kind()).isEqualTo(Kind.NOT_FOUND);
        assertThat(missing.peer()).contains(nodes.addresses(2).getLast());
    }

    @Test
    void aFailedPublicationLeavesNoExport() {
        Viceroy node = nodes.ranks.getFirst();
        publish(1, _ -> MODEL);
        long exports = node.stats().get("exports");
        assertMisuse(() -> allocate(node, MODEL).publish("model"), "published already");
        assertThat(node.stats()).containsEntry("exports", exports);
    }

    @Test
    void wrongCallsAreExplained() {
        Viceroy node = nodes.ranks.getFirst();
        try (Tensor other = node.allocate(I32, 3, 2)) {
            assertMisuse(() -> LocalShards.of(node, MODEL, Map.of()), "no tensor was given for the shard 'w'");
            assertMisuse(() -> LocalShards.of(node, MODEL, Map.of("w", other)), "'w' is I32[3, 2], but its shard");
            assertMisuse(() -> allocate(node, MODEL).tensor("v"), "has no tensor 'v'");
            assertMisuse(() -> lookup(nodes.client, 0), "no address");
            node.publish("model", other);
            assertMisuse(() -> lookup(nodes.client, 1), "does not describe a rank's shards");
        }
    }

    private List<LocalShards> publish(int ranks, IntFunction<Sharding> layout) {
        List<LocalShards> source = IntStream.range(0, ranks)
                .mapToObj(rank -> allocate(nodes.ranks.get(rank), layout.apply(rank)))
                .toList();
        source.forEach(shards -> shards.publish("model"));
        return source;
    }

    private LocalShards allocate(Viceroy node, Sharding sharding) {
        open.add(LocalShards.allocate(node, sharding));
        return open.getLast();
    }

    private static RemoteShards lookup(Viceroy node, int ranks) {
        return RemoteShards.lookup(node, "model", nodes.addresses(ranks));
    }
}
