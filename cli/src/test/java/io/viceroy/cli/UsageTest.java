package io.viceroy.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;
import picocli.CommandLine.Command;

class UsageTest {
    @TempDir
    private Path folder;

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sevre                                | viceroy serve
            ls nowhere                           | HOST:PORT
            get 127.0.0.1:0 w                    | --output
            ls 127.0.0.1:0 --timeout soon        | not a duration
            serve m.npy --watch                  | --versions
            serve m.npy --versions m --writable  | --writable
            serve m.npy --dtype I8               | no cast to I8
            serve m.npy --dtype bfloat16         | no cast to bfloat16, only among
            serve m.npy --dtype BF16 --map       | leave out --map
            bench --op read                      | --size
            bench --op read --size 8B --pieces 9 | within 1 and 8
            """)
    void wrongUsageExitsWithTwo(String line, String words) throws Exception {
        try (Run run = Run.start(folder, line.split(" "))) {
            assertThat(run.finish(2)).isEmpty();
            assertThat(run.errors()).contains(words).doesNotContain("Exception");
        }
    }

    @Test
    void theVersionIsTheBuilds() throws Exception {
        assertThat(Run.ok(folder, "--version")).matches("viceroy \\d+\\.\\d+\\.\\d+\\S*");
    }

    @Test
    void everyCommandsHelpHasAnExample() {
        assertThat(Main.class.getAnnotation(Command.class).subcommands())
                .allSatisfy(command ->
                        assertThat(new CommandLine(command).getUsageMessage()).contains("Example"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            0       | [------------------------]   0%  0 B of 4 MiB  0 B/s
            1048576 | [######------------------]  25%  1 MiB of 4 MiB  512 KiB/s
            9999999 | [########################] 100%  4 MiB of 4 MiB  2 MiB/s
            """)
    void progressIsShown(long doneBytes, String line) {
        assertThat(ProgressBar.line(doneBytes, 4 << 20, Duration.ofSeconds(2))).isEqualTo(line);
    }

    @Test
    void aWrongSettingFailsInOneLine() throws Exception {
        assertThat(Run.failure(folder, "demo", "--transport", "pigeon")).contains("pigeon");
        assertThat(Run.failure(folder, "demo", "--set", "limits.pears=1"))
                .contains("limits.pears: did you mean 'limits.peers'?");
        assertThat(folder).isEmptyDirectory();
    }

    @ParameterizedTest
    @CsvSource({"8B, 8, 8 B", "1023, 1023, 1023 B", "256MiB, 268435456, 256 MiB", "1.5gb, 1500000000, 1.4 GiB"})
    void aSizeIsReadAndShown(String text, long bytes, String shown) {
        assertThat(Size.parse(text)).isEqualTo(new Size(bytes)).hasToString(shown);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "0B", "-1B", "4K", "MiB", "99999999999TiB"})
    void whatIsNoSizeIsRefused(String text) {
        assertThatIllegalArgumentException().isThrownBy(() -> Size.parse(text)).withMessageContaining("'" + text + "'");
    }

    @ParameterizedTest
    @CsvSource({"500ms, 500", "1.5s, 1500", "3, 3000", "2m, 120000", "1h, 3600000"})
    void aDurationIsRead(String text, long millis) {
        assertThat(Durations.parse(text)).hasMillis(millis);
    }
}
