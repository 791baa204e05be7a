package io.viceroy.shard;

import static io.viceroy.shard.Job.NAME;
import static io.viceroy.shard.Job.fails;
import static io.viceroy.testing.Tensors.bytesOf;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.json.JsonMapper;
import io.viceroy.Snapshot;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Casts at the publisher and in readers give what a local cast of the whole model gives. */
class CastsTest {
    private static final Duration PATIENT = Duration.ofSeconds(60);

    /** The matrix needs several buffers. The two norms have the same box only once they are cast. */
    private static final Sharding MODEL = Sharding.of(Map.of(
            "matrix", Shard.whole(DType.F32, 1500, 1001),
            "norm-a", Shard.whole(DType.F16, 11),
            "norm-b", Shard.whole(DType.F32, 11),
            "norm-c", Shard.whole(DType.BF16, 11),
            "norm-d", Shard.whole(DType.F32, 11),
            "scale", Shard.whole(DType.F64),
            "ids", Shard.whole(DType.I64, 9, 4),
            "mask", Shard.whole(DType.BOOL, 7)));

    @AutoClose
    private final Job job = new Job();

    private final Viceroy client = job.client();

    private Map<String, Tensor> weights(long step) {
        Random random = new Random(step);
        Map<String, Tensor> tensors = new HashMap<>();
        MODEL.forEach((name, shard) -> {
            byte[] bytes = new byte[(int) shard.byteSize()];
            random.nextBytes(bytes);
            tensors.put(name, client.wrap(MemorySegment.ofArray(bytes), shard.dtype(), shard.shape()));
        });
        return tensors;
    }

    private void assertHolds(Sharding sharding, Function<String, Tensor> tensors, long step) {
        Map<String, Tensor> weights = weights(step);
        sharding.forEach((name, shard) -> {
            try (Tensor cast = client.allocate(shard.dtype(), shard.globalShape())) {
                cast.casting().copyFrom(weights.get(name));
                assertThat(Arrays.mismatch(bytesOf(tensors.apply(name)), bytesOf(shard.in(cast))))
                        .as("the first wrong byte of " + name)
                        .isNegative();
            }
        });
    }

    private void assertHolds(LocalShards shards, long step) {
        assertHolds(shards.sharding(), shards::tensor, step);
    }

    private List<Job.Rank> ranks(Sharding model) {
        return List.of(job.rank(model.rows(0, 2)), job.rank(model.rows(1, 2)));
    }

    private void publish(long step, List<Job.Rank> ranks) {
        for (int rank = 0; rank < ranks.size(); rank++) {
            try (LocalShards shards = LocalShards.allocate(ranks.get(rank).node(), MODEL.rows(rank, ranks.size()))) {
                shards.restore(weights(step));
                ranks.get(rank).versions().publish(step, shards);
            }
        }
        job.awaitPublishers(ranks.size());
    }

    private static List<String> addresses(List<Job.Rank> ranks) {
        return ranks.stream().map(rank -> Job.address(rank.node())).toList();
    }

    @Test
    void aShardingChangesOnlyItsFloatingPointDtypesAndKeepsCastingWhenDerivedOrSent() throws IOException {
        Sharding half = MODEL.casting(DType.BF16);
        assertThat(Stream.of("matrix", "scale", "ids", "mask")
                        .map(name -> half.shard(name).dtype()))
                .containsExactly(DType.BF16, DType.BF16, DType.I64, DType.BOOL);
        assertThat(MODEL.casting()).isNotEqualTo(MODEL);
        Map<String, List<String>> renamed = Map.of("ids", List.of("positions"));
        assertThat(half.partOf(MODEL).withGlobalNames(renamed).columns(1, 2))
                .isEqualTo(MODEL.withGlobalNames(renamed).columns(1, 2).casting(DType.BF16));
        JsonMapper json = new JsonMapper();
        assertThat(json.readValue(json.writeValueAsBytes(half), Sharding.class)).isEqualTo(half);
        assertThat(ReshardPlan.of(List.of(MODEL), half).bytesFrom(0)).isEqualTo(MODEL.byteSize());
        fails(Kind.MISUSE, () -> MODEL.casting(DType.I8));
    }

    @Test
    void aSetCastsWhatItPublishes() {
        Viceroy owner = job.node();
        owner.versions(NAME).tensorsLike(weights(1)).casting(DType.BF16).open().publish(1, weights(1));
        try (Snapshot snapshot = client.peer(Job.address(owner)).versions(NAME).latest()) {
            assertHolds(MODEL.casting(DType.BF16), snapshot::read, 1);
        }
    }

    @Test
    void ranksCastWhatTheyPublishAndTheirReadersDoNotInheritThat() {
        List<Job.Rank> ranks = ranks(MODEL.casting(DType.BF16));
        publish(1, ranks);
        Sharding model = VersionSync.model(client, NAME, job.address());
        assertThat(model).isEqualTo(MODEL.casting(DType.BF16).withoutCasts());
        LocalShards mine = LocalShards.allocate(client, model.columns(1, 3));
        job.plan(mine).latest(PATIENT);
        assertHolds(mine, 1);
    }

    @ParameterizedTest
    @EnumSource(names = {"BF16", "F64", "F8_E4M3"})
    void aReaderCastsByNameAndByList(DType dtype) {
        List<Job.Rank> ranks = ranks(MODEL);
        LocalShards stacked = LocalShards.allocate(client, MODEL.casting(dtype));
        Sharding columns = MODEL.columns(1, 2).casting(dtype);
        Map<String, Tensor> own = new HashMap<>();
        columns.forEach((name, shard) -> own.put(name, client.allocate(shard.dtype(), shard.shape())));
        own.put("matrix", client.allocate(dtype, 500, 1500).transpose(0, 1));
        long step = 0;
        for (LocalShards mine : List.of(stacked, LocalShards.of(client, columns, own))) {
            publish(++step, ranks);
            job.plan(mine).at(step, PATIENT);
            assertHolds(mine, step);
            publish(++step, ranks);
            VersionSync.plan(NAME, addresses(ranks), mine).at(step, PATIENT);
            assertHolds(mine, step);
        }
    }

    @Test
    void aReaderCastsWhatItRestoresOrPullsWithoutVersions() {
        Viceroy owner = job.node();
        LocalShards source = LocalShards.allocate(owner, MODEL.casting());
        source.restore(weights(1));
        source.publish(NAME);
        RemoteShards remote = RemoteShards.lookup(client, NAME, List.of(Job.address(owner)));
        assertThat(remote.shardings()).containsExactly(MODEL);
        LocalShards mine = LocalShards.allocate(client, MODEL.columns(0, 2).casting(DType.F16));
        remote.plan(mine).run();
        assertHolds(mine, 1);
        mine.restore(weights(2));
        assertHolds(mine, 2);
    }

    @Test
    void aReaderThatCastsTakesAVersionFromARelayAndOffersItToNobody() {
        List<Job.Rank> ranks = ranks(MODEL);
        publish(1, ranks);
        // It would cast, but has no need to.
        LocalShards relay = LocalShards.allocate(job.node(), MODEL.casting()).relay();
        job.plan(relay).latest(PATIENT);
        job.awaitRelays(1);
        ranks.forEach(rank -> rank.node().close());
        job.awaitPublishers(0);

        Viceroy listening = job.node();
        try (Follower follower = Follower.of(listening, NAME, job.address())
                        .sharding(model -> model.casting(DType.BF16))
                        .start();
                LocalVersion version = follower.latest(PATIENT)) {
            assertHolds(MODEL.casting(DType.BF16), version::tensor, 1);
            assertThat(version.bytesReceived()).isEqualTo(MODEL.byteSize());
            LocalShards third = LocalShards.allocate(
                            job.node(), MODEL.columns(0, 2).casting(DType.F16))
                    .relay();
            job.plan(third).latest(PATIENT);
            assertHolds(third, 1);
            assertThat(listening.peer(Job.address(listening)).sets()).isEmpty();
            assertThat(third.node().peer(Job.address(third.node())).sets()).isEmpty();
            assertThat(client.peer(job.address()).sets().getFirst().relays()).hasSize(1);
        }
    }

    @Test
    void aReaderThatCastsStaysBelowTheFillMarkOfARelay() {
        List<Job.Rank> ranks = ranks(MODEL);
        publish(1, ranks);
        LocalShards relay = LocalShards.allocate(job.node(), MODEL).relay();
        job.plan(relay).latest(PATIENT);
        job.awaitRelays(1);
        ranks.forEach(rank -> rank.node().close());
        job.awaitPublishers(0);
        Whereabouts.Relayed relayed =
                new Surveyor(client, NAME, job.address()).now().relayed().getFirst();
        int half = Fill.FULL / 2;
        relay.offer().raiseMark(relayed.relays().getFirst(), half);
        List<Piece> missing =
                Blocks.piecesOf(new Blocks(MODEL, relayed.version().blockBytes()).between(half, Fill.FULL));
        long missingBytes = fill(relay, missing, weights(2));

        LocalShards mine = LocalShards.allocate(client, MODEL.casting(DType.BF16));
        CompletableFuture<?> sync =
                CompletableFuture.runAsync(() -> job.plan(mine).latest(PATIENT), Thread::startVirtualThread);
        Job.await(() -> relay.node().stats().get("bytes_served") >= MODEL.byteSize() - missingBytes);
        fill(relay, missing, weights(1));
        relay.offer().raiseMark(relayed.relays().getFirst(), Fill.FULL);

        sync.join();
        assertHolds(mine, 1);
    }

    /** Returns the size of the pieces. */
    private static long fill(LocalShards whole, List<Piece> pieces, Map<String, Tensor> weights) {
        long bytes = 0;
        for (Piece piece : pieces) {
            for (String name : piece.localNames()) {
                piece.box().in(whole.tensor(name)).copyFrom(piece.box().in(weights.get(name)));
                bytes += piece.box().byteSize();
            }
        }
        return bytes;
    }

    @Test
    void rowsAreCastFromAnySharding() {
        publish(1, ranks(MODEL));
        long[] ids = new Random(1).longs(700, 0, 1500).toArray();
        Tensor matrix = weights(1).get("matrix");
        try (RemoteRows rows = RemoteRows.of(client, NAME, job.address())) {
            for (long[] some : List.of(ids, new long[] {3, 3, 0}, new long[0])) {
                Tensor out = client.allocate(DType.BF16, some.length, 1001);
                Tensor expected = client.allocate(DType.BF16, some.length, 1001);
                for (int row = 0; row < some.length; row++) {
                    expected.casting().select(0, row).copyFrom(matrix.select(0, some[row]));
                }
                rows.gather("matrix", some, out.casting(), PATIENT);
                assertThat(bytesOf(out)).isEqualTo(bytesOf(expected));
                assertAdvises(() -> rows.gather("matrix", some, out, PATIENT));
            }
            Tensor untyped = client.allocate(DType.U8, matrix.select(0, 0).byteSize());
            assertThatThrownBy(() -> rows.gather("matrix", new long[1], untyped.casting(), PATIENT))
                    .hasMessageContaining("floating-point");
        }
    }

    @Test
    void nothingIsCastUnasked() {
        List<Job.Rank> ranks = ranks(MODEL);
        publish(1, ranks);
        Sharding half = MODEL.casting(DType.BF16).withoutCasts();
        LocalShards mine = LocalShards.allocate(client, half);
        assertAdvises(() -> job.plan(mine));
        assertAdvises(() -> VersionSync.plan(NAME, addresses(ranks), mine));
        assertAdvises(() -> mine.restore(weights(1)));
        assertAdvises(() ->
                ShardedVersions.open(job.node(), NAME, half).publish(1, LocalShards.allocate(client, MODEL.casting())));
    }

    @Test
    void whatCannotBeCastIsRefused() {
        publish(1, ranks(MODEL));
        Sharding floatIds =
                Sharding.of(Map.of("ids", Shard.whole(DType.F64, 9, 4))).casting();
        fails(Kind.MISUSE, () -> job.plan(LocalShards.allocate(client, floatIds)));
        Viceroy owner = job.node();
        Tensor one = owner.allocate(DType.F32, 1);
        fails(
                Kind.MISUSE,
                () -> owner.versions("a")
                        .lending(Map.of("w", one))
                        .casting(DType.BF16)
                        .open());
        fails(Kind.MISUSE, () -> ShardedVersions.open(owner, "b", MODEL, set -> set.casting(DType.BF16)));
        Versions integers =
                owner.versions("c").tensor("w", DType.I32, 1).casting().open();
        fails(Kind.MISUSE, () -> integers.publish(1, Map.of("w", one)));
    }

    private static void assertAdvises(Executable call) {
        assertThat(fails(Kind.MISUSE, call)).hasMessageContaining("casting()");
    }
}
