package io.viceroy.internal.transport.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.protocol.ConnectionInfo.Verbs.Path;
import java.time.Duration;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** The numbers that go into a queue pair and a region. */
class PathSettingsTest {
    private static Partitions table(int... keys) {
        return new Partitions(keys.length, index -> keys[index]);
    }

    @Test
    void takesTheFirstPartitionOfWhichThePortIsAFullMember() {
        assertThat(table(0x7FFF, 0, 0x8001, 0x8002).choose(Partitions.ANY)).isEqualTo(new Partitions.Entry(2, 0x8001));
        assertThat(table(0x7FFF, 0x8000).choose(Partitions.ANY)).isEqualTo(new Partitions.Entry(0, 0x7FFF));
    }

    @Test
    void findsANamedPartitionWhateverItsMembership() {
        assertThat(table(0xFFFF, 0x0002, 0x8002).choose(0x0002).index()).isEqualTo(2);
        assertThat(table(0x7FFF, 0x8002).choose(0xFFFF).index()).isZero();
        assertThatThrownBy(() -> table(0xFFFF, 0).choose(0x8003)).hasMessageContaining("0x8003, but in [0xffff]");
    }

    @Test
    void theOtherEndFillsInWhatOneLeavesOpen() {
        assertThat(new Path("own", 104, 0, 0).orElse(new Path("other", 96, 3, 0x8001)))
                .isEqualTo(new Path("own", 104, 3, 0x8001));
    }

    @Test
    void theTimeoutIsRoundedUpAndNeverEndless() {
        assertThat(QueuePair.exponentOf(Duration.ofSeconds(1))).isEqualTo(18);
        assertThat(QueuePair.exponentOf(Duration.ofNanos(4096L << 16))).isEqualTo(16);
        assertThat(QueuePair.exponentOf(Duration.ofNanos(1))).isEqualTo(1);
        assertThat(QueuePair.exponentOf(Duration.ofDays(20))).isEqualTo(31);
    }

    @Test
    void anInventedAddressKeepsItsOffsetInAnyPageThatCouldCoverTheRange() {
        Random random = new Random(1);
        long end = 0;
        for (int round = 0; round < 1000; round++) {
            long real = random.nextLong(1L << 47);
            long length = 1 + random.nextLong(1L << random.nextInt(1, 36));
            long covered = ((real + length + 0xFFFF) & ~0xFFFFL) - (real & ~0xFFFFL);
            long largestPage = Long.highestOneBit(2 * covered - 1);
            long invented = MemoryRegion.freshAddress(real, length);
            assertThat(invented % largestPage).isEqualTo(real % largestPage);
            assertThat(invented).isGreaterThanOrEqualTo(end);
            end = invented + length;
        }
    }
}
