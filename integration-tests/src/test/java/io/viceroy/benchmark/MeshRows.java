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
    private final Peers peers;
    private final Pace pace;

    MeshRows(Workers workers, List<String> jvmOptions, Peers peers, Pace pace) {
        this.peers = peers;
        this.workers = workers;
        this.jvmOptions = jvmOptions;
        // Nine JVMs compile the same code, on whatever cores there are.
        this.pace = new Pace(pace.slice(), pace.warmUp().multipliedBy(6));
    }

    Stream<Row> all() {
        return Stream.of(againstMonarch(2), call(4), againstMonarch(8));
    }

    private Row againstMonarch(int processes) {
        return call(processes)
                .against(peers.job(Peers.Peer.MONARCH_CALLS, Statistic.MEDIAN, "call", processes), Target.atMost(0.5));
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
