package io.viceroy.scenario;

import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;

/** The scenarios that take minutes or 9 GiB of memory. */
@Tag("lab")
class LongScenariosTest {
    private static final int ROUNDS = 100_000;
    private static final int CLIENTS = 1000;

    @Nested
    class TcpChurn extends Churn {
        TcpChurn() {
            super(Medium.TCP, ROUNDS, CLIENTS);
        }
    }

    @Nested
    class ShmChurn extends Churn {
        ShmChurn() {
            super(Medium.SHM, ROUNDS, CLIENTS);
        }
    }

    @Nested
    class TcpSizes extends Sizes {
        TcpSizes() {
            super(Medium.TCP);
        }
    }

    @Nested
    class ShmSizes extends Sizes {
        ShmSizes() {
            super(Medium.SHM);
        }
    }
}
