package io.viceroy.internal.mesh.worker;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.typesafe.config.ConfigFactory;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.controller.WorkerLauncher;
import io.viceroy.wire.ViceroyException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import java.io.Writer;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** A worker that a controller starts on its own host. The first line of its standard input holds its settings. */
public final class ForkedWorker {
    private static final Duration TIME_TO_END = Duration.ofSeconds(7);

    private ForkedWorker() {}

    public static void main(String[] arguments) throws IOException {
        // Standard input is the controller's pipe, which actors must not read.
        InputStream pipe = System.in;
        System.setIn(InputStream.nullInputStream());
        System.exit(run(pipe));
    }

    /** Returns the exit status. The caller has a few seconds to end the process in its own way. */
    public static int run(InputStream pipe) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(pipe, UTF_8));
        String settings = input.readLine();
        if (settings == null) {
            return 0;
        }
        CompletableFuture<String> over = new CompletableFuture<>();
        Thread.ofPlatform().daemon().name("viceroy-controller-pipe").start(() -> watch(input, over));
        try {
            Worker.Term term = Worker.Term.start(
                    MeshConfig.of(ConfigFactory.parseString(settings), ForkedWorker.class.getClassLoader()),
                    Subprocesses.ofThisProcess(),
                    false,
                    null,
                    _ -> {});
            System.out.println(WorkerLauncher.READY + term.meshSystem().address());
            CompletableFuture.anyOf(term.end(), over).join();
            haltSoon();
            term.close();
        } catch (ViceroyException e) {
            System.err.println("viceroy: " + e.getMessage());
            return 1;
        }
        return 0;
    }

    /** The controller holds the other end of this pipe, which closes however the controller ends. */
    private static void watch(Reader pipe, CompletableFuture<String> over) {
        try {
            pipe.transferTo(Writer.nullWriter());
        } catch (IOException _) {
            // A broken pipe also means that the controller is gone.
        }
        over.complete("the controller is gone");
        haltSoon();
    }

    /** Neither a stuck actor nor a stuck start may keep the process alive. */
    private static void haltSoon() {
        CompletableFuture.delayedExecutor(TIME_TO_END.toMillis(), TimeUnit.MILLISECONDS, Runnable::run)
                .execute(() -> Runtime.getRuntime().halt(1));
    }
}
