package io.viceroy.shard;

import static io.viceroy.testing.Tensors.assertMisuse;
import static io.viceroy.wire.DType.BF16;
import static io.viceroy.wire.DType.F32;
import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ReshardPlanTest {
    private static final Shard MATRIX = Shard.whole(F32, 8, 6);
    private static final Sharding MODEL = one(MATRIX);

    @Test
    void aGapNamesTheTensorAndTheBox() {
        List<Sharding> source = List.of(MODEL.rows(0, 4), MODEL.rows(1, 4), MODEL.rows(3, 4));
        assertMisuse(
                () -> ReshardPlan.of(source, MODEL.columns(1, 2)),
                "the source has a gap: no rank holds [4:6, 3:6] of F32[8, 6], of 'w'");
        assertThat(loads(ReshardPlan.of(source, MODEL.rows(0, 2)), 3))
                .as("a gap that the reader does not need")
                .containsExactly(48L, 48L, 0L);
    }

    @Test
    void anUnknownTensorIsNamed() {
        assertMisuse(
                () -> ReshardPlan.of(List.of(MODEL), Sharding.of(Map.of("v", MATRIX))),
                "no rank of the source holds any of 'v'");
    }

    @Test
    void aClashNamesBothSides() {
        assertMisuse(
                () -> ReshardPlan.of(List.of(MODEL), one(Shard.whole(BF16, 8, 6))),
                "'w' is F32[8, 6] to rank 0 of the source, but BF16[8, 6] to the reader");
        assertMisuse(
                () -> ReshardPlan.of(List.of(MODEL, one(Shard.whole(F32, 48))), MODEL),
                "'w' is F32[8, 6] to rank 0 of the source, but F32[48] to rank 1");
    }

    @Test
    void aClashIsNoGapEvenBesideOne() {
        Sharding reader = Sharding.of(Map.of("v", MATRIX, "w", Shard.whole(BF16, 8, 6)));
        assertMisuse(() -> Sources.of(List.of(MODEL)).gap(reader), "but BF16[8, 6] to the reader");
    }

    @Test
    void otherSourcesGiveOnlyWhatNoPreferredOneHolds() {
        Sources sources = Sources.of(List.of(MODEL.rows(0, 4), MODEL)).preferring(1);
        assertThat(loads(sources.plan(MODEL), 2)).containsExactly(48L, 144L);
    }

    @Test
    void aLargeTensorComesFromEveryReplica() {
        Sharding large = one(Shard.whole(F32, 1, 4096, 1024));
        assertThat(loads(ReshardPlan.of(Collections.nCopies(4, large), large), 4))
                .containsOnly(large.byteSize() / 4);
    }

    @Test
    void smallTensorsAreSharedOutAmongTheReplicasOfEachShard() {
        Sharding model = many(300, MATRIX);
        assertThat(loads(ReshardPlan.of(ranks(6, rank -> model.rows(rank % 2, 2)), model), 6))
                .containsOnly(model.byteSize() / 6);
    }

    @Test
    void aRankThatAloneHoldsMuchIsSparedWhatOthersHoldToo() {
        Sharding shared = many(10, MATRIX);
        Sharding all = many(20, MATRIX);
        assertThat(loads(ReshardPlan.of(List.of(all, shared), all), 2)).containsOnly(shared.byteSize());
    }

    @Test
    void readersOfOneSmallTensorDoNotAllPickTheSameReplica() {
        List<ReshardPlan> plans = ReshardPlan.ofEach(Collections.nCopies(4, MODEL), Collections.nCopies(1000, MODEL));
        for (int rank = 0; rank < 4; rank++) {
            int replica = rank;
            // The mean is 250, and this is more than seven standard deviations.
            assertThat(plans).filteredOn(plan -> plan.bytesFrom(replica) > 0).hasSizeBetween(150, 350);
        }
    }

    @Test
    void plansForAThousandRanks() {
        Sharding model = many(50, Shard.whole(BF16, 8192, 8192));
        ReshardPlan plan =
                ReshardPlan.of(ranks(1024, rank -> model.rows(rank / 32, 32).columns(rank % 32, 32)), model);
        assertThat(loads(plan, 1024)).containsOnly(model.byteSize() / 1024);
    }

    @Test
    void tensorsThatAreLaidOutAlikeShareTheirGeometry() {
        Sharding model = many(1000, MATRIX);
        assertThat(Tiling.byName(ranks(4, rank -> model.rows(rank, 4))).values().stream()
                        .distinct())
                .hasSize(1);
    }

    private static Sharding one(Shard shard) {
        return Sharding.of(Map.of("w", shard));
    }

    private static Sharding many(int count, Shard shard) {
        return Sharding.of(IntStream.range(0, count).boxed().collect(toMap(index -> "w" + index, _ -> shard)));
    }

    private static List<Sharding> ranks(int count, IntFunction<Sharding> rank) {
        return IntStream.range(0, count).mapToObj(rank).toList();
    }

    private static List<Long> loads(ReshardPlan plan, int ranks) {
        return IntStream.range(0, ranks).mapToObj(plan::bytesFrom).toList();
    }
}
