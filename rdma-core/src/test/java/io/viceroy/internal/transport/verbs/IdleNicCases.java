package io.viceroy.internal.transport.verbs;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.transport.contract.Rig;
import io.viceroy.testing.FailingLibrary;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.Access;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/** Failures that only a mock can be made to have. Runs in a JVM whose libibverbs is {@code idle_card.c}. */
class IdleNicCases {
    /** The leak check finds descriptors and threads, and the mock counts the library's objects. */
    @Test
    void aFailureAtAnyStepIsReportedAndLeaksNothing() {
        assertThat(new FailingLibrary("libibverbs.so.1").failEachStep(IdleNicCases::openEverything))
                .hasSizeGreaterThan(25)
                .allMatch(message -> message.matches(".*ibv_\\w+\\(.*Cannot allocate memory.*"));
    }

    private static void openEverything() throws IOException {
        try (Rig rig = new Rig(new VerbsTransport(), TestSettings::environment, false)) {
            rig.connect();
            rig.expose(64, Access.READ_WRITE);
            rig.buffer(64);
        }
    }
}
