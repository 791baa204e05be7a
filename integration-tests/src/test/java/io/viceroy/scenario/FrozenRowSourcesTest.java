package io.viceroy.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Deadline;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Setup;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.RemoteRows;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Rows are gathered while a rank or the directory is in a process that a signal has stopped. */
class FrozenRowSourcesTest {
    private static final Duration DEADLINE = Duration.ofSeconds(20);
    private static final int ROWS = 1024;
    private static final int WIDTH = 64;
    private static final int CALLS = 60;

    @AutoClose
    private final Viceroy healthy = Setup.LISTENING.start();

    @AutoClose
    private final Viceroy reader = Viceroy.builder().transport("tcp").start();

    /** Short and long reads notice a frozen rank in different ways. */
    @ParameterizedTest
    @ValueSource(ints = {8, 1000})
    void oneCallFailsOverAndLaterCallsAvoidItUntilItThaws(int count) {
        String directory = healthy.address().orElseThrow();
        Versions here = publish(healthy);
        try (NodeProcess replica = NodeProcess.start(
                        builder -> builder.listen("127.0.0.1:0").set("directory", directory));
                RemoteRows rows = RemoteRows.of(reader, "model", directory)) {
            replica.run(host -> publish(host.node()));
            Deadline limit = Deadline.in(Duration.ofSeconds(60));
            while (replica.stats().get("bytes_served") < (long) count * WIDTH * Long.BYTES) {
                assertThat(limit.remaining()).isPositive();
                gatherAndCheck(rows, count);
            }

            long errorsBefore = reader.stats().get("transfer_errors");
            replica.jvm().freeze();
            for (int call = 0; call < CALLS; call++) {
                gatherAndCheck(rows, count);
            }
            // Half of the calls would meet the frozen replica, were it not remembered.
            assertThat(reader.stats().get("transfer_errors") - errorsBefore).isBetween(1L, CALLS / 10L);

            here.close();
            replica.jvm().thaw();
            gatherAndCheck(rows, count);
        }
    }

    @Test
    void aRankThatReplacesAFrozenOneIsUsedWhileTheDirectoryListsBoth() {
        String directory = healthy.address().orElseThrow();
        Setup reporting = builder -> builder.listen("127.0.0.1:0").set("directory", directory);
        lendHalf(healthy, 0).lend(1);
        try (NodeProcess old = NodeProcess.start(reporting);
                Viceroy successor = reporting.start();
                RemoteRows rows = RemoteRows.of(reader, "model", directory)) {
            old.run(host -> lendHalf(host.node(), 1).lend(1));
            gatherAndCheck(rows, 8);
            old.jvm().freeze();

            lendHalf(successor, 1).lendRestored(1);

            gatherAndCheck(rows, 8);
            assertThat(reader.peer(directory).sets().getFirst().publishers()).hasSize(3);
            old.jvm().thaw();
        }
    }

    @Test
    void newVersionsAndRanksAreFoundDuringAndAfterAFreezeOfTheDirectory() {
        try (NodeProcess keeper = NodeProcess.start(Setup.LISTENING)) {
            String directory = keeper.address();
            Setup reporting = builder -> builder.listen("127.0.0.1:0").set("directory", directory);
            try (Viceroy first = reporting.start();
                    Viceroy second = reporting.start();
                    RemoteRows rows = RemoteRows.of(reader, "model", directory)) {
                Versions versions = publish(first);
                gatherAndCheck(rows, 8);
                keeper.jvm().freeze();

                for (long number = 2; number <= 3; number++) {
                    versions.reclaim();
                    versions.lend(number);
                    gatherAndCheck(rows, 8, number);
                }

                keeper.jvm().thaw();
                versions.close();
                Versions _ = publish(second);
                gatherAndCheck(rows, 8);
            }
        }
    }

    private static ShardedVersions lendHalf(Viceroy node, int rank) {
        Sharding model = Sharding.of(Map.of("table", Shard.whole(DType.I64, ROWS, WIDTH)));
        LocalShards shards = LocalShards.allocate(node, model.rows(rank, 2));
        long half = ROWS * WIDTH / 2;
        shards.tensor("table")
                .copyFrom(LongStream.range(rank * half, (rank + 1) * half).toArray());
        return ShardedVersions.lending("model", shards);
    }

    private static Versions publish(Viceroy node) {
        Tensor table = node.allocate(DType.I64, ROWS, WIDTH);
        table.copyFrom(LongStream.range(0, ROWS * WIDTH).toArray());
        Versions versions =
                node.versions("model").lending(Map.of("table", table)).open();
        versions.lend(1);
        return versions;
    }

    private void gatherAndCheck(RemoteRows rows, int count) {
        gatherAndCheck(rows, count, 1);
    }

    private void gatherAndCheck(RemoteRows rows, int count, long version) {
        long[] ids = new Random(count).longs(count, 0, ROWS).toArray();
        long[] found = new long[count * WIDTH];
        try (Tensor destination = reader.wrap(MemorySegment.ofArray(found))) {
            assertThat(rows.gather("table", ids, destination, DEADLINE)).isEqualTo(version);
        }
        long[] expected = Arrays.stream(ids)
                .flatMap(id -> LongStream.range(id * WIDTH, (id + 1) * WIDTH))
                .toArray();
        assertThat(Arrays.mismatch(found, expected)).isNegative();
    }
}
