package io.viceroy.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import java.util.List;
import org.junit.jupiter.api.Test;

class ParameterServerTest {
    @Test
    void fourWorkersLearnWhatOneProcessDoesWithNoWarning() {
        Needs.command("bash");
        Needs.command("mvn");

        List<String> lines = Command.of("env", "VICEROY_JAVA_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
                .with(List.of(Needs.projectRoot().resolve("bin/example").toString(), "parameter-server"))
                .run()
                .lines()
                .filter(line -> !line.startsWith("Building"))
                .toList();

        assertThat(lines).hasSize(5).endsWith("verified: 4 workers reached the weights of one process");
        assertThat(loss(lines.get(3))).isLessThan(loss(lines.getFirst()) / 5);
    }

    private static double loss(String line) {
        return Double.parseDouble(line.substring(line.lastIndexOf(' ')));
    }
}
