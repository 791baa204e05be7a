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
import java.util.Set;

/** A JVM that holds the other end of a {@link Dialogue}. */
final class Worker implements AutoCloseable {
    private static final Duration TIME_TO_EXIT = Duration.ofSeconds(20);

    private final String name;
    private final Process process;
    private final PrintStream requests;
    private final BufferedReader answers;
    private final String greeting;
    private final Set<String> warmJobs = new HashSet<>();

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

    /** Measures a job, after warming it up if it is new to this JVM. */
    double ask(Pace pace, Statistic statistic, String verb, long... numbers) throws IOException {
        String job = verb + Arrays.stream(numbers).mapToObj(each -> " " + each).collect(joining());
        if (warmJobs.add(job)) {
            // In two goes, since the first return from the loop throws away what was compiled inside it.
            run(statistic, job, pace.warmUp().dividedBy(2));
            run(statistic, job, pace.warmUp().dividedBy(2));
        }
        return run(statistic, job, pace.slice());
    }

    Duration cpuTime() {
        return process.info().totalCpuDuration().orElseThrow(() -> new IllegalStateException(name + " has ended"));
    }

    /** The end of its input ends the program, which may still have a profile to write. */
    @Override
    public void close() {
        requests.close();
        try (Programs.Deadline _ = Programs.endAfter(process, TIME_TO_EXIT)) {
            answers.lines().forEach(System.err::println);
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
