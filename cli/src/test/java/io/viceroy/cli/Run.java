package io.viceroy.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** The command in a process of its own, as a user runs it. */
final class Run implements AutoCloseable {
    private final Path errorFile = Files.createTempFile("viceroy", ".err");
    private final Process process;
    private final BufferedReader output;

    Run(Path folder, List<String> command) throws IOException {
        process = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectError(errorFile.toFile())
                .start();
        output = process.inputReader(UTF_8);
    }

    static Run start(Path folder, String... arguments) throws IOException {
        return new Run(folder, command(List.of(), arguments));
    }

    static List<String> command(List<String> jvmOptions, String... arguments) {
        List<String> command = new ArrayList<>(
                List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(jvmOptions);
        command.addAll(List.of(
                "--enable-native-access=ALL-UNNAMED",
                "--sun-misc-unsafe-memory-access=allow",
                "-XX:TieredStopAtLevel=1",
                "-Dstdout.encoding=UTF-8",
                "-cp",
                System.getProperty("java.class.path"),
                Main.class.getName()));
        command.addAll(List.of(arguments));
        return command;
    }

    /** Returns the output of a command that must succeed in silence. */
    static String ok(Path folder, String... arguments) throws Exception {
        try (Run run = start(folder, arguments)) {
            String text = run.finish(0);
            assertThat(run.errors()).isEmpty();
            return text;
        }
    }

    static JsonNode json(Path folder, String... arguments) throws Exception {
        return new ObjectMapper().readTree(ok(folder, arguments));
    }

    /** Returns the one line of a command that must fail. */
    static String failure(Path folder, String... arguments) throws Exception {
        try (Run run = start(folder, arguments)) {
            assertThat(run.finish(1)).isEmpty();
            assertThat(run.errors()).startsWith("viceroy: ").hasLineCount(1).doesNotContain("Exception");
            return run.errors();
        }
    }

    ProcessHandle handle() {
        return process.toHandle();
    }

    String nextLine() throws IOException {
        String line = output.readLine();
        assertThat(line).as(errors()).isNotNull();
        return line;
    }

    String address() throws IOException {
        String line = nextLine();
        assertThat(line).matches("ready 127\\.0\\.0\\.1:[1-9][0-9]*");
        return line.substring("ready ".length());
    }

    /** Waits for the process to end with a status, and returns the rest of its output. */
    String finish(int status) throws Exception {
        String text = output.lines().collect(Collectors.joining("\n"));
        assertThat(process.waitFor(1, MINUTES)).isTrue();
        assertThat(process.exitValue()).as(errors()).isEqualTo(status);
        return text;
    }

    String errors() throws IOException {
        return Files.readString(errorFile);
    }

    @Override
    public void close() throws IOException {
        process.destroyForcibly().onExit().join();
        Files.delete(errorFile);
    }
}
