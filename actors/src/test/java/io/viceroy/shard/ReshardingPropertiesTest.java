package io.viceroy.shard;

import static io.viceroy.testing.Tensors.assertMisuse;
import static io.viceroy.testing.Tensors.bytesOf;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Batch;
import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.lifecycle.AfterContainer;
import net.jqwik.api.lifecycle.BeforeContainer;
import net.jqwik.api.statistics.Statistics;

class ReshardingPropertiesTest {
    private static final int RANKS = 5;

    private static Nodes nodes;

    @BeforeContainer
    static void start() {
        nodes = new Nodes(RANKS);
    }

    @AfterContainer
    static void stop() {
        nodes.close();
    }

    @Property(tries = 120)
    void aPlanMovesJustWhatANaiveCopyWould(
            @ForAll Random random, @ForAll @IntRange(min = 1, max = RANKS) int ranks, @ForAll boolean overTcp) {
        Layouts layouts = Layouts.random(random, ranks);
        Viceroy reader = overTcp ? nodes.tcpClient : nodes.client;
        List<Tensor> apart = new ArrayList<>();
        List<LocalShards> source = IntStream.range(0, ranks)
                .mapToObj(rank -> hold(nodes.ranks.get(rank), layouts.source().get(rank), random, apart))
                .toList();
        try (LocalShards destination = hold(reader, layouts.reader(), random, apart)) {
            source.forEach(shards -> shards.publish("model"));
            RemoteShards remote = RemoteShards.lookup(reader, "model", nodes.addresses(ranks));
            assertThat(remote.shardings()).isEqualTo(layouts.source());
            assertThat(remote.model()).isEqualTo(layouts.model());
            Batch plan = remote.plan(destination);
            for (int step = 0; step < 2; step++) {
                Map<String, NaiveTensor> truth = fill(layouts.contents(random), source);
                long before = reader.stats().get("bytes_read");

                plan.run();

                assertThat(reader.stats().get("bytes_read") - before)
                        .as("the bytes moved")
                        .isEqualTo(layouts.reader().byteSize());
                layouts.reader()
                        .forEach((name, box) -> assertThat(bytesOf(destination.tensor(name)))
                                .as("%s, %s", name, box)
                                .isEqualTo(truth.get(layouts.reader().tensorOf(name))
                                        .bytesOf(box)));
            }
        } finally {
            source.forEach(LocalShards::close);
            apart.forEach(Tensor::close);
        }
    }

    @Property(tries = 60)
    void aSaveHasWholeTensorsAndRestoresIntoAnySharding(
            @ForAll Random random, @ForAll @IntRange(min = 1, max = RANKS) int ranks) throws IOException {
        Layouts layouts = Layouts.random(random, ranks);
        List<Tensor> apart = new ArrayList<>();
        List<LocalShards> source = layouts.source().stream()
                .map(sharding -> hold(nodes.client, sharding, random, apart))
                .toList();
        Map<String, NaiveTensor> truth = fill(layouts.contents(random), source);
        Path folder = Files.createTempDirectory("save");
        try (LocalShards destination = hold(nodes.client, layouts.reader(), random, apart)) {
            ShardedSave save = ShardedSave.to(folder, layouts.model(), "id")
                    .withSizes(new ShardedSave.Sizes(random.nextInt(4000), random.nextInt(8, 500)));
            for (int rank = 0; rank < ranks; rank++) {
                assertThat(save.write(rank, ranks, source.get(rank))).isEqualTo(rank == ranks - 1);
            }

            try (Checkpoint saved = Checkpoint.map(nodes.client, folder)) {
                assertThat(Sharding.like(saved.tensors())).isEqualTo(layouts.model());
                layouts.model()
                        .forEach((name, whole) -> assertThat(
                                        bytesOf(saved.tensors().get(name)))
                                .as(name)
                                .isEqualTo(truth.get(name).bytesOf(whole)));
                destination.restore(saved.tensors());
            }
            layouts.reader()
                    .forEach((name, box) -> assertThat(bytesOf(destination.tensor(name)))
                            .as("%s, %s", name, box)
                            .isEqualTo(
                                    truth.get(layouts.reader().tensorOf(name)).bytesOf(box)));
        } finally {
            source.forEach(LocalShards::close);
            apart.forEach(Tensor::close);
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder())
                        .forEach(file -> file.toFile().delete());
            }
        }
    }

    @Property(tries = 1000)
    void planningFailsJustWhenANeededElementIsOnNoRank(
            @ForAll Random random, @ForAll @IntRange(min = 2, max = 12) int ranks) {
        Layouts layouts = Layouts.random(random, ranks);
        List<Sharding> source = layouts.source().subList(1, ranks);
        boolean covered = layouts.reader().names().stream()
                .allMatch(name -> covers(
                        source,
                        layouts.reader().tensorOf(name),
                        layouts.reader().shard(name)));
        assertThat(Sources.of(source).gap(layouts.reader()).isEmpty()).isEqualTo(covered);
        Statistics.collect(covered);
        Statistics.coverage(coverage -> {
            coverage.check(true).percentage(share -> share > 10);
            coverage.check(false).percentage(share -> share > 10);
        });
        if (covered) {
            ReshardPlan plan = ReshardPlan.of(source, layouts.reader());
            assertThat(IntStream.range(0, source.size())
                            .mapToLong(plan::bytesFrom)
                            .sum())
                    .isEqualTo(layouts.reader().byteSize());
        } else {
            assertMisuse(() -> ReshardPlan.of(source, layouts.reader()), "no rank");
        }
    }

    @Property(tries = 200)
    void piecesOfAReaderAddUpAndSpareTheSourcesThatAreNotPreferred(
            @ForAll Random random, @ForAll @IntRange(min = 1, max = 6) int ranks) {
        Layouts layouts = Layouts.random(random, ranks);
        Sources sources = Sources.of(Stream.concat(layouts.source().stream(), Stream.of(layouts.model()))
                        .toList())
                .preferring(ranks);
        for (Piece all : Piece.allOf(layouts.reader())) {
            Shard box = all.box().rank() < 2 ? all.box() : all.box().split(0, 1, 2);
            ReshardPlan plan = sources.plan(layouts.reader(), List.of(new Piece(box, all.localNames())));
            assertThat(plan.bytesFrom(ranks)).isZero();
            assertThat(IntStream.range(0, ranks).mapToLong(plan::bytesFrom).sum())
                    .isEqualTo(box.byteSize() * all.localNames().size());
        }
    }

    /** Returns shards that Viceroy lays out, or now and then tensors of the caller's. */
    private static LocalShards hold(Viceroy node, Sharding sharding, Random random, List<Tensor> toClose) {
        if (random.nextInt(4) > 0) {
            return LocalShards.allocate(node, sharding);
        }
        Map<String, Tensor> tensors = new HashMap<>();
        sharding.forEach((name, shard) -> tensors.put(name, node.allocate(shard.dtype(), shard.shape())));
        toClose.addAll(tensors.values());
        return LocalShards.of(node, sharding, tensors);
    }

    private static boolean covers(List<Sharding> source, String name, Shard wanted) {
        List<Shard> boxes = source.stream()
                .flatMap(rank -> rank.names().stream()
                        .filter(local -> rank.globalNames(local).contains(name))
                        .map(rank::shard))
                .toList();
        Set<Long> held =
                boxes.stream().flatMapToLong(NaiveTensor::elementsOf).boxed().collect(toSet());
        return !boxes.isEmpty() && NaiveTensor.elementsOf(wanted).allMatch(held::contains);
    }

    private static Map<String, NaiveTensor> fill(Map<String, NaiveTensor> truth, List<LocalShards> source) {
        for (LocalShards rank : source) {
            rank.sharding()
                    .forEach((name, box) -> rank.tensor(name)
                            .copyFrom(truth.get(rank.sharding().tensorOf(name)).bytesOf(box)));
        }
        return truth;
    }
}
