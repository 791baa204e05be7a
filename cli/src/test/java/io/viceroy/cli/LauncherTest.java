package io.viceroy.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Needs;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the README's first command, through {@code bin/viceroy}. */
class LauncherTest {
    @TempDir
    private Path folder;

    @Test
    void theDemoRunsBesideAnotherStartAndItsLinesWork() throws Exception {
        Needs.command("bash");
        Needs.command("mvn");
        String script = Needs.projectRoot().resolve("bin/viceroy").toString();
        List<String> lines;
        try (Run demo = new Run(folder, List.of(script, "demo"));
                Run help = new Run(folder, List.of(script, "--help"))) {
            lines = demo.finish(0).lines().toList();
            assertThat(help.finish(0)).startsWith("Usage: viceroy");
            assertThat((demo.errors() + help.errors()).lines()).allMatch(line -> line.startsWith("Building"));
        }
        Path builds = Needs.projectRoot().resolve("target/launch/cli");
        assertThat(builds.resolve(Files.readString(builds.resolve("current")).strip(), "classes.aot"))
                .isNotEmptyFile();
        assertThat(String.join("\n", lines)).containsSubsequence("transport", "verified", "GB/s", "Try next");

        try (Run serve = shell(lines.get(lines.size() - 2) + " --listen 127.0.0.1:0");
                Run get = shell(lines.getLast().replace(ListenOptions.DEFAULT_ADDRESS, serve.address()))) {
            get.finish(0);
            // Only if the script has become the JVM does the signal end it in order.
            serve.handle().destroy();
            serve.finish(0);
            assertThat(serve.errors() + get.errors()).isEmpty();
        }
        assertThat(folder.resolve("viceroy-demo/slice.npy")).hasSize(128 + 128 * 252 * Float.BYTES);
    }

    private Run shell(String line) throws Exception {
        return new Run(folder, List.of("bash", "-c", "exec " + line));
    }
}
