package io.viceroy.shard;

import static io.viceroy.shard.Job.NAME;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Draft;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.shard.Job.Rank;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Syncs and followers that read only what has changed. Every node uses tcp unless it says otherwise. */
class DeltasTest {
    private static final Duration LONG = Duration.ofSeconds(60);
    private static final int SPARSE = 60;
    private static final Sharding MODEL = Sharding.of(Map.of(
            "up", Shard.whole(DType.BF16, 768, 1020),
            "down", Shard.whole(DType.BF16, 768, 1020),
            "norm", Shard.whole(DType.F32, 1020),
            "step", Shard.whole(DType.I64)));

    private static final Sharding TINY_SHARE = Sharding.of(Map.of("small", Shard.whole(DType.BF16, 32, 1024)));
    private static final Sharding LOPSIDED =
            Sharding.of(Map.of("small", TINY_SHARE.shard("small"), "large", Shard.whole(DType.BF16, 300 * 32, 1024)));

    @AutoClose
    private final Job job = new Job();

    private final Weights weights = new Weights(job.client(), MODEL, 1);
    private List<Rank> ranks = List.of();
    private long number;

    /** A destination and its sync. */
    private final class Reader {
        final LocalShards shards;
        final VersionSync sync;

        Reader(LocalShards shards, boolean isListed) {
            this.shards = shards;
            this.sync = plan(shards, isListed);
            sync();
        }

        /** Checks the newest version's bytes, and returns which share of them had to be read. */
        double sync() {
            long before = count(shards.node(), "bytes_read");
            sync.at(number, LONG);
            weights.assertHeldBy(shards);
            return (count(shards.node(), "bytes_read") - before)
                    / (double) shards.sharding().byteSize();
        }
    }

    private VersionSync plan(LocalShards shards, boolean isListed) {
        return isListed
                ? VersionSync.plan(
                        NAME,
                        ranks.stream().map(rank -> Job.address(rank.node())).toList(),
                        shards)
                : job.plan(shards);
    }

    private void launch(int rankCount) {
        ranks = IntStream.range(0, rankCount)
                .mapToObj(rank -> job.rank(MODEL.rows(rank, rankCount)))
                .toList();
        weights.publish(number, ranks);
    }

    private void step(int elementsPerChange) {
        weights.step(elementsPerChange);
        weights.publish(++number, ranks);
    }

    private Reader reader(Sharding sharding, boolean isListed) {
        Reader reader = new Reader(LocalShards.allocate(job.client(), sharding), isListed);
        awaitLogs();
        return reader;
    }

    private void awaitLogs() {
        Job.await(() -> ranks.stream().allMatch(rank -> count(rank.node(), "delta_bytes") > 0));
    }

    /** A step that nobody reads may still be running when the next takes its base. */
    private void stepFor(Reader witness) {
        step(SPARSE);
        assertThat(witness.sync()).isLessThan(0.05);
    }

    private static long count(Viceroy node, String counter) {
        return node.stats().get(counter);
    }

    private long ofRanks(String counter) {
        return ranks.stream().mapToLong(rank -> count(rank.node(), counter)).sum();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void oneDeltaServesReadersOfEverySharding(boolean isListed) {
        launch(2);
        List<Reader> readers = Stream.of(
                        MODEL, MODEL.columns(1, 3), MODEL.columns(0, 2).rows(1, 3))
                .map(sharding -> reader(sharding, isListed))
                .toList();
        for (int step = 1; step <= 12; step++) {
            step(SPARSE);
            readers.forEach(reader -> assertThat(reader.sync()).isLessThan(0.07));
        }
        assertThat(ofRanks("deltas_made")).isEqualTo(2 * 12);
        for (Reader reader : readers) {
            long all = 12 * reader.shards.sharding().byteSize();
            assertThat(count(reader.shards.node(), "bytes_saved")).isBetween((long) (0.93 * all), all);
            assertThat(count(reader.shards.node(), "delta_mismatches")).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aReaderCatchesUpByAFewDeltasAndReadsInFullAfterMany(boolean isListed) {
        launch(2);
        Reader eager = reader(MODEL, isListed);
        Reader lazy = reader(MODEL, isListed);
        IntStream.range(0, 3).forEach(_ -> stepFor(eager));
        assertThat(lazy.sync()).isBetween(0.03, 0.12);
        IntStream.range(0, 9).forEach(_ -> stepFor(eager));
        assertThat(lazy.sync()).isBetween(1.0, 1.01);
        stepFor(lazy);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void onlyTheChangedChunkOfADestinationIsReadInFull(boolean isListed) {
        launch(1);
        Reader reader = reader(MODEL, isListed);
        reader.shards.tensor("up").setDouble(1234.5, 700, 7);
        step(SPARSE);
        assertThat(reader.sync()).isLessThan(0.08);
        assertThat(count(reader.shards.node(), "delta_mismatches")).isEqualTo(1);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aReaderWithAnotherRunsVersionReadsInFull(boolean isListed) {
        launch(1);
        Reader reader = reader(MODEL, isListed);
        Viceroy trainer = ranks.getFirst().node();
        ranks.getFirst().versions().close();
        ranks = List.of(new Rank(trainer, ShardedVersions.open(trainer, NAME, MODEL)));
        weights.replace("up");
        weights.replace("down");
        weights.publish(number, ranks);
        stepFor(reader(MODEL, isListed));
        assertThat(reader.sync()).isGreaterThan(0.99);
        assertThat(count(reader.shards.node(), "delta_mismatches")).isPositive();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void whatHasChangedDenselyIsReadInFull(boolean isListed) {
        launch(2);
        Reader reader = reader(MODEL, isListed);
        step(1);
        assertThat(reader.sync()).isBetween(0.99, 1.01);
        weights.replace("up");
        step(SPARSE);
        assertThat(reader.sync()).isBetween(0.49, 0.55);
        weights.publish(++number, ranks);
        assertThat(reader.sync()).isLessThan(0.01);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void replicasDoNotEachSendTheirIndex(boolean isListed) {
        Sharding model = Sharding.of(Map.of("w", Shard.whole(DType.BF16, 2048, 1024)));
        Weights same = new Weights(job.client(), model, 1);
        ranks = Stream.generate(() -> job.rank(model)).limit(4).toList();
        same.publish(0, ranks);
        job.awaitPublishers(ranks.size());
        LocalShards shards = LocalShards.allocate(job.client(), model);
        VersionSync sync = plan(shards, isListed);
        sync.at(0, LONG);
        Job.await(() -> ranks.stream()
                        .filter(rank -> count(rank.node(), "delta_bytes") > 0)
                        .count()
                >= (isListed ? 1 : ranks.size()));
        List<Long> before =
                ranks.stream().map(rank -> count(rank.node(), "bytes_served")).toList();
        same.step(SPARSE);
        same.publish(1, ranks);

        sync.at(1, LONG);

        same.assertHeldBy(shards);
        long stampBytes = 64;
        assertThat(IntStream.range(0, ranks.size())
                        .mapToLong(rank -> count(ranks.get(rank).node(), "bytes_served") - before.get(rank))
                        .filter(bytes -> bytes > stampBytes))
                .singleElement()
                .satisfies(bytes -> assertThat(bytes).isLessThan(model.byteSize() / 20));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aReaderOfATinyShareDoesNotHaveAllOfTheModelCompared(boolean isListed) {
        Weights lopsided = new Weights(job.client(), LOPSIDED, 1);
        ranks = List.of(job.rank(LOPSIDED));
        LocalShards shards = LocalShards.allocate(job.client(), TINY_SHARE);
        VersionSync sync = plan(shards, isListed);
        for (int step = 0; step < 3; step++) {
            lopsided.publish(step, ranks);
            sync.at(step, LONG);
        }
        lopsided.assertHeldBy(shards);
        assertThat(ofRanks("deltas_made")).isZero();
    }

    @Test
    void aReaderOfATinyShareDoesNotReadARelaysIndex() {
        Weights lopsided = new Weights(job.client(), LOPSIDED, 1);
        ranks = List.of(job.rank(LOPSIDED));
        LocalShards relay = LocalShards.allocate(job.node(), LOPSIDED).relay();
        LocalShards shards = LocalShards.allocate(job.client(), TINY_SHARE);
        lopsided.publish(0, ranks);
        List<VersionSync> syncs = List.of(job.plan(relay), job.plan(shards));
        syncs.forEach(sync -> sync.at(0, LONG));
        awaitLogs();
        lopsided.publish(1, ranks);
        syncs.getFirst().at(1, LONG);
        ranks.getFirst().node().close();
        job.awaitPublishers(0);

        syncs.getLast().at(1, LONG);

        lopsided.assertHeldBy(shards);
        assertThat(count(relay.node(), "delta_bytes")).isPositive();
        assertThat(count(shards.node(), "bytes_saved")).isZero();
    }

    @Test
    void deltasAreMadeAndKeptOnlyWhileSomeReaderGains() {
        Viceroy trainer = job.start(Viceroy.builder().listen("127.0.0.1:0").set("directory", job.address()), "auto");
        ranks = List.of(new Rank(trainer, ShardedVersions.open(trainer, NAME, MODEL)));
        weights.publish(number, ranks);
        Reader onShm = new Reader(LocalShards.allocate(job.start(Viceroy.builder(), "shm"), MODEL), false);
        Reader unwilling = new Reader(
                LocalShards.allocate(job.start(Viceroy.builder().set("deltas", "off"), "tcp"), MODEL), false);
        step(SPARSE);
        assertThat(onShm.sync()).isGreaterThanOrEqualTo(1);
        assertThat(unwilling.sync()).isGreaterThanOrEqualTo(1);
        assertThat(trainer.stats()).containsEntry("deltas_made", 0L).containsEntry("delta_bytes", 0L);

        long allocated = count(trainer, "allocated_bytes");
        Reader willing = new Reader(
                LocalShards.allocate(job.start(Viceroy.builder().set("deltas", "always"), "shm"), MODEL), false);
        awaitLogs();
        stepFor(willing);
        assertThat(onShm.sync()).isGreaterThanOrEqualTo(1);
        assertThat(count(trainer, "delta_bytes")).isLessThan(MODEL.byteSize() / 7);
        assertThat(count(trainer, "allocated_bytes") - allocated).isGreaterThanOrEqualTo(count(trainer, "delta_bytes"));

        IntStream.range(0, 12).forEach(_ -> step(SPARSE));
        assertThat(trainer.stats()).containsEntry("deltas_made", 9L).containsEntry("delta_bytes", 0L);
        Job.await(() -> count(trainer, "allocated_bytes") == allocated);
        assertThat(willing.sync()).isGreaterThanOrEqualTo(1);
    }

    @Test
    void relaysPassDeltasOnToReadersOfAnyShardingAndAnyLag() {
        launch(2);
        Follower relay = Follower.of(job.node(), NAME, job.address()).start();
        relay.latest(LONG).close();
        job.awaitRelays(1);
        Reader second = new Reader(LocalShards.allocate(job.node(), MODEL).relay(), false);
        Reader columns = reader(MODEL.columns(1, 4), false);
        Reader lazy = reader(MODEL, false);
        long served = 0;
        for (int step = 1; step <= 3; step++) {
            try (LocalVersion old = relay.latest(LONG)) {
                step(SPARSE);
                try (LocalVersion version = relay.after(old, LONG)) {
                    weights.assertHeldBy(MODEL, version::tensor);
                    assertThat(version.bytesReceived()).isBetween(1L, MODEL.byteSize() / 20);
                }
            }
            served = ofRanks("bytes_served");
            assertThat(second.sync()).isLessThan(0.05);
            assertThat(columns.sync()).isLessThan(0.07);
            assertThat(ofRanks("bytes_served")).isEqualTo(served);
        }
        second.shards.close();
        assertThat(second.shards.node().stats())
                .containsEntry("delta_bytes", 0L)
                .containsEntry("allocated_bytes", 0L);
        ranks.forEach(rank -> rank.node().close());
        job.awaitPublishers(0);
        assertThat(lazy.sync()).isLessThan(0.12);
        relay.close();
    }

    @Test
    void aWholeSetATiedWeightAndATransposedDestinationTakeDeltas() {
        Viceroy trainer = job.reportingNode();
        Versions.Builder declared = trainer.versions(NAME);
        MODEL.forEach((name, shard) -> declared.tensor(name, shard.dtype(), shard.shape()));
        Versions whole = declared.open();
        Runnable publish = () -> {
            try (Draft draft = whole.begin(++number)) {
                weights.forEachBox(MODEL, (name, box) -> draft.tensor(name).copyFrom(box));
                draft.commit();
            }
        };
        publish.run();
        Viceroy client = job.client();
        Sharding head =
                Sharding.of(Map.of("head", MODEL.shard("up"))).withGlobalNames(Map.of("head", List.of("up", "down")));
        Tensor transposed = client.allocate(DType.BF16, 1020, 768).transpose(0, 1);
        Reader reader = new Reader(LocalShards.of(client, head, Map.of("head", transposed)), false);
        Job.await(() -> count(trainer, "delta_bytes") > 0);
        weights.step(SPARSE);
        publish.run();
        assertThat(reader.sync()).isLessThan(0.05);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aReaderThatWidensTakesDeltasAndOneThatNarrowsDoesNot(boolean isListed) {
        weights.makeFinite();
        launch(2);
        Map<DType, LocalShards> readers = new EnumMap<>(DType.class);
        List<VersionSync> syncs = new ArrayList<>();
        for (DType dtype : List.of(DType.F32, DType.F16, DType.F8_E5M2)) {
            readers.put(
                    dtype,
                    LocalShards.allocate(job.client(), MODEL.columns(1, 2).casting(dtype)));
            syncs.add(plan(readers.get(dtype), isListed));
        }
        syncs.forEach(sync -> sync.at(number, LONG));
        awaitLogs();
        weights.step(SPARSE);
        weights.makeFinite();
        weights.publish(++number, ranks);
        syncs.forEach(sync -> sync.at(number, LONG));
        readers.values().forEach(weights::assertHeldBy);
        assertThat(count(readers.get(DType.F32).node(), "bytes_saved")).isGreaterThan((long) (0.45 * MODEL.byteSize()));
        assertThat(readers.get(DType.F16).node().stats())
                .containsEntry("bytes_saved", 0L)
                .containsEntry("delta_mismatches", 0L);
    }

    @Test
    void aPublishersTiedWeightHasDeltasUnderEachName() {
        Sharding tied =
                Sharding.of(Map.of("up", MODEL.shard("up"))).withGlobalNames(Map.of("up", List.of("up", "head")));
        ranks = List.of(job.rank(tied));
        weights.publish(number, ranks);
        Sharding head = Sharding.of(Map.of("head", MODEL.shard("up")));
        LocalShards shards = LocalShards.allocate(job.client(), head);
        VersionSync sync = job.plan(shards);
        sync.at(number, LONG);
        awaitLogs();
        step(SPARSE);
        sync.at(number, LONG);
        weights.assertHeldBy(tied, _ -> shards.tensor("head"));
        assertThat(count(shards.node(), "bytes_saved")).isGreaterThan((long) (0.95 * head.byteSize()));
    }

    @Test
    void aPublisherThatNeverWaitsGivesWholeVersions() throws Exception {
        Sharding model = Sharding.of(Map.of("counts", Shard.whole(DType.I32, 1 << 18)));
        Viceroy trainer = job.reportingNode();
        ShardedVersions versions = ShardedVersions.open(trainer, NAME, model, 2, Duration.ZERO);
        AtomicBoolean isOver = new AtomicBoolean();
        Future<?> publishing = CompletableFuture.runAsync(
                () -> {
                    Random random = new Random(2);
                    for (int step = 0; !isOver.get(); step++) {
                        try (ShardedDraft draft = versions.begin(step)) {
                            draft.tensor("counts").copyFrom(countsOf(step));
                            draft.commit();
                        }
                        LockSupport.parkNanos(
                                random.nextInt(3) == 0 ? random.nextInt(200_000_000) : random.nextInt(4_000_000));
                    }
                },
                Thread::startVirtualThread);
        try {
            List<LocalShards> readers =
                    List.of(LocalShards.allocate(job.node(), model).relay(), LocalShards.allocate(job.client(), model));
            AllRanks.ask(readers, shards -> {
                VersionSync sync = job.plan(shards);
                int[] found = new int[1 << 18];
                long step = -1;
                for (int syncs = 0; syncs < 10 || count(shards.node(), "bytes_saved") == 0; syncs++) {
                    step = sync.after(step, LONG);
                    shards.tensor("counts").copyTo(found);
                    assertThat(Arrays.mismatch(found, countsOf((int) step))).isNegative();
                }
                return step;
            });
        } finally {
            isOver.set(true);
            publishing.get();
        }
    }

    private static int[] countsOf(int step) {
        int[] counts = new int[1 << 18];
        for (int index = 0; index < counts.length; index += 101) {
            counts[index] = step;
        }
        return counts;
    }
}
