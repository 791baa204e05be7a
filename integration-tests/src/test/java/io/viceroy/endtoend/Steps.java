package io.viceroy.endtoend;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.cli.Main;
import io.viceroy.testing.Command;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** What a user types, each command in a JVM of its own. Inputs and results are files in one folder. */
record Steps(Path folder, String transport) {
    static final String GENERATED_TARGET = "embedding";
    static final String SAMPLE_TARGET = "int32_35";

    /** A running {@code viceroy serve}. */
    record Owner(Process process, String address) implements AutoCloseable {
        @Override
        public void close() {
            process.destroy();
            assertThat(process.onExit().join().exitValue())
                    .as("the owner's status after SIGTERM")
                    .isZero();
        }
    }

    Path token() {
        return folder.resolve("token");
    }

    Path model() {
        return folder.resolve("model.safetensors");
    }

    Path patch(String target) {
        return folder.resolve(target + ".npy");
    }

    Path before() {
        return folder.resolve("before.safetensors");
    }

    Path after() {
        return folder.resolve("after.safetensors");
    }

    Path stats() {
        return folder.resolve("stats.json");
    }

    /** Returns the public sample, or nothing if there are no samples. */
    static List<Path> sample() {
        String samples = System.getProperty("test.samples", "");
        return samples.isEmpty() ? List.of() : List.of(Path.of(samples, "model.safetensors"));
    }

    Owner serve(String host) throws IOException {
        Command serve = viceroy("serve", "--writable", "--listen", host + ":0", model().toString())
                .with(sample().stream().map(Path::toString).toList());
        Path errors = folder.resolve("serve.log");
        Process process =
                new ProcessBuilder(serve.words()).redirectError(errors.toFile()).start();
        String line = String.valueOf(process.inputReader(UTF_8).readLine());
        if (!line.startsWith("ready " + host + ":")) {
            process.destroyForcibly();
            throw new AssertionError("the owner said '" + line + "', and: " + Files.readString(errors));
        }
        return new Owner(process, line.substring("ready ".length()));
    }

    void get(String address, Path file) {
        viceroy("get", address, "-o", file.toString()).run();
    }

    void put(String address) {
        viceroy(
                        "put",
                        address,
                        GENERATED_TARGET + "[100:356, 256:]",
                        patch(GENERATED_TARGET).toString())
                .run();
        if (!sample().isEmpty()) {
            viceroy("put", address, SAMPLE_TARGET, patch(SAMPLE_TARGET).toString())
                    .run();
        }
    }

    void saveStats(String address) throws IOException {
        Files.writeString(stats(), viceroy("stats", address, "--json").run());
    }

    private Command viceroy(String... arguments) {
        List<String> flags = Stream.concat(
                        Command.JVM_FLAGS.stream(), Stream.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"))
                .toList();
        return Command.java(flags, Main.class, arguments)
                .with(List.of("--transport", transport, "--token-file", token().toString(), "--timeout", "2m"));
    }
}
