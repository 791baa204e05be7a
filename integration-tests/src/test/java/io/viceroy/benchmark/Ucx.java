package io.viceroy.benchmark;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** {@code ucx_perftest} as a contender. Its overall figures include the flush that completes the last operation. */
final class Ucx {
    /** By default, UCX emulates a get with messages of 8 KiB, and is about four times slower at large ones. */
    static final Map<String, String> FASTEST_OVER_TCP =
            Map.of("UCX_RMA_PPLN_ENABLE", "y", "UCX_TCP_TX_SEG_SIZE", "1m", "UCX_TCP_RX_SEG_SIZE", "1m");

    private static final String TCP_VERSION = "1.22";
    private static final Pattern VERSION = Pattern.compile("(?i)version:? (\\d+\\.\\d+)");
    private static final int MEDIAN_MICROS_COLUMN = 1;
    private static final int OVERALL_MICROS_COLUMN = 3;

    /** Roughly what an operation costs. It only decides how many are run. */
    private record Guess(double nanosEach, double nanosPerByte) {}

    private final Optional<Path> program;
    private final String name;
    private final Optional<String> lack;
    private final Map<String, String> environment;
    private final Guess guess;
    private final Pace pace;

    private Ucx(Optional<Path> program, String mend, Map<String, String> environment, Guess guess, Pace pace) {
        this.program = program;
        this.name = "UCX" + program.map(Ucx::version).orElse("");
        this.lack = program.isPresent() ? Optional.empty() : Optional.of(mend);
        this.environment = environment;
        this.guess = guess;
        this.pace = pace;
    }

    /** With UCX's defaults, which the ucx transport has too. */
    static Ucx overTcp(Pace pace) {
        return overTcp(pace, Map.of());
    }

    static Ucx overTcp(Pace pace, Map<String, String> settings) {
        Map<String, String> environment = new HashMap<>(Map.of("UCX_TLS", "tcp", "UCX_NET_DEVICES", "lo"));
        environment.putAll(settings);
        return new Ucx(
                Optional.of(cache().resolve("bin/ucx_perftest")).filter(Files::isExecutable),
                "UCX %s is missing. To fetch it from conda-forge into %s, run: bin/benchmark --install"
                        .formatted(TCP_VERSION, cache()),
                environment,
                new Guess(15_000, 0.5),
                pace);
    }

    /** Returns the environment in which a JVM loads the library of {@link #overTcp}. */
    static Map<String, String> libraryOverTcp() {
        return Map.of("LD_LIBRARY_PATH", cache().resolve("lib").toString());
    }

    Optional<String> lack() {
        return lack;
    }

    static Ucx overSharedMemory(Pace pace) {
        return new Ucx(
                Programs.find("ucx_perftest"),
                Programs.missing("ucx_perftest", "ucx-utils"),
                Map.of("UCX_TLS", "shm"),
                new Guess(60, 0.08),
                pace);
    }

    static void install() throws IOException {
        Cache.installConda("ucx=" + TCP_VERSION);
    }

    /** Returns the median time of a get, each begun when the one before has completed. */
    Contender latency(long bytes) {
        return test("ucp_get", bytes, 1, MEDIAN_MICROS_COLUMN);
    }

    Contender get(long bytes, int outstanding) {
        return test("ucp_get", bytes, outstanding, OVERALL_MICROS_COLUMN);
    }

    /** A put counts as complete once its source can be used again, so it need not wait for the target as a write does. */
    Contender put(long bytes) {
        return put(bytes, 1);
    }

    Contender put(long bytes, int outstanding) {
        // The test ends with one more put of the full size, which it times but does not count.
        double puts = (double) iterations(bytes);
        return test("ucp_put_bw", bytes, outstanding, OVERALL_MICROS_COLUMN).times(puts / (puts + 1));
    }

    private Contender test(String test, long bytes, int outstanding, int column) {
        long iterations = iterations(bytes);
        return Contender.other(name, lack, () -> {
            List<String> words = List.of(
                    program.orElseThrow().toString(),
                    "-t" + test,
                    "-s" + bytes,
                    "-O" + outstanding,
                    "-n" + iterations,
                    "-w" + Math.ceilDiv(iterations, 10),
                    "-f",
                    "-v");
            List<Integer> cores = Programs.cores();
            String output = Programs.runPair(
                    pinned(words, cores.getFirst()), pinned(words, cores.get(1 % cores.size())), environment);
            return 1e3 * Programs.figure(output, column);
        });
    }

    private static List<String> pinned(List<String> words, int core) {
        return Stream.concat(words.stream(), Stream.of("-c" + core)).toList();
    }

    private long iterations(long bytes) {
        return pace.iterations(guess.nanosEach() + guess.nanosPerByte() * bytes, 2);
    }

    private static String version(Path program) {
        try {
            Matcher found = VERSION.matcher(
                    Programs.run(List.of(program.resolveSibling("ucx_info").toString(), "-v"), Map.of()));
            return found.find() ? " " + found.group(1) : "";
        } catch (IOException e) {
            return " of an unknown version";
        }
    }

    private static Path cache() {
        return Cache.folder("ucx-" + TCP_VERSION);
    }
}
