package io.viceroy.scenario;

import org.junit.jupiter.api.Nested;

class ShmScenariosTest extends Scenarios {
    ShmScenariosTest() {
        super(Medium.SHM);
    }

    @Nested
    class OfCooperation extends Cooperative {
        OfCooperation() {
            super(Medium.SHM);
        }
    }

    @Nested
    class OfOneSidedAccess extends OneSided {
        OfOneSidedAccess() {
            super(Medium.SHM);
        }
    }

    @Nested
    class OfRelayFaults extends RelayFaults {
        OfRelayFaults() {
            super(Medium.SHM);
        }
    }

    @Nested
    class OfSharing extends Sharing {}
}
