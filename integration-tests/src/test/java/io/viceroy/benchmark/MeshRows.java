package io.viceroy.benchmark;

import io.viceroy.benchmark.program.Caller;
import io.viceroy.benchmark.program.Statistic;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** A controller's call, to each of its forked processes and back. */
final class MeshRows {
    private final Workers workers;
    private final List<String> jvmOptions;
    private final Pace pace;

    MeshRows(Workers workers, List<String> jvmOptions, Pace pace) {
        this.workers = workers;
        this.jvmOptions = jvmOptions;
        // Nine JVMs compile the same code, on whatever cores there are.
        this.pace = new Pace(pace.slice(), pace.warmUp().multipliedBy(6));
    }

    Stream<Row> all() {
        return Stream.of(2, 4, 8).map(this::call);
    }

    private Row call(int processes) {
        Callable<Double> cost = () -> workers.get("controller", Caller.class, jvmOptions, Map.of())
                .ask(pace, Statistic.MEDIAN, "call", processes);
        return new Row(
                Row.Group.MESH,
                "call-" + processes,
                "a call on " + processes + " processes",
                Scale.MICROSECONDS,
                new Contender("Viceroy", cost, Optional.empty(), true));
    }
}
