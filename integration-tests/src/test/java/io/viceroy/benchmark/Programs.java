package io.viceroy.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Finds and runs other programs. */
final class Programs {
    /** Enough for a node to start in an emulated guest of a busy machine. */
    static final Duration PATIENCE = Duration.ofMinutes(10);

    private static final String LISTENING = "0A";

    /** Closed once the process has done in time what it was to do. */
    interface Deadline extends AutoCloseable {
        @Override
        void close();
    }

    private Programs() {}

    static Optional<Path> find(String name) {
        return Arrays.stream(System.getenv("PATH").split(File.pathSeparator))
                .map(folder -> Path.of(folder, name))
                .filter(Files::isExecutable)
                .findFirst();
    }

    static Optional<String> lack(String name, String debianPackage) {
        return find(name).isPresent() ? Optional.empty() : Optional.of(missing(name, debianPackage));
    }

    static String missing(String what, String debianPackage) {
        return "%s is missing. On Debian, run: apt-get install %s".formatted(what, debianPackage);
    }

    static ProcessBuilder builder(List<String> words, Map<String, String> environment) {
        ProcessBuilder builder = new ProcessBuilder(words);
        builder.environment().putAll(environment);
        return builder;
    }

    static Deadline endAfter(Process process, Duration limit) {
        CompletableFuture<Void> inTime = new CompletableFuture<>();
        var _ = inTime.orTimeout(limit.toMillis(), TimeUnit.MILLISECONDS).exceptionally(_ -> {
            // A child would keep the output open.
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.destroyForcibly();
            return null;
        });
        return () -> inTime.complete(null);
    }

    /** Runs a program to its end, and returns its output. */
    static String run(List<String> words, Map<String, String> environment) throws IOException {
        return finish(words, start(words, environment));
    }

    /** Runs both sides of a benchmark in the style of perftest, and returns the client's output. */
    static String runPair(List<String> words, Map<String, String> environment)
            throws IOException, InterruptedException {
        return runPair(words, words, environment);
    }

    static String runPair(List<String> words, List<String> clientWords, Map<String, String> environment)
            throws IOException, InterruptedException {
        int port = freePort();
        Process server =
                start(Stream.concat(words.stream(), Stream.of("-p", "" + port)).toList(), environment);
        try (Deadline _ = endAfter(server, PATIENCE)) {
            // Connecting to find out would use up the one connection that the server accepts.
            while (!isListenedOn(port)) {
                if (server.waitFor(Duration.ofMillis(20))) {
                    throw new IOException(words.getFirst() + " did not listen: " + finish(words, server));
                }
            }
            String output = run(
                    Stream.concat(clientWords.stream(), Stream.of("-p", "" + port, "127.0.0.1"))
                            .toList(),
                    environment);
            finish(words, server);
            return output;
        } finally {
            server.destroyForcibly();
        }
    }

    /** Returns the cores on which this process may run. */
    static List<Integer> cores() throws IOException {
        String key = "Cpus_allowed_list:";
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith(key))
                .flatMap(line -> Stream.of(line.substring(key.length()).strip().split(",", -1)))
                .map(range ->
                        Stream.of(range.split("-", -1)).map(Integer::valueOf).toList())
                .flatMap(ends ->
                        IntStream.rangeClosed(ends.getFirst(), ends.getLast()).boxed())
                .toList();
    }

    /** Returns a column of the last line that is all numbers. */
    static double figure(String output, int column) throws IOException {
        return output.lines()
                .map(String::strip)
                .filter(line -> line.matches("\\d[\\d.,\\s]*"))
                .map(line -> line.split("[,\\s]+"))
                .filter(fields -> fields.length > column)
                .reduce((_, later) -> later)
                .map(fields -> Double.parseDouble(fields[column]))
                .orElseThrow(() -> new IOException("there is no result in: " + output));
    }

    private static Process start(List<String> words, Map<String, String> environment) throws IOException {
        return builder(words, environment).redirectErrorStream(true).start();
    }

    private static String finish(List<String> words, Process process) throws IOException {
        try (Deadline _ = endAfter(process, PATIENCE)) {
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            int status = process.onExit().join().exitValue();
            if (status != 0) {
                throw new IOException("%s ended with status %d: %s".formatted(words.getFirst(), status, output));
            }
            return output;
        }
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }

    private static boolean isListenedOn(int port) throws IOException {
        String suffix = ":%04X".formatted(port);
        return Files.readAllLines(Path.of("/proc/net/tcp")).stream()
                .map(line -> line.strip().split("\\s+"))
                .anyMatch(fields -> fields[1].endsWith(suffix) && fields[3].equals(LISTENING));
    }
}
