package io.viceroy.fuzz;

import io.viceroy.file.FileHeaders;
import io.viceroy.internal.delta.DeltaLogs;
import io.viceroy.internal.transport.tcp.DataFrames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** What {@code bin/fuzz} runs. Each input goes to every parser of the target. */
public enum Target {
    HEADERS(FileHeaders.values()),
    HANDLES(Handles.values()),
    SLICES(new Slices(), new Addresses()),
    FRAMES(new ControlFrames(), new DataFrames()),
    DELTAS(new DeltaLogs());

    private static Target fuzzed;

    @SuppressWarnings("ImmutableEnumChecker") // Parsers keep no state.
    final List<Parser> parsers;

    Target(Parser... parsers) {
        this.parsers = List.of(parsers);
    }

    /** Writes the seeds of a target into a folder. */
    public static void main(String[] arguments) throws IOException {
        Path folder = Files.createDirectories(Path.of(arguments[1]));
        List<byte[]> seeds = new ArrayList<>();
        for (Parser parser : named(arguments[0]).parsers) {
            seeds.addAll(parser.seeds());
        }
        for (int seed = 0; seed < seeds.size(); seed++) {
            Files.write(folder.resolve("seed-" + seed), seeds.get(seed));
        }
    }

    public static void fuzzerInitialize(String[] arguments) {
        fuzzed = named(arguments[0]);
    }

    public static void fuzzerTestOneInput(byte[] input) throws IOException {
        for (Parser parser : fuzzed.parsers) {
            parser.accepts(input);
        }
    }

    private static Target named(String name) {
        return valueOf(name.toUpperCase(Locale.ROOT));
    }
}
