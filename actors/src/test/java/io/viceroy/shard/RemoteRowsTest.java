package io.viceroy.shard;

import static io.viceroy.shard.Job.MODEL;
import static io.viceroy.shard.Job.NAME;
import static io.viceroy.shard.Job.fails;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class RemoteRowsTest {
    private static final Duration LONG = Duration.ofSeconds(60);
    private static final Duration SHORT = Duration.ofMillis(200);
    private static final int WIDTH = 512;
    private static final long[] SPREAD = {511, 0, 256, 0, 255};

    @AutoClose
    private final Job job = new Job();

    private final Viceroy client = job.client();

    @AutoClose
    private final RemoteRows rows = RemoteRows.of(client, NAME, job.address());

    @Test
    void randomLayoutsGiveTheRowsOfANaiveTensor() {
        List<Viceroy> nodes = Stream.generate(() -> Viceroy.builder()
                        .transport("tcp")
                        .listen("127.0.0.1:0")
                        .set("directory", job.address())
                        .start())
                .limit(5)
                .toList();
        try {
            for (int seed = 0; seed < 40; seed++) {
                checkRandomLayout(seed, nodes);
            }
        } finally {
            nodes.forEach(Viceroy::close);
        }
    }

    private void checkRandomLayout(int seed, List<Viceroy> nodes) {
        Random random = new Random(seed);
        Layouts layouts = Layouts.random(random, random.nextInt(1, nodes.size() + 1));
        Map<String, NaiveTensor> contents = layouts.contents(random);
        String name = "seed" + seed;
        for (int rank = 0; rank < layouts.source().size(); rank++) {
            Sharding sharding = layouts.source().get(rank).partOf(layouts.model());
            LocalShards shards = LocalShards.allocate(nodes.get(rank), sharding);
            sharding.forEach((local, shard) -> shards.tensor(local)
                    .bytes()
                    .copyFrom(contents.get(sharding.tensorOf(local)).bytesOf(shard)));
            if (random.nextBoolean()) {
                ShardedVersions.lending(name, shards).lend(7);
            } else {
                ShardedVersions.open(nodes.get(rank), name, sharding).publish(7, shards);
            }
        }
        try (RemoteRows set = RemoteRows.of(client, name, job.address())) {
            layouts.model().forEach((tensor, whole) -> {
                if (whole.partableDimensions() == 0) {
                    fails(Kind.MISUSE, () -> set.gather(tensor, new long[0], client.allocate(0), LONG));
                    return;
                }
                long[] ids = whole.size(0) == 0
                        ? new long[0]
                        : random.longs(random.nextInt(20), 0, whole.size(0)).toArray();
                ByteArrayOutputStream expected = new ByteArrayOutputStream();
                Arrays.stream(ids)
                        .forEach(id -> expected.writeBytes(contents.get(tensor).bytesOf(whole.slice(0, id, id + 1))));
                long[] shape = whole.shape();
                shape[0] = ids.length;
                byte[] found = new byte[expected.size()];
                try (Tensor buffer = client.wrap(MemorySegment.ofArray(found))) {
                    Tensor destination = random.nextBoolean() ? buffer : buffer.reshape(whole.dtype(), shape);
                    assertThat(set.gather(tensor, ids, destination, LONG)).isEqualTo(7);
                }
                assertThat(found).as("seed %d, %s", seed, tensor).isEqualTo(expected.toByteArray());
            });
        }
    }

    @Test
    void aWholeSetIsServedFromItsOwnersAddress() {
        Viceroy owner = job.node();
        Tensor matrix = owner.allocate(DType.I64, 512, WIDTH);
        Job.fill(Sharding.of(Map.of("matrix", MODEL.shard("matrix"))), _ -> matrix, 3);
        owner.versions(NAME).lending(Map.of("matrix", matrix)).open().lend(3);
        try (RemoteRows whole = RemoteRows.of(client, NAME, Job.address(owner))) {
            assertThat(gather(whole, LONG, SPREAD)).isEqualTo(new Result(3, 3));
        }
    }

    @Test
    void misuseMovesNoByte() {
        List<Job.Rank> ranks = job.ranksByRows(2);
        Job.commit(1, ranks);
        awaitVersion(1, SPREAD);
        Tensor two = client.allocate(DType.I64, 2, WIDTH);
        assertThat(fails(Kind.MISUSE, () -> rows.gather("matrix", new long[] {0, 512}, two, LONG)))
                .hasMessageContaining("the id 512, at position 1");
        fails(Kind.MISUSE, () -> rows.gather("matrix", new long[] {0, -1}, two, LONG));
        fails(Kind.MISUSE, () -> rows.gather("matrix", new long[] {0}, two, LONG));
        fails(Kind.MISUSE, () -> rows.gather("matrix", new long[] {0, 1}, two.reshape(DType.F64, 2, WIDTH), LONG));
        fails(Kind.MISUSE, () -> rows.gather("step", new long[] {0, 1}, two, LONG));
        fails(
                Kind.MISUSE,
                () -> rows.gather("matrix", new long[] {0, 511}, job.client().allocate(two.byteSize()), LONG));
        fails(Kind.NOT_FOUND, () -> rows.gather("other", new long[] {0, 1}, two, LONG));
        assertThat(two.getLong(0, 0)).isZero();
        rows.close();
        fails(Kind.CLOSED, () -> gather(0));
    }

    @Test
    void aDeadRankFailsOnlyTheRowsThatNoReplicaHas() {
        List<Job.Rank> ranks = job.ranksByRows(2);
        Job.Rank replica = job.rank(MODEL.rows(0, 2));
        Job.commit(1, List.of(ranks.get(0), ranks.get(1), replica));
        awaitVersion(1, SPREAD);
        ranks.get(0).node().close();
        for (int call = 0; call < 20; call++) {
            assertThat(gather(SPREAD)).isEqualTo(1);
        }
        ranks.get(1).node().close();
        assertThat(fails(Kind.TIMEOUT, () -> gather(rows, SHORT, SPREAD)))
                .hasMessageContaining("no rank that is up holds [256:512");
        replica.commit(2, 2);
        awaitVersion(2, 0, 255);
        Job.commit(3, List.of(job.rank(MODEL.rows(1, 2)), replica));
        awaitVersion(3, SPREAD);
    }

    @Test
    void partsFromBeforeAndAfterARestartAreNotMixed() {
        List<Job.Rank> ranks = job.ranksByRows(2);
        Job.commit(5, ranks);
        awaitVersion(5, SPREAD);
        ranks.get(1).node().close();
        Job.Rank restarted = job.rank(MODEL.rows(1, 2));
        restarted.commit(5, 55);
        Job.await(() -> fails(Kind.TIMEOUT, () -> gather(rows, SHORT, SPREAD))
                .getMessage()
                .contains("a restart has split"));
        assertThat(gather(0)).isEqualTo(5);

        Job.Rank restored = job.rank(MODEL.rows(1, 2));
        try (ShardedDraft draft = restored.versions().begin(5)) {
            Job.fill(MODEL.rows(1, 2), draft::tensor, 5);
            draft.commitRestored();
        }
        for (int call = 0; call < 20; call++) {
            assertThat(gather(SPREAD)).isEqualTo(5);
        }
    }

    @Test
    void onlyARestartOfTheWholeJobGoesBack() {
        Job.Rank ahead = job.rank(MODEL);
        Job.Rank behind = job.rank(MODEL);
        job.awaitPublishers(2);
        behind.commit(5, 5);
        awaitVersion(5, SPREAD);
        ahead.commit(6, 6);
        awaitVersion(6, SPREAD);
        ahead.node().close();
        fails(Kind.TIMEOUT, () -> gather(rows, SHORT, SPREAD));
        behind.node().close();
        Job.commit(2, job.ranksByRows(2));
        assertThat(gather(SPREAD)).isEqualTo(2);
    }

    @Test
    void aJobWhoseRanksRestartOneByOneGoesBackToo() {
        List<Job.Rank> ranks = job.ranksByRows(2);
        Job.commit(5, ranks);
        awaitVersion(5, SPREAD);
        ranks.get(1).node().close();
        Job.Rank early = job.rank(MODEL.rows(1, 2));
        early.commit(2, 2);
        Job.await(() -> fails(Kind.TIMEOUT, () -> gather(rows, SHORT, SPREAD))
                .getMessage()
                .contains("a restart has split"));
        ranks.get(0).commit(6, 6);
        awaitVersion(6, 0);
        ranks.get(0).node().close();

        Job.commit(3, List.of(job.rank(MODEL.rows(0, 2)), early));

        assertThat(gather(SPREAD)).isEqualTo(3);
    }

    @Test
    void aRestartedReplicaServesOnceTheSurvivorHasGone() {
        Job.Rank survivor = job.rank(MODEL);
        Job.Rank first = job.rank(MODEL);
        Job.commit(5, List.of(survivor, first));
        awaitVersion(5, SPREAD);
        first.node().close();
        job.awaitPublishers(1);
        Job.Rank restarted = job.rank(MODEL);
        restarted.commit(5, 55);
        // A probe reads the stamp of each rank that is being paired, after its manifest.
        long manifestBytes = Manifests.encode(MODEL).length;
        Job.await(() -> restarted.node().stats().get("bytes_served") > manifestBytes);
        assertThat(gather(SPREAD)).isEqualTo(5);

        survivor.node().close();

        assertThat(gather(rows, LONG, SPREAD)).isEqualTo(new Result(5, 55));
    }

    @Test
    void callsGoOnWhileTheDirectoryIsAway() {
        List<Job.Rank> ranks = job.ranksByRows(2);
        Job.commit(1, ranks);
        awaitVersion(1, SPREAD);
        job.stopDirectory();
        Job.commit(2, ranks);
        Job.commit(3, ranks);
        assertThat(gather(SPREAD)).isGreaterThan(1);
        job.restartDirectory();
        Job.commit(4, ranks);
        awaitVersion(4, SPREAD);
    }

    @Test
    void aLenderWaitsForNoIdleReader() {
        Viceroy owner = job.node();
        LocalShards shards = LocalShards.allocate(owner, MODEL);
        Job.fill(MODEL, shards::tensor, 1);
        ShardedVersions lent = ShardedVersions.lending(NAME, shards);
        lent.lend(1);
        try (RemoteRows direct = RemoteRows.of(client, NAME, Job.address(owner))) {
            assertThat(gather(direct, LONG, SPREAD).number).isEqualTo(1);
            Deadline.in(Duration.ofSeconds(4)).run(lent::reclaim);
            assertThat(owner.stats().get("readers_overtaken")).isZero();
            Job.fill(MODEL, shards::tensor, 2);
            // The directory announces no reclaim, so each of the router's rounds lists the version again.
            assertThat(fails(Kind.TIMEOUT, () -> gather(direct, Duration.ofSeconds(1), SPREAD)))
                    .hasMessageContaining("have reclaimed their tensors");
            lent.lend(2);
            assertThat(gather(direct, LONG, SPREAD)).isEqualTo(new Result(2, 2));
        }
    }

    @Test
    void manyThreadsGetWholeVersionsFromRanksThatNeverPause() throws Exception {
        List<Job.Rank> ranks = IntStream.range(0, 4)
                .mapToObj(rank -> job.rank(MODEL.rows(rank / 2, 2).columns(rank % 2, 2)))
                .toList();
        AtomicLong returned = new AtomicLong();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            List<Future<?>> callers = IntStream.range(0, 1000)
                    .<Future<?>>mapToObj(seed -> threads.submit(() -> {
                        Random random = new Random(seed);
                        for (int call = 0; call < 3; call++) {
                            long least = returned.get();
                            long number = gather(random.longs(seed % 100 == 0 ? 300 : 2, 0, 512)
                                    .toArray());
                            assertThat(number).isGreaterThanOrEqualTo(least);
                            returned.accumulateAndGet(number, Math::max);
                        }
                    }))
                    .toList();
            for (long number = 1; !callers.stream().allMatch(Future::isDone); number++) {
                Job.commit(number, ranks);
            }
            for (Future<?> caller : callers) {
                caller.get();
            }
        }
    }

    private record Result(long number, long contents) {}

    private void awaitVersion(long number, long... ids) {
        Job.await(() -> gather(ids) == number);
    }

    private long gather(long... ids) {
        Result result = gather(rows, LONG, ids);
        assertThat(result.contents).isEqualTo(result.number);
        return result.number;
    }

    /** Checks that all elements are in their places, and have the same contents. */
    private Result gather(RemoteRows from, Duration deadline, long... ids) {
        long[] found = new long[ids.length * WIDTH];
        try (Tensor destination = client.wrap(MemorySegment.ofArray(found), DType.I64, ids.length, WIDTH)) {
            long number = from.gather("matrix", ids, destination, deadline);
            long contents = found[0] >> 40;
            long[] expected = new long[found.length];
            Arrays.setAll(expected, at -> (contents << 40) + ((long) 'm' << 32) + ids[at / WIDTH] * WIDTH + at % WIDTH);
            assertThat(Arrays.mismatch(found, expected)).isNegative();
            return new Result(number, contents);
        }
    }
}
