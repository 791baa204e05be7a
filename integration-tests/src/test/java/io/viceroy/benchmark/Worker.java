package io.viceroy.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.viceroy.benchmark.program.Dialogue;
import io.viceroy.benchmark.program.Statistic;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** A program that holds the other end of a {@link Dialogue}. */
final class Worker implements AutoCloseable {
    private static final Duration TIME_TO_EXIT = Duration.ofSeconds(20);

    private final String name;
    private final Process process;
    private final PrintStream requests;
    private final BufferedReader answers;
    private final String greeting;
    private final Set<String> warmJobs = new HashSet<>();
    private List<ProcessHandle> paused = List.of();

    Worker(String name, ProcessBuilder program) throws IOException {
        this.name = name;
        process = program.redirectError(ProcessBuilder.Redirect.INHERIT).start();
        requests = new PrintStream(process.getOutputStream(), true, UTF_8);
        answers = process.inputReader(UTF_8);
        System.err.printf("The %s is process %d%n", name, process.pid());
        greeting = answer(Duration.ZERO);
    }

    /** Returns what the program said once it was ready: a server says where it listens. */
    String greeting() {
        return greeting;
    }

    /** Measures a job, after warming it up if it is new to this program. */
    double ask(Pace pace, Statistic statistic, String verb, long... numbers) throws IOException {
        String job = verb + Arrays.stream(numbers).mapToObj(each -> " " + each).collect(joining());
        Duration warmUp = warmJobs.isEmpty() ? pace.firstWarmUp() : pace.warmUp();
        if (warmJobs.add(job)) {
            // In two goes, since the first return from the loop throws away what was compiled inside it.
            run(statistic, job, warmUp.dividedBy(2));
            run(statistic, job, warmUp.dividedBy(2));
        }
        return run(statistic, job, pace.slice());
    }

    /** Stops the program and all that it has started. */
    void pause() throws IOException {
        paused = Stream.concat(Stream.of(process.toHandle()), process.descendants())
                .toList();
        signalPaused("-STOP");
    }

    void resume() throws IOException {
        signalPaused("-CONT");
        paused = List.of();
    }

    Duration cpuTime() {
        return process.info().totalCpuDuration().orElseThrow(() -> new IllegalStateException(name + " has ended"));
    }

    /** The end of its input ends the program, which may still have a profile to write. */
    @Override
    public void close() {
        List<ProcessHandle> children = paused.stream().skip(1).toList();
        try {
            resume();
        } catch (IOException e) {
            System.err.println(e.getMessage());
        }
        requests.close();
        try (Programs.Deadline _ = Programs.endAfter(process, TIME_TO_EXIT)) {
            answers.lines().forEach(System.err::println);
        }
        children.forEach(ProcessHandle::destroyForcibly);
    }

    private void signalPaused(String signal) throws IOException {
        List<String> ids = paused.stream()
                .filter(ProcessHandle::isAlive)
                .map(each -> "" + each.pid())
                .toList();
        if (!ids.isEmpty()) {
            Programs.run(Stream.concat(Stream.of("kill", signal), ids.stream()).toList(), Map.of());
        }
    }

    private double run(Statistic statistic, String job, Duration duration) throws IOException {
        requests.println(statistic + " " + duration.toNanos() + " " + job);
        return Double.parseDouble(answer(duration));
    }

    private String answer(Duration expected) throws IOException {
        try (Programs.Deadline _ = Programs.endAfter(process, Programs.PATIENCE.plus(expected))) {
            for (String line = answers.readLine(); line != null; line = answers.readLine()) {
                if (line.startsWith(Dialogue.ANSWER)) {
                    return line.substring(Dialogue.ANSWER.length());
                }
                if (line.startsWith(Dialogue.FAILURE)) {
                    throw new IOException(line.substring(Dialogue.FAILURE.length()));
                }
                System.err.println(line);
            }
            throw new IOException("the %s has ended, or was too late".formatted(name));
        }
    }
}
