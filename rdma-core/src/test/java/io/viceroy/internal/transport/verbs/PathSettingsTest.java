package io.viceroy.internal.transport.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** The numbers that go into a queue pair and a region. */
class PathSettingsTest {
    private static Partitions table(Integer... keys) {
        return new Partitions(List.of(keys), 0);
    }

    @Test
    void takesTheFirstSharedPartitionOfWhichOneEndIsAFullMember() {
        Partitions limitedFirst = table(0x7FFF, 0, 0x8001);
        assertThat(limitedFirst.indexFor(limitedFirst.usable())).isEqualTo(2);
        assertThat(limitedFirst.indexFor(List.of(0xFFFF))).isZero();
        assertThat(table(0xFFFF).commonWith(limitedFirst.usable())).containsExactly(0xFFFF);
        assertThatThrownBy(() -> table(0x7FFF).commonWith(limitedFirst.usable()))
                .hasMessageContaining("[0x7fff] and the other [0x7fff, 0x8001]");
    }

    @Test
    void aPeerThatNamesNoPartitionGetsTheFirst() {
        assertThat(table(0x7FFF, 0x8001).indexFor(List.of())).isZero();
        assertThat(table().commonWith(List.of(0xFFFF))).isEmpty();
    }

    @Test
    void eitherEndsSettingDecides() {
        Partitions open = table(0xFFFF, 0x8002);
        Partitions named = new Partitions(open.table(), 2);
        assertThat(open.commonWith(named.usable())).containsExactly(0x8002);
        assertThat(named.commonWith(open.usable())).containsExactly(0x8002);
        assertThatThrownBy(new Partitions(open.table(), 0x8003)::usable)
                .hasMessageContaining("0x8003, but the port has [0xffff, 0x8002]");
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
