package io.viceroy.benchmark;

import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** The main class of {@code bin/benchmark-relays}. It starts itself again inside namespaces of its own. */
@Command(
        name = "bin/benchmark-relays",
        description = "Times many readers of one version over links that are all alike, with relays and without.")
public final class RelayBenchmark implements Callable<Integer> {
    private static final String INSIDE = "--inside";
    private static final int RANKS = 4;
    private static final int READERS = 16;
    private static final List<Integer> COUNTS = List.of(1, 2, 4, 8, READERS);
    private static final int MATRIX_MEBIBYTES = 8;
    private static final int UNLIMITED_MEGABITS = 100_000;
    private static final int WARM_UPS = 3;

    /** Time for all to be waiting, and for the drafts to be filled. */
    private static final Duration LEAD = Duration.ofSeconds(1);

    private enum Fault {
        NONE,
        KILLED_RELAY,
        SLOW_LINK
    }

    private record Work(int ranks, int columns, int readers, boolean relays, Fault fault) {}

    private record Result(Samples seconds, Samples copies) {}

    @Option(
            names = "--rounds",
            paramLabel = "N",
            description = "How often each row with relays is measured. Default: 3.")
    int rounds = 3;

    @Option(names = "--megabits", paramLabel = "N", description = "The speed of every link. Default: 100.")
    int megabits = 100;

    @Option(
            names = "--matrices",
            paramLabel = "N",
            description = "The model's size, in matrices of 8 MiB. Default: 16.")
    int matrices = 16;

    @Option(names = "--alone", description = "Leaves out the readers that pull directly, which take minutes.")
    boolean alone;

    @Option(
            names = "--gloo",
            paramLabel = "PYTHON",
            description = "Adds Gloo's broadcast, with a Python that has PyTorch.")
    Path python;

    @Option(names = "--chart", paramLabel = "FILE", description = "Draws time against the number of readers, in SVG.")
    Path chart;

    @Option(names = "-J", paramLabel = "OPTION", description = "A JVM option for the nodes.")
    List<String> jvmOptions = new ArrayList<>();

    @Option(names = INSIDE, hidden = true)
    boolean isInside;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Shows this help.")
    boolean help;

    @Spec
    CommandSpec spec;

    private final List<Station> trainers = new ArrayList<>();
    private final List<Station> readers = new ArrayList<>();
    private final Map<Work, Result> results = new LinkedHashMap<>();
    private final NavigableMap<Integer, Double> gloo = new TreeMap<>();
    private long number;

    public static void main(String[] arguments) {
        System.setOut(new PrintStream(System.out, true, StandardCharsets.UTF_8));
        System.exit(new CommandLine(new RelayBenchmark()).execute(arguments));
    }

    @Override
    public Integer call() throws IOException, InterruptedException {
        if (rounds < 1 || megabits < 10 || matrices < 1) {
            throw new ParameterException(
                    spec.commandLine(), "--rounds and --matrices must be at least 1, and --megabits 10");
        }
        if (!isInside) {
            return Switch.relaunch(
                    RelayBenchmark.class,
                    INSIDE,
                    spec.commandLine().getParseResult().originalArgs());
        }
        Switch.build(RANKS + READERS);
        IntStream.range(0, RANKS).forEach(host -> trainers.add(new Station(host, jvmOptions)));
        IntStream.range(RANKS, RANKS + READERS).forEach(host -> readers.add(new Station(host, jvmOptions)));
        measureAll();
        if (python != null) {
            gloo.putAll(Gloo.timeBroadcasts(python, matrices, COUNTS));
        }
        printTable();
        if (chart != null && !alone) {
            Files.writeString(
                    chart,
                    Chart.of(
                            "%d MiB to each reader, over links of %d Mb/s"
                                    .formatted(matrices * MATRIX_MEBIBYTES, megabits),
                            curve(true),
                            curve(false),
                            gloo));
        }
        return 0;
    }

    private void measureAll() throws InterruptedException {
        for (int ranks : List.of(1, RANKS)) {
            int columns = ranks == 1 ? 1 : 2;
            for (int rank = 0; rank < ranks; rank++) {
                trainers.get(rank).publish(nameFor(ranks), matrices, rank, ranks);
            }
            Work all = new Work(ranks, columns, READERS, true, Fault.NONE);
            warmUp(all);
            List<Integer> counts = ranks == 1 ? COUNTS : List.of(columns, READERS);
            for (int round = 0; round < rounds; round++) {
                for (int count : counts) {
                    measure(new Work(ranks, columns, count, true, Fault.NONE));
                    if (round == 0 && !alone) {
                        measure(new Work(ranks, columns, count, false, Fault.NONE));
                    }
                }
                measure(new Work(ranks, columns, READERS, true, Fault.SLOW_LINK));
                measure(new Work(ranks, columns, READERS, true, Fault.KILLED_RELAY));
                warmUp(all);
            }
        }
    }

    /** Every node dials, and compiles its code, before anything is timed. */
    private void warmUp(Work work) throws InterruptedException {
        limitAll(UNLIMITED_MEGABITS);
        plan(work);
        for (int times = results.isEmpty() ? WARM_UPS : 1; times > 0; times--) {
            double _ = run(work);
        }
        limitAll(megabits);
    }

    private void limitAll(int limit) {
        IntStream.range(0, RANKS + READERS).forEach(host -> Switch.limit(host, limit));
    }

    private void measure(Work work) throws InterruptedException {
        plan(work);
        long served = served();
        double seconds = run(work);
        double copies = (double) (served() - served) / Station.model(matrices).byteSize();
        Result result = results.computeIfAbsent(work, _ -> new Result(new Samples(), new Samples()));
        result.seconds.add(seconds);
        result.copies.add(copies);
        System.err.printf(Locale.ROOT, "%s: %.2f s, %.3f copies%n", work, seconds, copies);
    }

    private void plan(Work work) {
        joinAll(IntStream.range(0, work.readers)
                .mapToObj(each -> readers.get(each)
                        .plan(
                                nameFor(work.ranks),
                                matrices,
                                each % work.columns,
                                work.columns,
                                work.relays ? 0 : work.ranks)));
    }

    /** Returns the seconds from the commit until the last sound reader has the version, and checks every byte. */
    private double run(Work work) throws InterruptedException {
        long version = ++number;
        Map<Station, CompletableFuture<Long>> reads = new LinkedHashMap<>();
        readers.subList(0, work.readers).forEach(reader -> reads.put(reader, reader.read(version)));
        long atNanos = System.nanoTime() + LEAD.toNanos();
        long startNanos = Collections.max(
                joinAll(trainers.stream().limit(work.ranks).map(trainer -> trainer.commit(version, atNanos))));
        Optional<Station> victim = work.fault == Fault.NONE ? Optional.empty() : Optional.of(strike(work, startNanos));
        Optional<CompletableFuture<Long>> victimsRead = victim.map(reads::remove);
        long endNanos = Collections.max(joinAll(reads.values().stream()));
        joinAll(reads.keySet().stream().map(reader -> reader.verify(version)));
        if (work.fault == Fault.KILLED_RELAY) {
            readers.set(readers.indexOf(victim.orElseThrow()), new Station(victim.orElseThrow().host, jvmOptions));
        } else if (work.fault == Fault.SLOW_LINK) {
            Switch.limit(victim.orElseThrow().host, megabits);
            victimsRead.orElseThrow().join();
            victim.orElseThrow().verify(version).join();
        }
        return (endNanos - startNanos) / 1e9;
    }

    /** Halfway through, picks a reader that is serving another. */
    private Station strike(Work work, long startNanos) throws InterruptedException {
        Thread.sleep(Duration.ofNanos(startNanos + (long) (idealSeconds(work) / 2 * 1e9) - System.nanoTime()));
        for (Station reader : readers.reversed()) {
            long served = reader.bytesServed();
            Thread.sleep(50);
            if (reader.bytesServed() > served) {
                if (work.fault == Fault.KILLED_RELAY) {
                    reader.close();
                } else {
                    Switch.limit(reader.host, megabits / 10);
                }
                return reader;
            }
        }
        throw new IllegalStateException("no reader is relaying");
    }

    private double idealSeconds(Work work) {
        return 8.0 * Station.model(matrices).byteSize() / work.columns / (megabits * 1e6);
    }

    private long served() {
        return trainers.stream().mapToLong(Station::bytesServed).sum();
    }

    private static String nameFor(int ranks) {
        return "from-" + ranks;
    }

    private static <T> List<T> joinAll(Stream<CompletableFuture<T>> calls) {
        return calls.toList().stream().map(CompletableFuture::join).toList();
    }

    private void printTable() {
        System.out.println(
                "| Trainers | Readers | Fault | With relays | Of the link | To the fewest readers | Copies sent | Pulling directly | Copies sent | Gloo |");
        System.out.println("| --- ".repeat(10) + "|");
        results.forEach((work, result) -> {
            if (work.relays) {
                Result fewest = results.get(new Work(work.ranks, work.columns, work.columns, true, Fault.NONE));
                Optional<Result> direct = Optional.ofNullable(
                        results.get(new Work(work.ranks, work.columns, work.readers, false, work.fault)));
                System.out.println(Stream.of(
                                work.ranks == 1 ? "1" : work.ranks + " by rows",
                                work.readers + (work.columns == 1 ? "" : ", in pairs by columns"),
                                switch (work.fault) {
                                    case NONE -> "";
                                    case KILLED_RELAY -> "a relay is killed";
                                    case SLOW_LINK -> "a relay's link falls to a tenth";
                                },
                                "%s s (%s-%s)"
                                        .formatted(
                                                Report.number(result.seconds.median()),
                                                Report.number(result.seconds.lowest()),
                                                Report.number(result.seconds.highest())),
                                Math.round(100 * idealSeconds(work) / result.seconds.median()) + "%",
                                Report.number(result.seconds.median() / fewest.seconds.median()),
                                Report.number(result.copies.median()),
                                direct.map(each -> Report.number(each.seconds.median()) + " s")
                                        .orElse(""),
                                direct.map(each -> Report.number(each.copies.median()))
                                        .orElse(""),
                                work.ranks == 1 && work.fault == Fault.NONE && !gloo.isEmpty()
                                        ? Report.number(gloo.get(work.readers)) + " s"
                                        : "")
                        .collect(Collectors.joining(" | ", "| ", " |")));
            }
        });
    }

    private NavigableMap<Integer, Double> curve(boolean relays) {
        NavigableMap<Integer, Double> seconds = new TreeMap<>();
        results.forEach((work, result) -> {
            if (work.equals(new Work(1, 1, work.readers, relays, Fault.NONE))) {
                seconds.put(work.readers, result.seconds.median());
            }
        });
        return seconds;
    }
}
