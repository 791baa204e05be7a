package io.viceroy.examples;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Needs;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PingPongTest {
    @Test
    void theBallGoesThereAndBackWithNoWarning(@TempDir Path folder) throws Exception {
        Needs.command("bash");
        Needs.command("mvn");
        Path output = folder.resolve("output");
        Process example = new ProcessBuilder(
                        Needs.projectRoot().resolve("bin/example").toString(), "ping-pong")
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(example.waitFor(8, MINUTES)).isTrue();
        } finally {
            example.destroyForcibly();
        }

        assertThat(Files.readAllLines(output).stream()
                        .filter(line -> !line.startsWith("Building"))
                        .toList())
                .startsWith("ping 1", "pong 2", "ping 3")
                .endsWith("pong 10", "verified: I32[262144] went there and back 5 times")
                .hasSize(11);
        assertThat(example.exitValue()).isZero();
    }
}
