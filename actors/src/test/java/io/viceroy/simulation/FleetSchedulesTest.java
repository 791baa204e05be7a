package io.viceroy.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FleetSchedulesTest {
    private static final int SCHEDULES = Integer.getInteger("test.schedules", 10_000);

    @ParameterizedTest
    @CsvSource({"6, 25", "40, 250", "1024, 5000"})
    void everyReaderGetsOneVersionOrAnError(int readers, int schedulesPerRun) {
        Long only = Long.getLong("test.seed");
        if (only != null) {
            run(only, readers);
            return;
        }
        Map<String, Integer> tally = new TreeMap<>();
        for (long seed = 0; seed < Math.max(2, SCHEDULES / schedulesPerRun); seed++) {
            run(seed, readers).tally.forEach((what, times) -> tally.merge(what, times, Integer::sum));
        }
        assertThat(tally)
                .as("what came about")
                .containsKeys("death", "restart", "frozen, memory answers", "frozen, memory silent", "frozen host")
                .containsKeys("delay", "cut", "directory restart", "slow link", "landed after a cancel")
                .containsKeys("relay moved on", "publisher moved on", "wrong block landed", "read TIMEOUT")
                .containsKeys("whole version", "sync OVERTAKEN", "sync CANCELLED");
    }

    @Test
    void aSeedReplaysItsSchedule() {
        for (long seed = 0; seed < 10; seed++) {
            World first = run(seed, 12);
            World again = run(seed, 12);
            assertThat(again.nanoTime()).isEqualTo(first.nanoTime());
            assertThat(again.tally).isEqualTo(first.tally);
        }
    }

    private static World run(long seed, int readers) {
        String replay = "replay with mvn test -pl actors -am -Dtest=FleetSchedulesTest -Dtest.seed=" + seed;
        try {
            World world = new FleetSchedule(seed, readers).run();
            assertThat(world.violations).isEmpty();
            return world;
        } catch (RuntimeException | AssertionError e) {
            throw new AssertionError(replay + "\n" + e.getMessage(), e);
        }
    }
}
