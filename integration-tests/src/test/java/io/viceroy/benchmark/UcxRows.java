package io.viceroy.benchmark;

import static io.viceroy.benchmark.Scale.bandwidth;
import static io.viceroy.benchmark.Target.atLeast;
import static io.viceroy.benchmark.program.Statistic.MEAN;

import io.viceroy.benchmark.Nodes.Path;
import java.util.stream.Stream;

/** The ucx transport beside {@code ucx_perftest}, on the same library and over its tcp. */
final class UcxRows {
    private static final long BYTES = 1 << 20;
    private static final int DEPTH = 16;

    private UcxRows() {}

    static Stream<Row> all(Nodes nodes, Pace pace) {
        Ucx perftest = Ucx.overTcp(pace);
        return Stream.of(
                row(nodes, "read").against(perftest.get(BYTES, DEPTH).times(DEPTH), atLeast(0.9)),
                row(nodes, "write").against(perftest.put(BYTES, DEPTH).times(DEPTH), atLeast(0.9)));
    }

    private static Row row(Nodes nodes, String verb) {
        return new Row(
                Row.Group.UCX,
                "ucx-" + verb,
                "%ss of 1 MiB, %d at once".formatted(verb, DEPTH),
                bandwidth(DEPTH * BYTES),
                nodes.job(Path.UCX, MEAN, verb + "s", DEPTH, BYTES));
    }
}
