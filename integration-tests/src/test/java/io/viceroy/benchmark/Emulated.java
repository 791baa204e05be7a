package io.viceroy.benchmark;

import io.viceroy.testing.SoftRoce;
import java.util.List;
import java.util.stream.Stream;

/** Runs the whole command once more inside a Soft-RoCE guest, so that all rounds of all contenders share one boot. */
final class Emulated {
    static final String INSIDE = "--in-guest";

    private Emulated() {}

    static void measure(List<String> arguments, Report report) {
        System.err.println("Booting a Soft-RoCE guest, which says nothing until it has finished...");
        String output;
        try {
            output = SoftRoce.ONE_HOST.main(
                    Benchmark.class,
                    Stream.concat(Stream.of(INSIDE), arguments.stream()).toArray(String[]::new));
        } catch (AssertionError e) {
            throw new IllegalStateException(e.getMessage(), e);
        }
        output.lines().filter(line -> !report.adopt(line)).forEach(System.err::println);
    }
}
