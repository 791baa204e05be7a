package io.viceroy.shard;

import static io.viceroy.shard.Job.MODEL;
import static io.viceroy.shard.Job.NAME;
import static io.viceroy.shard.Job.address;
import static io.viceroy.shard.Job.assertHolds;
import static io.viceroy.shard.Job.commit;
import static io.viceroy.shard.Job.fails;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.shard.Job.Rank;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Readers that serve readers, within one process. Every node uses tcp, so that it counts the bytes that it serves. */
class RelaysTest {
    private static final Duration LONG = Duration.ofSeconds(60);

    /** Manifests and stamps. */
    private static final long FEW_BYTES = 4096;

    @AutoClose
    private final Job job = new Job();

    @Test
    void aLateJoinerCostsTheTrainersNothing() {
        List<Rank> ranks = job.ranksByRows(2);
        commit(1, ranks);
        relay(MODEL);
        long served = served(ranks);
        for (Sharding sharding : List.of(MODEL, MODEL.columns(1, 3), MODEL.rows(2, 5))) {
            read(sharding, 1);
        }
        assertThat(served(ranks) - served).isLessThan(3 * FEW_BYTES);
    }

    @Test
    void relaysOfOtherShardingsGiveWhatTheyHaveAndTheTrainersTheRest() {
        List<Rank> ranks = job.ranksByRows(2);
        commit(1, ranks);
        relay(MODEL.columns(0, 4));
        relay(MODEL.columns(2, 4));
        long served = served(ranks);
        read(MODEL, 1);
        long half = MODEL.shard("matrix").byteSize() / 2;
        assertThat(served(ranks) - served).isBetween(half, half + FEW_BYTES);
    }

    @Test
    void readersThatStartTogetherTakeOneCopyFromTheTrainers() {
        List<Rank> ranks = job.ranksByRows(2);
        List<LocalShards> readers = Stream.generate(
                        () -> LocalShards.allocate(job.node(), MODEL).relay())
                .limit(5)
                .toList();
        List<VersionSync> syncs = readers.stream().map(job::plan).toList();
        for (long number = 1; number <= 3; number++) {
            long step = number;
            long served = served(ranks);
            commit(step, ranks);
            assertThat(AllRanks.ask(syncs, sync -> sync.after(step - 1, LONG))).containsOnly(step);
            readers.forEach(reader -> assertHolds(reader, step));
            // A reader that this machine holds up may be passed, and a stretch is then read twice.
            assertThat(served(ranks) - served).isLessThan(2 * MODEL.byteSize());
        }
    }

    @Test
    void relaysOutliveTheTrainersAndAreFoundByTheirOwnAddress() {
        Rank trainer = job.rank(MODEL);
        trainer.commit(1, 1);
        LocalShards relay = relay(MODEL);
        trainer.node().close();
        job.awaitPublishers(0);
        read(MODEL.rows(1, 2), 1);

        job.stopDirectory();
        Viceroy client = job.client();
        assertThat(VersionSync.model(client, NAME, address(relay.node()))).isEqualTo(MODEL);
        LocalShards mine = LocalShards.allocate(client, MODEL);
        VersionSync.plan(NAME, address(relay.node()), mine).at(1, LONG);
        assertHolds(mine, 1);
    }

    @Test
    void aRelayOfSomeTensorsIsNotTakenForTheWholeModel() {
        Rank trainer = job.rank(MODEL);
        trainer.commit(1, 1);
        relay(Sharding.of(Map.of("step", MODEL.shard("step"))));
        trainer.node().close();
        job.awaitPublishers(0);
        fails(Kind.NOT_FOUND, () -> VersionSync.model(job.client(), NAME, job.address()));
    }

    @Test
    void shardsThatAreRetractedMayBeChanged() {
        commit(1, job.ranksByRows(2));
        LocalShards relay = relay(MODEL);
        relay.retract();
        Job.fill(MODEL, relay::tensor, 66);
        read(MODEL, 1);
    }

    @Test
    void aCallersOwnTensorsAreRelayed() {
        List<Rank> ranks = job.ranksByRows(2);
        commit(1, ranks);
        Viceroy node = job.node();
        Map<String, Tensor> tensors = new HashMap<>();
        MODEL.forEach((name, shard) -> tensors.put(name, node.allocate(shard.dtype(), shard.shape())));
        job.plan(LocalShards.of(node, MODEL, tensors).relay()).latest(LONG);
        job.awaitRelays(1);
        long served = served(ranks);
        read(MODEL.columns(0, 2), 1);
        assertThat(served(ranks) - served).isLessThan(FEW_BYTES);
    }

    @Test
    void aRelaysTiedWeightStandsOnlyForTheNameThatFilledIt() {
        commit(1, job.ranksByRows(2));
        Sharding tied = MODEL.withGlobalNames(Map.of("bias", List.of("bias", "gain")));
        relay(tied);
        read(tied, 1);
    }

    @Test
    void theLastRelayKeepsItsVersionWhenItSyncsAgain() {
        Rank trainer = job.rank(MODEL);
        trainer.commit(1, 1);
        LocalShards relay = relay(MODEL);
        trainer.node().close();
        job.awaitPublishers(0);

        assertThat(job.plan(relay).latest(Duration.ofSeconds(10))).isEqualTo(1);

        assertHolds(relay, 1);
        read(MODEL, 1);
    }

    @Test
    void anOldJobsRelayDoesNotStandInForANewJobThatHasReachedItsNumber() {
        Rank old = job.rank(MODEL);
        old.commit(5, 5);
        relay(MODEL);
        old.node().close();
        job.awaitPublishers(0);
        lend(job.reportingNode(), 5, 55).reclaim();
        Viceroy client = job.client();

        Job.await(() -> client.peer(job.address()).sets().getFirst().numbers().isEmpty());
        fails(
                Kind.OVERTAKEN,
                () -> job.plan(LocalShards.allocate(client, MODEL)).at(5, LONG));
    }

    @Test
    void aRelayStandsInForARankThroughoutItsRestart() {
        List<Rank> ranks = job.ranksByRows(2);
        commit(3, ranks);
        relay(MODEL);
        ranks.getLast().node().close();
        job.awaitPublishers(1);
        read(MODEL, 3);

        Rank restarted = job.rank(MODEL.rows(1, 2));
        read(MODEL, 3);
        assertThat(job.client().peer(job.address()).sets().getFirst().numbers()).containsExactly(3L);
        restarted.commit(3, 33);
        read(MODEL, 3);

        commit(4, List.of(ranks.getFirst(), restarted));
        read(MODEL, 4);
    }

    @Test
    void aRelayStandsInForALenderThatHasReclaimed() {
        ShardedVersions lender = lend(job.reportingNode(), 5, 5);
        relay(MODEL);
        lender.reclaim();
        read(MODEL, 5);
    }

    private static ShardedVersions lend(Viceroy node, long number, long contents) {
        LocalShards shards = LocalShards.allocate(node, MODEL);
        Job.fill(MODEL, shards::tensor, contents);
        ShardedVersions versions = ShardedVersions.lending(NAME, shards);
        versions.lend(number);
        return versions;
    }

    private LocalShards relay(Sharding sharding) {
        LocalShards shards = LocalShards.allocate(job.node(), sharding).relay();
        job.plan(shards).latest(LONG);
        return shards;
    }

    private void read(Sharding sharding, long number) {
        LocalShards mine = LocalShards.allocate(job.client(), sharding);
        assertThat(job.plan(mine).latest(LONG)).isEqualTo(number);
        assertHolds(mine, number);
    }

    private static long served(List<Rank> ranks) {
        return ranks.stream()
                .mapToLong(rank -> rank.node().stats().get("bytes_served"))
                .sum();
    }
}
