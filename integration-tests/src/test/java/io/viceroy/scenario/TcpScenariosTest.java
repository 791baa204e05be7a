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
    class OfStreams extends Streams {
        OfStreams() {
            super(Medium.TCP);
        }
    }

    @Nested
    class OfDialing extends Dialing {
        OfDialing() {
            super(Medium.TCP);
        }
    }

    @Nested
    class OfRelayFaults extends DeltaFaults {}

    @Nested
    class OfLimits extends Limits {
        OfLimits() {
            super(Medium.TCP);
        }
    }
}
