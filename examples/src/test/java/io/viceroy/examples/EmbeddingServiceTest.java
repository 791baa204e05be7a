package io.viceroy.examples;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Needs;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EmbeddingServiceTest {
    @Test
    void everyAnswerIsOfOneVersionWithNoWarning(@TempDir Path folder) throws Exception {
        Needs.command("bash");
        Needs.command("mvn");
        Path output = folder.resolve("output");
        Process example = new ProcessBuilder(
                        Needs.projectRoot().resolve("bin/example").toString(), "embedding-service")
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(example.waitFor(8, MINUTES)).isTrue();
        } finally {
            example.destroyForcibly();
        }

        assertThat(Files.readAllLines(output))
                .filteredOn(line -> !line.startsWith("Building"))
                .singleElement()
                .asString()
                .matches("verified: the answers came from \\d{2,} versions, and none from two");
        assertThat(example.exitValue()).isZero();
    }
}
