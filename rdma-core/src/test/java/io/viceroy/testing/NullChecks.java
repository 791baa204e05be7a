package io.viceroy.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;

/** Leans on the JVM's signal handlers. A JVM whose SIGSEGV handler a library has taken does not come back from it. */
public final class NullChecks {
    private static final int ROUNDS = 20;

    private NullChecks() {}

    /** Compiled code finds a null by faulting on it. */
    public static void survive() {
        int[][] rows = new int[1 << 16][];
        int caught = 0;
        for (int round = 0; round < ROUNDS; round++) {
            Arrays.setAll(rows, _ -> new int[1]);
            assertThat(cells(rows)).isEqualTo(rows.length);
            rows[rows.length - 1] = null;
            try {
                cells(rows);
            } catch (NullPointerException e) {
                caught++;
            }
            System.gc();
        }
        assertThat(caught).isEqualTo(ROUNDS);
    }

    private static int cells(int[][] rows) {
        int cells = 0;
        for (int[] row : rows) {
            cells += row.length;
        }
        return cells;
    }
}
