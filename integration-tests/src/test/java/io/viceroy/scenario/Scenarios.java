package io.viceroy.scenario;

import org.junit.jupiter.api.Nested;

/**
 * The scenarios that hold on every transport. A transport's suite extends this, and nests those that apply to its kind:
 * {@link Enforced} or {@link Cooperative}, and {@link OneSided}. Those that no transport affects run once, in
 * {@link TcpScenariosTest}.
 */
abstract class Scenarios {
    final Medium medium;

    Scenarios(Medium medium) {
        this.medium = medium;
    }

    @Nested
    class OfHandles extends Handles {
        OfHandles() {
            super(Scenarios.this.medium);
        }
    }

    @Nested
    class OfEndings extends Endings {
        OfEndings() {
            super(Scenarios.this.medium);
        }
    }

    @Nested
    class OfShortTransfers extends ShortTransfers {
        OfShortTransfers() {
            super(Scenarios.this.medium);
        }
    }

    @Nested
    class OfPeers extends Peers {
        OfPeers() {
            super(Scenarios.this.medium);
        }
    }

    @Nested
    class OfSignals extends Signals {
        OfSignals() {
            super(Scenarios.this.medium);
        }
    }

    @Nested
    class OfVersions extends WholeVersions {
        OfVersions() {
            super(Scenarios.this.medium);
        }
    }

    @Nested
    class OfRelays extends Relays {
        OfRelays() {
            super(Scenarios.this.medium);
        }
    }

    @Nested
    class OfLoad extends Load {
        OfLoad() {
            super(Scenarios.this.medium);
        }
    }

    @Nested
    class OfChurn extends Churn {
        OfChurn() {
            super(Scenarios.this.medium, Scenarios.this.medium.scaled(400), Scenarios.this.medium.scaled(20));
        }
    }
}
