package io.viceroy.scenario;

import org.junit.jupiter.api.Nested;

class TcpScenariosTest extends Scenarios {
    TcpScenariosTest() {
        super(Medium.TCP);
    }

    @Nested
    class OfEnforcement extends Enforced {
        OfEnforcement() {
            super(Medium.TCP);
        }
    }

    @Nested
    class OfStreams extends Streams {}
}
