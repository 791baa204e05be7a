package io.viceroy.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Runs each example as a user does. Every line is accounted for, so a warning fails. */
class ExamplesTest {
    @Test
    void theBallGoesThereAndBack() {
        assertThat(run("ping-pong"))
                .startsWith("ping 1", "pong 2", "ping 3")
                .endsWith("pong 10", "verified: I32[262144] went there and back 5 times")
                .hasSize(11);
    }

    @Test
    void everyAnswerIsOfOneVersion() {
        assertThat(run("embedding-service", "0"))
                .satisfiesExactly(
                        line -> assertThat(line).matches("at rest: p99 \\d+ us, of [1-9]\\d* requests"),
                        line -> assertThat(line).matches("while swapping: p99 \\d+ us, of [1-9]\\d* requests"),
                        line -> assertThat(line)
                                .matches("while the trainer restarts: p99 \\d+ us, of [1-9]\\d* requests"),
                        line -> assertThat(line).startsWith("p99 while swapping is "),
                        line -> assertThat(line)
                                .isEqualTo(
                                        "verified: 100 swaps and 1 restart of the trainer, with 0 failed and 0 mixed requests"));
    }

    @Test
    void onnxRuntimeSeesEachFetch() {
        assertThat(run("onnx-inference"))
                .containsExactly(
                        "step 1: the last output is 32512.0",
                        "step 2: the last output is 65024.0",
                        "step 3: the last output is 97536.0",
                        "verified: one ONNX tensor saw 3 steps' weights, with no copy");
    }

    @Test
    void bothServersGetEveryVersion() {
        assertThat(run("weight-sync"))
                .startsWith("both servers have version 1")
                .endsWith(
                        "both servers have version 5", "verified: 5 versions went from 4 ranks by rows to 2 by columns")
                .hasSize(6);
    }

    @Test
    void fourWorkersLearnWhatOneProcessDoes() {
        List<String> lines = run("parameter-server");

        assertThat(lines).hasSize(5).endsWith("verified: 4 workers reached the weights of one process");
        assertThat(loss(lines.get(3))).isLessThan(loss(lines.getFirst()) / 5);
    }

    private static List<String> run(String example, String... arguments) {
        Needs.command("bash");
        Needs.command("mvn");
        return Command.of("env", "VICEROY_JAVA_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
                .with(List.of(Needs.projectRoot().resolve("bin/example").toString(), example))
                .with(List.of(arguments))
                .run()
                .lines()
                .filter(line -> !line.startsWith("Building"))
                .toList();
    }

    private static double loss(String line) {
        return Double.parseDouble(line.substring(line.lastIndexOf(' ')));
    }
}
