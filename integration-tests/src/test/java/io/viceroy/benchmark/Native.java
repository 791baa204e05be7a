package io.viceroy.benchmark;

import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The floors that are written in C. Each is compiled when a run first needs it. */
final class Native {
    private static final Map<String, Path> built = new HashMap<>();

    private Native() {}

    static Path compile(String name, String... options) throws IOException {
        if (!built.containsKey(name)) {
            Path module = Needs.projectRoot().resolve("integration-tests");
            Path output = Files.createDirectories(module.resolve("target")).resolve(name);
            Path source = module.resolve("src/test/c/" + name + ".c");
            List<String> words = List.of("gcc", "-O2", "-Wall", "-o", output.toString(), source.toString());
            Programs.run(Stream.concat(words.stream(), Stream.of(options)).toList(), Map.of());
            built.put(name, output);
        }
        return built.get(name);
    }
}
