package io.viceroy.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.LocalVersion;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedDraft;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.wire.DType;
import java.io.Serializable;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** A set of one matrix, and what the scenarios' processes do with it. A version's number tells its bytes. */
record Model(int rows) implements Serializable {
    static final String NAME = "model";

    /** Outlasts any test, so that a wait which only this would end is a hang. */
    static final Duration FOREVER = Duration.ofHours(1);

    /** The versions from this one on differ in few bytes, and so travel as deltas. */
    static final long SETTLED = 100;

    private static final String TENSOR = "w";
    private static final int ROW_BYTES = 4096;

    long bytes() {
        return (long) rows * ROW_BYTES;
    }

    Sharding sharding() {
        return Sharding.of(Map.of(TENSOR, Shard.whole(DType.U8, rows, ROW_BYTES)));
    }

    /** Has a process open its rows of the set. It waits for its readers for ever. */
    NodeProcess openOn(NodeProcess trainer, int rank, int ranks) {
        Model model = this;
        trainer.run(host -> host.keep(
                NAME, ShardedVersions.open(host.node(), NAME, model.sharding().rows(rank, ranks), 2, FOREVER)));
        return trainer;
    }

    static void commit(long number, NodeProcess... trainers) {
        for (NodeProcess trainer : trainers) {
            trainer.run(host -> commit(number, host.kept(NAME, ShardedVersions.class)));
        }
    }

    static void commit(long number, ShardedVersions versions) {
        try (ShardedDraft draft = versions.begin(number)) {
            contents(number, versions.sharding()).fill(draft.tensor(TENSOR));
            draft.commit();
        }
    }

    /** Has a process plan a sync into shards that it relays. */
    NodeProcess relayOn(NodeProcess relay, String directory) {
        Model model = this;
        relay.run(host -> host.keep(
                NAME,
                VersionSync.plan(
                        NAME,
                        directory,
                        host.keep(
                                "shards",
                                LocalShards.allocate(host.node(), model.sharding())
                                        .relay()))));
        return relay;
    }

    /** Has a relay read a version, and check its bytes. */
    static CompletableFuture<Long> sync(NodeProcess relay, long number) {
        return relay.submit(host -> {
            host.kept(NAME, VersionSync.class).at(number, FOREVER);
            assertHolds(host.kept("shards", LocalShards.class), number);
            return number;
        });
    }

    static void assertHolds(LocalShards shards, long number) {
        contents(number, shards.sharding()).assertIn(shards.tensor(TENSOR));
    }

    static void assertIs(LocalVersion version, long number) {
        assertThat(version.number()).isEqualTo(number);
        contents(number, version.sharding()).assertIn(version.tensor(TENSOR));
    }

    private static Payload contents(long number, Sharding rows) {
        return Payload.of(Math.min(number, SETTLED))
                .revised(number)
                .from(rows.shard(TENSOR).start()[0] * ROW_BYTES);
    }
}
