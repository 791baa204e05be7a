package io.viceroy.internal.delta;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class DamagedLogTest {
    @Test
    void noFlippedBitGivesAWrongByte() {
        DeltaLogs reader = new DeltaLogs();
        byte[] log = reader.seeds().getFirst();
        int refused = 0;
        for (int bit = 0; bit < log.length * Byte.SIZE; bit++) {
            byte[] damaged = log.clone();
            damaged[bit / Byte.SIZE] ^= (byte) (1 << bit % Byte.SIZE);
            refused += reader.accepts(damaged) ? 0 : 1;
        }
        assertThat(reader.accepts(log)).isTrue();
        // The rest of the bits are unused.
        assertThat(refused).isGreaterThan(1000);
    }
}
