package io.viceroy.endtoend;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The steps on loopback, with nothing but a JDK. */
class OverTcpTest extends ServeGetPut {
    @BeforeAll
    void takeTheSteps(@TempDir Path folder) throws IOException {
        Steps steps = prepare(folder, "tcp");
        try (Steps.Owner owner = steps.serve("127.0.0.1")) {
            steps.get(owner.address(), steps.before());
            steps.put(owner.address());
            steps.get(owner.address(), steps.after());
            steps.saveStats(owner.address());
        }
    }

    @Test
    void theOwnerCountsEveryByte() throws IOException {
        // A sample's metadata travels too.
        assertThat(ownersCounter("bytes_served")).isBetween(2 * bytesPerGet(), 2 * bytesPerGet() + 1024);
        assertThat(ownersCounter("bytes_accepted")).isEqualTo(bytesPut());
    }
}
