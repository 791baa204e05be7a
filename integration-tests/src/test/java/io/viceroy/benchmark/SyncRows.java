package io.viceroy.benchmark;

import static io.viceroy.benchmark.Row.Group.SYNC;
import static io.viceroy.benchmark.program.Statistic.MEAN;

import io.viceroy.benchmark.program.Planner;
import io.viceroy.benchmark.program.Servers;
import io.viceroy.benchmark.program.Trainers;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** Weights that go from one sharding to another. */
final class SyncRows {
    private final Workers workers;
    private final List<String> jvmOptions;
    private final Pace pace;

    SyncRows(Workers workers, List<String> jvmOptions, Pace pace) {
        this.workers = workers;
        this.jvmOptions = jvmOptions;
        this.pace = pace;
    }

    Stream<Row> all() {
        return Stream.of(sync("tcp"), sync("shm"), planning(), preparing());
    }

    private Row sync(String transport) {
        return new Row(
                        SYNC,
                        transport + "-sync",
                        "a version of 2 GiB in 300 tensors, from 4 ranks by rows to 2 by columns",
                        Scale.bandwidth(Trainers.BYTES),
                        servers(transport, "sync-by-name"))
                .against(servers(transport, "read").named("one contiguous read for each reader"), Target.atLeast(0.85))
                .beside(servers(transport, "sync").named("from a list of addresses"));
    }

    private Row planning() {
        return new Row(
                        SYNC,
                        "planning",
                        "plans for 100,000 tensors, from 16 ranks by rows to all of 8 by columns",
                        Scale.MILLISECONDS,
                        viceroy(() -> workers.single(Planner.class).ask(pace, MEAN, "plan", 100_000, 16, 8)))
                .limitedTo(Target.under(2000));
    }

    private Row preparing() {
        return new Row(
                SYNC,
                "preparing",
                "one of those readers, from the 16 addresses to a batch that is ready to run",
                Scale.MILLISECONDS,
                viceroy(() -> workers.single(Planner.class).ask(pace, MEAN, "prepare", 100_000, 16, 8)));
    }

    private Contender servers(String transport, String job) {
        return viceroy(() -> {
            Worker trainers = workers.get("trainers", Trainers.class, jvmOptions, Map.of());
            return workers.get(
                            transport + " servers", Servers.class, jvmOptions, Map.of(), transport, trainers.greeting())
                    // A sync takes so long that the usual warm-up would leave the JIT compiler still busy.
                    .ask(new Pace(pace.slice(), pace.warmUp().multipliedBy(job.equals("read") ? 1 : 8)), MEAN, job);
        });
    }

    private static Contender viceroy(Callable<Double> cost) {
        return new Contender("Viceroy", cost, Optional.empty(), true);
    }
}
