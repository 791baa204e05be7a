package io.viceroy.benchmark.program;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * What a measured JVM says to the benchmark. It greets, and then answers each line {@code STATISTIC NANOS VERB
 * NUMBER...} with a figure, until its input ends. Answers are marked, since a profiler may print too.
 */
public final class Dialogue {
    public static final String ANSWER = "answer: ";
    public static final String FAILURE = "failure: ";

    interface Jobs {
        Trial prepare(String verb, long[] numbers);
    }

    private Dialogue() {}

    /** Says where this server listens, and returns when it is to end. */
    static void serveAt(Object address) throws IOException {
        System.out.println(ANSWER + address);
        System.in.transferTo(OutputStream.nullOutputStream());
    }

    static void answer(Jobs jobs) throws IOException {
        System.out.println(ANSWER + "ready");
        Map<String, Trial> trials = new HashMap<>();
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String request = requests.readLine(); request != null; request = requests.readLine()) {
            String[] words = request.split(" ", 3);
            try {
                Trial trial = trials.computeIfAbsent(words[2], job -> prepare(jobs, job.split(" ", -1)));
                trial.reset().run();
                double figure = Statistic.valueOf(words[0]).of(trial.work(), Long.parseLong(words[1]));
                trial.verify().run();
                System.out.println(ANSWER + figure);
            } catch (Exception e) {
                System.out.println(FAILURE + e);
            }
        }
    }

    private static Trial prepare(Jobs jobs, String[] job) {
        return jobs.prepare(
                job[0], Arrays.stream(job).skip(1).mapToLong(Long::parseLong).toArray());
    }
}
