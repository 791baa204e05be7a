package io.viceroy.benchmark;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** perftest as a contender, inside a Soft-RoCE guest. */
final class Perftest {
    private static final int TYPICAL_MICROS_COLUMN = 4;
    private static final int AVERAGE_MEBIBYTES_PER_SECOND_COLUMN = 3;
    private static final double GUESSED_ROUND_TRIP_NANOS = 80_000;
    private static final double GUESSED_NANOS_PER_BYTE = 12;
    private static final int FEWEST_ITERATIONS = 5;

    private final Pace pace;

    Perftest(Pace pace) {
        this.pace = pace;
    }

    Contender readLatency(long bytes) {
        String program = "ib_read_lat";
        long iterations = pace.iterations(GUESSED_ROUND_TRIP_NANOS, FEWEST_ITERATIONS);
        return Contender.other(
                program,
                Programs.lack(program, "perftest"),
                () -> 1e3 * Programs.figure(run(program, bytes, iterations), TYPICAL_MICROS_COLUMN));
    }

    /** Returns the time of each operation in a stream of them. */
    Contender stream(String verb, long bytes, int depth) {
        String program = "ib_" + verb + "_bw";
        long iterations = pace.iterations(GUESSED_NANOS_PER_BYTE * bytes, Math.max(FEWEST_ITERATIONS, depth));
        return Contender.other(program, Programs.lack(program, "perftest"), () -> {
            String output = run(program, bytes, iterations, "--tx-depth=" + depth, "--noPeak");
            return 1e9 * bytes / (Programs.figure(output, AVERAGE_MEBIBYTES_PER_SECOND_COLUMN) * (1 << 20));
        });
    }

    private static String run(String program, long bytes, long iterations, String... more)
            throws IOException, InterruptedException {
        // The guest's IPv4 address, which Viceroy chooses too, has the index 1.
        List<String> words = Stream.concat(
                        Stream.of(program, "--gid-index=1", "--CPU-freq", "--size=" + bytes, "--iters=" + iterations),
                        Stream.of(more))
                .toList();
        return Programs.runPair(words, Map.of());
    }
}
