package io.viceroy.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import java.util.List;
import org.junit.jupiter.api.Test;

class WeightSyncTest {
    @Test
    void bothServersGetEveryVersionWithNoWarning() {
        Needs.command("bash");
        Needs.command("mvn");

        String output = Command.of("env", "VICEROY_JAVA_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
                .with(List.of(Needs.projectRoot().resolve("bin/example").toString(), "weight-sync"))
                .run();

        assertThat(output.lines().filter(line -> !line.startsWith("Building")).toList())
                .startsWith("both servers have version 1")
                .endsWith(
                        "both servers have version 5", "verified: 5 versions went from 4 ranks by rows to 2 by columns")
                .hasSize(6);
    }
}
