package io.viceroy.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.transport.Outcome;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SlowTransferTest {
    @Test
    void theTimeAllowedGrowsWithTheSize(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("recording.jfr");
        try (SteppedEngine stepped = new SteppedEngine();
                Recording recording = new Recording()) {
            stepped.engine.traceFrom(Duration.ofSeconds(1));
            recording.start();

            // A mebibyte adds a 64th of the second.
            read(stepped, 8, 999);
            read(stepped, 8, 1001);
            read(stepped, 1 << 20, 1015);
            read(stepped, 1 << 20, 1016);
            recording.dump(file);
        }

        assertThat(RecordingFile.readAllEvents(file))
                .filteredOn(event -> event.getEventType().getName().equals("io.viceroy.Transfer"))
                .extracting(event -> event.getDuration("elapsed").toMillis())
                .containsExactlyInAnyOrder(1001L, 1016L);
    }

    private static void read(SteppedEngine stepped, int bytes, long millis) {
        stepped.outcomes.clear();
        stepped.submitRead(bytes);
        stepped.pass(Duration.ofMillis(millis));
        stepped.dialed.forEach(rail -> stepped.outcomes.put(rail, Outcome.DONE));
        stepped.settle();
    }
}
