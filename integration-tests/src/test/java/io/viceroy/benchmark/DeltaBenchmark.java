package io.viceroy.benchmark;

import io.viceroy.benchmark.DeltaHost.Way;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.SequencedMap;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** The main class of {@code bin/benchmark-deltas}. It starts itself again inside namespaces of its own. */
@Command(name = "bin/benchmark-deltas", description = "Measures deltas on consecutive steps of a real model.")
public final class DeltaBenchmark implements Callable<Integer> {
    private static final String INSIDE = "--inside";
    private static final int UNLIMITED_MEGABITS = 100_000;
    private static final int WARM_UPS = 8;

    /** Time for the reader to be waiting. */
    private static final Duration LEAD = Duration.ofMillis(100);

    private record Result(Samples syncMillis, Samples publishMillis) {
        Result() {
            this(new Samples(), new Samples());
        }
    }

    @Parameters(hidden = true)
    Path folder;

    @Option(names = "--rounds", paramLabel = "N", description = "How often each row is measured. Default: 10.")
    int rounds = 10;

    @Option(names = "--megabits", paramLabel = "N", description = "The speed of the limited link. Default: 1000.")
    int megabits = 1000;

    @Option(names = "--pretrained", description = "Takes the steps from the published weights, of which fewer change.")
    boolean isPretrained;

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

    private List<Path> files;
    private DeltaHost trainer;
    private int port = 7400;

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new DeltaBenchmark()).execute(arguments));
    }

    @Override
    public Integer call() throws IOException, InterruptedException {
        if (rounds < 1 || megabits < 10) {
            throw new ParameterException(spec.commandLine(), "--rounds must be at least 1, and --megabits 10");
        }
        if (!isInside) {
            return Switch.relaunch(
                    DeltaBenchmark.class,
                    INSIDE,
                    spec.commandLine().getParseResult().originalArgs());
        }
        try (Stream<Path> listed = Files.list(folder.resolve(isPretrained ? "pretrained" : "new"))) {
            files = listed.sorted().toList();
        }
        Switch.build(2);
        try (DeltaHost publishing = new DeltaHost(0, files, jvmOptions);
                DeltaHost near = new DeltaHost(0, files, jvmOptions);
                DeltaHost far = new DeltaHost(1, files, jvmOptions)) {
            trainer = publishing;
            measureSizes(near);
            System.out.println();
            System.out.println("| Link | Step | Reader | With deltas | In full | Ratio | Publish, with | Without |");
            System.out.println("| --- ".repeat(8) + "|");
            compare(megabits + " Mb/s", far, "tcp", false, false);
            compare(megabits + " Mb/s", far, "tcp", true, false);
            compare("loopback tcp", near, "tcp", false, false);
            compare("loopback tcp", near, "tcp", false, true);
            compare("shm", near, "shm", false, false);
        }
        return 0;
    }

    /** Goes through the steps forwards and backwards, so that each follows a neighbour. */
    private int stepOf(long number) {
        int last = files.size() - 1;
        return last - Math.abs((int) (number % (2L * last)) - last);
    }

    private Way open(DeltaHost reader, String transport, String deltas, boolean follows) {
        Way way = new Way(++port, transport, deltas, follows);
        String host = reader.host == trainer.host ? "127.0.0.1" : Switch.addressOf(trainer.host);
        trainer.open(way, host);
        reader.plan(way, host);
        return way;
    }

    private void measureSizes(DeltaHost reader) throws IOException, InterruptedException {
        Way way = open(reader, "tcp", "auto", false);
        long number = 0;
        for (; number < WARM_UPS; number++) {
            step(reader, way, number, stepOf(number), new Result());
        }
        long modelBytes = trainer.modelBytes();
        Samples percentChanged = new Samples();
        Samples ours = new Samples();
        Samples zstds = new Samples();
        Samples rates = new Samples();
        for (int round = 0; round < rounds; round++, number++) {
            rates.add((double) modelBytes / trainer.timeEncoding(way, number, stepOf(number)));
            reader.read(way, number, stepOf(number)).join();
        }
        for (int round = 1; round < files.size(); round++, number++) {
            trainer.publish(way, number, stepOf(number));
            long received = reader.read(way, number, stepOf(number)).join().bytes();
            Path xor = Files.createTempFile("viceroy-xor", "");
            try {
                long changes = trainer.writeXor(stepOf(number - 1), stepOf(number), xor.toString());
                percentChanged.add(100.0 * changes * Short.BYTES / modelBytes);
                ours.add((double) received / changes);
                zstds.add((double) compressedSize(xor) / changes);
            } finally {
                Files.delete(xor);
            }
        }
        end(reader, way);
        System.out.printf(
                Locale.ROOT,
                "The model has %d bytes, and %s%% of its elements change in a step.%n",
                modelBytes,
                cell(percentChanged));
        System.out.printf(
                "A reader gets %s bytes for each change. XOR with zstd -1 takes %s, so the ratio is %s.%n",
                cell(ours), cell(zstds), Report.number(ours.median() / zstds.median()));
        System.out.printf("One thread compares and encodes %s GB/s.%n", cell(rates));
    }

    private static long compressedSize(Path file) throws IOException, InterruptedException {
        Process zstd = new ProcessBuilder("zstd", "-1", "--stdout", file.toString()).start();
        long bytes = zstd.getInputStream().transferTo(OutputStream.nullOutputStream());
        if (zstd.waitFor() != 0) {
            throw new IOException("zstd failed");
        }
        return bytes;
    }

    private void compare(String link, DeltaHost reader, String transport, boolean follows, boolean allChange)
            throws InterruptedException {
        SequencedMap<Way, Result> results = new LinkedHashMap<>();
        Stream.of("auto", "off").forEach(deltas -> results.put(open(reader, transport, deltas, follows), new Result()));
        for (long number = 0; number < WARM_UPS + rounds; number++) {
            Switch.limit(1, number < WARM_UPS ? UNLIMITED_MEGABITS : megabits);
            int step = allChange && number % 2 == 1 ? DeltaHost.NOISE : stepOf(number);
            // Whoever goes second finds the step's pages warm.
            for (Way way : number / 2 % 2 == 0
                    ? results.sequencedKeySet()
                    : results.sequencedKeySet().reversed()) {
                step(reader, way, number, step, number < WARM_UPS ? new Result() : results.get(way));
            }
        }
        results.keySet().forEach(way -> end(reader, way));
        Result with = List.copyOf(results.values()).getFirst();
        Result without = List.copyOf(results.values()).getLast();
        System.out.printf(
                "| %s | %s | %s | %s ms | %s ms | %s | %s ms | %s ms |%n",
                link,
                allChange ? "all changed" : "AdamW",
                follows ? "`Follower`" : "`VersionSync`",
                cell(with.syncMillis),
                cell(without.syncMillis),
                Report.number(with.syncMillis.median() / without.syncMillis.median()),
                cell(with.publishMillis),
                cell(without.publishMillis));
    }

    private void step(DeltaHost reader, Way way, long number, int step, Result result) throws InterruptedException {
        CompletableFuture<DeltaHost.Arrival> arrival = reader.read(way, number, step);
        Thread.sleep(LEAD);
        DeltaHost.Publication publication = trainer.publish(way, number, step);
        result.syncMillis.add((arrival.join().nanos() - publication.endNanos()) / 1e6);
        result.publishMillis.add((publication.endNanos() - publication.startNanos()) / 1e6);
    }

    private void end(DeltaHost reader, Way way) {
        reader.end(way);
        trainer.end(way);
    }

    private static String cell(Samples samples) {
        return "%s (%s-%s)"
                .formatted(
                        Report.number(samples.median()),
                        Report.number(samples.lowest()),
                        Report.number(samples.highest()));
    }
}
