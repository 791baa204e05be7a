package io.viceroy.endtoend;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Deadline;
import io.viceroy.testing.Command;
import java.io.IOException;
import java.io.PrintStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The built project {@code spring-boot} and its Python trainer, each in a process of its own. */
final class SpringService implements AutoCloseable {
    private static final int CLIENTS = 4;

    private final HttpClient http = HttpClient.newBuilder()
            .proxy(HttpClient.Builder.NO_PROXY)
            .version(HttpClient.Version.HTTP_1_1)
            .build();

    private final List<Process> processes = new ArrayList<>();
    private final Path project;
    private PrintStream steps;
    private URI address;

    SpringService(Path project) {
        this.project = project;
    }

    void start(Command python) throws Exception {
        Files.writeString(project.resolve("token"), "0123456789abcdef".repeat(2));
        steps = new PrintStream(
                launch("trainer", python.with(List.of("trainer.py"))).getOutputStream(), true, UTF_8);
        launch(
                "service",
                Command.of(System.getProperty("java.home") + "/bin/java", "-XX:TieredStopAtLevel=1")
                        .with(Command.JVM_FLAGS)
                        .with(List.of(
                                "-jar",
                                "target/service.jar",
                                "--server.address=127.0.0.1",
                                "--server.port=0",
                                "--trainer=" + awaitOutput("trainer", "trainer (\\S+)\n"))));
        address = URI.create("http://127.0.0.1:" + awaitOutput("service", "started on port (\\d+) "));
    }

    private Process launch(String name, Command command) throws IOException {
        processes.add(new ProcessBuilder(command.words())
                .directory(project.toFile())
                .redirectErrorStream(true)
                .redirectOutput(project.resolve(name + ".log").toFile())
                .start());
        return processes.getLast();
    }

    private String awaitOutput(String name, String pattern) throws Exception {
        Matcher matcher = Pattern.compile(pattern).matcher("");
        await(() -> matcher.reset(log(name)).find());
        return matcher.group(1);
    }

    String log(String name) throws IOException {
        return Files.readString(project.resolve(name + ".log"));
    }

    void publish(int step) {
        steps.println(step);
    }

    /**
     * Publishes each step once a request has seen the one before, while clients ask without pause. Fails unless every answer
     * is of one whole version, and no client goes back. Returns the number of requests.
     */
    int swapUnderLoad(int lastStep) throws Exception {
        Set<Integer> seen = ConcurrentHashMap.newKeySet();
        AtomicBoolean isOver = new AtomicBoolean();
        List<Future<Integer>> clients = new ArrayList<>();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            try {
                while (clients.size() < CLIENTS) {
                    clients.add(threads.submit(() -> askUntil(isOver, seen)));
                }
                for (int step = 1; step <= lastStep; step++) {
                    int published = step;
                    publish(published);
                    await(() -> seen.contains(published) || clients.stream().anyMatch(Future::isDone));
                }
            } finally {
                isOver.set(true);
            }
        }
        int requests = 0;
        for (Future<Integer> client : clients) {
            requests += client.get();
        }
        return requests;
    }

    private int askUntil(AtomicBoolean isOver, Set<Integer> seen) throws Exception {
        int requests = 0;
        for (int last = 0; !isOver.get(); requests++) {
            String answer = get("/weights");
            assertThat(answer).matches("200 (\\d+) \\[\\1]");
            int step = Integer.parseInt(answer.split(" ", -1)[1]);
            assertThat(step).isGreaterThanOrEqualTo(last);
            seen.add(step);
            last = step;
        }
        return requests;
    }

    /** Returns the status and the body. */
    String get(String path) throws IOException, InterruptedException {
        HttpResponse<String> response =
                http.send(HttpRequest.newBuilder(address.resolve(path)).build(), HttpResponse.BodyHandlers.ofString());
        return response.statusCode() + " " + response.body();
    }

    void awaitOk(String path) throws Exception {
        await(() -> get(path).startsWith("200 "));
    }

    private void await(Callable<Boolean> condition) throws Exception {
        for (Deadline deadline = Deadline.in(Duration.ofMinutes(2)); !condition.call(); Thread.sleep(5)) {
            if (deadline.remaining().isZero() || !processes.stream().allMatch(Process::isAlive)) {
                throw new AssertionError(log("trainer") + (processes.size() > 1 ? log("service") : ""));
            }
        }
    }

    @Override
    public void close() {
        http.shutdownNow();
        processes.forEach(process -> process.destroyForcibly().onExit().join());
    }
}
