package io.viceroy.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Deadline;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Setup;
import io.viceroy.shard.RemoteRows;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two replicas of a table, one of them in a process that is stopped by a signal. The other's node is the directory. */
class FrozenReplicaTest {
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

    private static Versions publish(Viceroy node) {
        Tensor table = node.allocate(DType.I64, ROWS, WIDTH);
        table.copyFrom(LongStream.range(0, ROWS * WIDTH).toArray());
        Versions versions =
                node.versions("model").lending(Map.of("table", table)).open();
        versions.lend(1);
        return versions;
    }

    private void gatherAndCheck(RemoteRows rows, int count) {
        long[] ids = new Random(count).longs(count, 0, ROWS).toArray();
        long[] found = new long[count * WIDTH];
        try (Tensor destination = reader.wrap(MemorySegment.ofArray(found))) {
            assertThat(rows.gather("table", ids, destination, DEADLINE)).isEqualTo(1);
        }
        long[] expected = Arrays.stream(ids)
                .flatMap(id -> LongStream.range(id * WIDTH, (id + 1) * WIDTH))
                .toArray();
        assertThat(Arrays.mismatch(found, expected)).isNegative();
    }
}
