package io.viceroy.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class CopiedConsoleTest {
    @Test
    void everyKindOfLineIsCopiedWholeAndTheConsoleGetsTheSameBytes() {
        ByteArrayOutputStream own = new ByteArrayOutputStream();
        List<String> lines = new ArrayList<>();
        String wide = "a" + "€".repeat(9_000);
        String text = "one\n\n10%\r20%\r\n" + wide + "\n";

        new CopiedConsole(new PrintStream(own, false, UTF_8), lines::add)
                .printStream()
                .print(text);

        assertThat(own.toString(UTF_8)).isEqualTo(text);
        assertThat(lines).hasSize(6).startsWith("one", "", "10%", "20%");
        assertThat(lines.get(4) + lines.get(5)).isEqualTo(wide);
    }
}
