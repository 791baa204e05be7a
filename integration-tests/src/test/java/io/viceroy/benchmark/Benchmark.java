package io.viceroy.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.benchmark.Row.Group;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** The main class of {@code bin/benchmark}. A missed target is a result: only a measurement that fails exits with 1. */
@Command(
        name = "bin/benchmark",
        description = "Measures Viceroy, its peers and the floor in turn, and prints a Markdown table.")
public final class Benchmark implements Callable<Integer> {
    @Spec
    CommandSpec spec;

    @Parameters(
            paramLabel = "GROUP|ROW",
            description = "headline, tcp, tls, shm, verbs, fabric, ucx, pieces, also, sync, cast, mesh, or"
                    + " single rows. Default: all.")
    List<String> names = new ArrayList<>();

    @Option(names = "--rounds", paramLabel = "N", description = "How often each is measured. Default: 5.")
    int rounds = 5;

    @Option(names = "--millis", paramLabel = "N", description = "About how long a measurement lasts. Default: 500.")
    int millis = 500;

    @Option(
            names = "-J",
            paramLabel = "OPTION",
            description = "A JVM option for Viceroy's nodes, such as -J-XX:StartFlightRecording.")
    List<String> nodeOptions = new ArrayList<>();

    @Option(names = "--alone", description = "Leaves out the peers and the floors.")
    boolean alone;

    @Option(
            names = "--install",
            description = "First fetches the peers: UCX and PyTorch with micromamba, the others with pip.")
    boolean install;

    @Option(names = "--summary", description = "Prints a short table of the headline rows before the whole table.")
    boolean summary;

    @Option(names = "--chart", paramLabel = "FILE", description = "Draws the headline rows as bars, in SVG.")
    Path chart;

    @Option(names = "--list", description = "Names the rows, and measures nothing.")
    boolean list;

    @Option(names = Emulated.INSIDE, hidden = true)
    boolean inGuest;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Shows this help.")
    boolean help;

    public static void main(String[] arguments) {
        // The table is for a UTF-8 page, and a guest has no locale.
        System.setOut(new PrintStream(System.out, true, UTF_8));
        System.setErr(new PrintStream(System.err, true, UTF_8));
        System.exit(new CommandLine(new Benchmark())
                .setExecutionExceptionHandler((failure, _, _) -> {
                    System.err.println("benchmark: " + failure.getMessage());
                    return 1;
                })
                .execute(arguments));
    }

    @Override
    public Integer call() throws IOException {
        if (rounds < 1 || millis < 1) {
            throw new ParameterException(spec.commandLine(), "--rounds and --millis must be at least 1");
        }
        if (chart != null && !Files.isDirectory(chart.toAbsolutePath().resolveSibling(""))) {
            throw new ParameterException(
                    spec.commandLine(), "The folder of --chart %s does not exist".formatted(chart));
        }
        if (install) {
            Ucx.install();
            Peers.install();
        }
        Pace pace = inGuest ? Pace.emulated(Duration.ofMillis(millis)) : Pace.direct(Duration.ofMillis(millis));
        List<Row> rows;
        List<Rounds.Result> results = new ArrayList<>();
        Report report = new Report();
        try (Workers workers = new Workers()) {
            rows = select(new Rows(workers, new Nodes(workers, nodeOptions, pace), pace).all());
            if (list) {
                rows.forEach(row -> System.out.printf("%-8s%-22s%s%n", row.group(), row.name(), row.work()));
                return 0;
            }
            rows.stream().flatMap(Row::lacks).distinct().forEach(System.err::println);
            List<Row> here = rows.stream().filter(row -> !needsGuest(row)).toList();
            // One group at a time, since the programs of all groups together would not fit in memory.
            for (Group group : here.stream().map(Row::group).distinct().toList()) {
                results.addAll(Rounds.measure(
                        here.stream().filter(row -> row.group() == group).toList(), rounds));
                workers.close();
            }
        }
        results.forEach(report::add);
        List<Headline> headlines = Headline.among(results);
        List<Row> emulated = rows.stream().filter(this::needsGuest).toList();
        try {
            if (!emulated.isEmpty()) {
                Emulated.measure(guestArguments(emulated), report);
            }
        } finally {
            if (summary) {
                Headline.table(headlines).forEach(System.out::println);
                System.out.println();
            }
            report.table().forEach(System.out::println);
            if (chart != null) {
                Files.writeString(chart, BarChart.of(headlines));
            }
        }
        return report.hasFailure() && !inGuest ? 1 : 0;
    }

    private List<Row> select(List<Row> all) {
        for (String name : names) {
            if (all.stream().noneMatch(row -> row.answersTo(name))) {
                throw new ParameterException(
                        spec.commandLine(), "No group or row is called '%s': --list names them".formatted(name));
            }
        }
        return all.stream()
                .filter(row -> names.isEmpty() || names.stream().anyMatch(row::answersTo))
                .map(row -> alone ? row.withoutOthers() : row)
                .toList();
    }

    private boolean needsGuest(Row row) {
        return row.group() == Group.VERBS && !inGuest && row.subject().lack().isEmpty();
    }

    private List<String> guestArguments(List<Row> rows) {
        List<String> arguments = new ArrayList<>(List.of("--rounds=" + rounds, "--millis=" + millis));
        if (alone) {
            arguments.add("--alone");
        }
        nodeOptions.forEach(option -> arguments.add("-J" + option));
        rows.forEach(row -> arguments.add(row.name()));
        return arguments;
    }
}
