package io.viceroy.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How long readers take in simulated time, and what they cost the trainer and the directory. */
class FleetSpeedTest {
    private static final Model MODEL = new Model(1024, 512 << 10);
    private static final double REPORT_PERIOD_NANOS = 200e6;
    private static final int SEEDS = Math.max(2, Integer.getInteger("test.schedules", 10_000) / 5000);
    private static final double ALONE_SECONDS = seconds(run(fleet(0, MODEL, 1, 1, false)).readers);
    private static final Duration HALFWAY = Duration.ofMillis((long) (500 * ALONE_SECONDS));

    /** Readers join in the order of the list, which is thus their first order in the line. */
    private static Fleet fleet(long seed, Model model, int hosts, int perHost, boolean isOneSided) {
        World world = new World(seed);
        world.heal();
        Fleet fleet = new Fleet(world, model, 1);
        for (int each = 0; each < hosts; each++) {
            Host host = fleet.newHost();
            Duration delay = Duration.ofMillis(each < 16 ? 3 * each : 50);
            for (int left = perHost; left > 0; left--) {
                fleet.join(delay, new Task(world, host, isOneSided), Model.WHOLE, true);
            }
        }
        return fleet;
    }

    private static Fleet run(Fleet fleet) {
        fleet.run();
        assertThat(fleet.world.violations).isEmpty();
        return fleet;
    }

    private static double seconds(List<FleetReader> readers) {
        return readers.stream().mapToLong(reader -> reader.busyNanos).max().orElseThrow() / 1e9;
    }

    private static double copies(Fleet fleet, long bytes) {
        return (double) bytes / fleet.model.bytes();
    }

    @Test
    void oneReaderFillsItsLink() {
        assertThat(MODEL.bytes() / ALONE_SECONDS).isGreaterThan(0.9 * Host.LINK_BYTES_PER_SECOND);
    }

    @ParameterizedTest
    @CsvSource({"16, 1", "4, 4", "1, 8"})
    void manyReadersTakeAboutAsLongAsOneAndEachHostFetchesOnce(int hosts, int perHost) {
        for (long seed = 0; seed < SEEDS; seed++) {
            Fleet fleet = run(fleet(seed, MODEL, hosts, perHost, false));
            assertThat(seconds(fleet.readers)).as("seed %d", seed).isLessThan(1.2 * ALONE_SECONDS);
            assertThat(copies(fleet, fleet.trainer.sentBytes()))
                    .as("seed %d", seed)
                    .isLessThan(1.1);
            for (FleetReader reader : fleet.readers) {
                assertThat(copies(fleet, reader.task.host.in.carriedBytes))
                        .as("seed %d", seed)
                        .isLessThan(1.1);
            }
        }
    }

    enum Mishap {
        DEATH,
        FREEZE,
        ONE_SIDED_FREEZE
    }

    @ParameterizedTest
    @CsvSource({
        "DEATH, 1", "FREEZE, 1", "ONE_SIDED_FREEZE, 1",
        "DEATH, 4", "FREEZE, 4", "ONE_SIDED_FREEZE, 4"
    })
    void aHostThatFailsHalfwayCostsAboutASecond(Mishap mishap, int perHost) {
        int hosts = 16 / perHost;
        for (long seed = 0; seed < SEEDS; seed++) {
            double undisturbed = seconds(run(fleet(seed, MODEL, hosts, perHost, false)).readers);
            Fleet fleet = fleet(seed, MODEL, hosts, perHost, mishap == Mishap.ONE_SIDED_FREEZE);
            int first = (int) (seed % (hosts - 1)) * perHost;
            for (FleetReader victim : fleet.readers.subList(first, first + perHost)) {
                fleet.after(HALFWAY, mishap == Mishap.DEATH ? victim::die : victim.task::freeze);
            }
            double added = seconds(run(fleet).readers) - undisturbed;
            assertThat(added).as("seed %d", seed).isLessThan(1.2);
        }
    }

    @Test
    void frozenHoldersCostALateReaderLittle() {
        Fleet fleet = fleet(0, MODEL, 1, 8, false);
        fleet.readers.forEach(holder -> fleet.after(Duration.ofSeconds(6), holder.task::freeze));
        FleetReader late =
                fleet.join(Duration.ofSeconds(8), new Task(fleet.world, fleet.newHost(), false), Model.WHOLE, true);
        run(fleet);
        assertThat(seconds(List.of(late)) - ALONE_SECONDS).isLessThan(2.5);
    }

    @ParameterizedTest
    @CsvSource({"8, 1, 0", "8, 1, 1", "8, 1, 2", "8, 1, 4", "8, 1, 6", "2, 1, 0", "3, 1, 1", "4, 2, 0", "4, 2, 1"})
    void otherHostsSoonPassOneWithASlowLink(int hosts, int perHost, int place) {
        for (long seed = 0; seed < SEEDS; seed++) {
            Fleet fleet = fleet(seed, MODEL, hosts, perHost, false);
            Host slow = fleet.readers.get(place * perHost).task.host;
            slow.in.bytesPerSecond /= 10;
            slow.out.bytesPerSecond /= seed % 2 == 0 ? 1 : 10;
            List<FleetReader> others = run(fleet).readers.stream()
                    .filter(reader -> reader.task.host != slow)
                    .toList();
            // Finding the slow host costs a few report periods, once. Following it would cost 39 s.
            assertThat(seconds(others) - ALONE_SECONDS).as("seed %d", seed).isLessThan(3);
        }
    }

    /** Such a reader gives up on its source, which is sound, and must not go on to blame it again. */
    @ParameterizedTest
    @ValueSource(ints = {0, 2, 4})
    void aLinkSoSlowThatReadsTimeOutHoldsNobodyUp(int place) {
        long bytesPerSecond = 6_000_000;
        Model model = new Model(512, 128 << 10);
        Fleet fleet = fleet(0, model, 6, 1, false);
        fleet.readers.stream()
                .map(reader -> reader.task.host)
                .forEach(host -> host.in.bytesPerSecond = host.out.bytesPerSecond = bytesPerSecond);
        Host slow = fleet.readers.get(place).task.host;
        fleet.after(
                Duration.ofSeconds(3), () -> slow.in.bytesPerSecond = slow.out.bytesPerSecond = bytesPerSecond / 10);
        List<FleetReader> others = run(fleet).readers.stream()
                .filter(reader -> reader.task.host != slow)
                .toList();
        assertThat(seconds(others) - (double) model.bytes() / bytesPerSecond).isLessThan(4);
    }

    @Test
    void aReaderThatDoesNotRelayLeavesASlowRelay() {
        for (long seed = 0; seed < SEEDS; seed++) {
            Fleet fleet = fleet(seed, MODEL, 3, 1, false);
            fleet.readers.getLast().task.host.in.bytesPerSecond /= 10;
            // The slow relay is the last in the line, and so the only one that serves nobody.
            FleetReader leaf = fleet.join(
                    Duration.ofSeconds(1), new Task(fleet.world, fleet.newHost(), false), Model.WHOLE, false);
            run(fleet);
            assertThat(seconds(List.of(leaf))).as("seed %d", seed).isLessThan(2 * ALONE_SECONDS);
        }
    }

    @Test
    void theDirectorysWorkGrowsInStepWithTheReaders() {
        // The first run also pays for loading classes.
        Work _ = workFor(64);
        Work few = workFor(64);
        assertThat(few.messages).isLessThan(2);
        for (int readers : new int[] {256, 1024}) {
            Work many = workFor(readers);
            assertThat(many.messages).isLessThan(1.2 * few.messages);
            // The compiler removes some allocations, but a walk over all members would cost 16 times as much.
            assertThat(many.allocatedBytes).isLessThan(3 * few.allocatedBytes);
        }
    }

    /** What the directory does for one reader in one report period. */
    private record Work(double messages, double allocatedBytes) {}

    private static Work workFor(int readers) {
        Fleet fleet = run(fleet(0, new Model(64, 128 << 10), readers / 8, 8, false));
        // Every reader also reports as it begins, as it ends, and as it leaves.
        double periods = fleet.readers.stream()
                .mapToDouble(reader -> 3 + reader.busyNanos / REPORT_PERIOD_NANOS)
                .sum();
        return new Work(fleet.directory.messages / periods, fleet.directory.allocatedBytes / periods);
    }
}
