package io.viceroy.cli;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.viceroy.internal.jvm.ChildJvm;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;

/** A {@link ServingProcess} in a JVM of its own, on loopback, which ends when this process does. */
final class OwnerProcess implements AutoCloseable {
    // An emulated host takes minutes.
    private static final long START_SECONDS = 600;
    private static final Duration TIME_TO_END = Duration.ofMinutes(1);

    private final ChildJvm jvm;

    OwnerProcess(NodeOptions options, String... command) throws IOException {
        List<String> arguments = new ArrayList<>(List.of(Main.class.getName()));
        arguments.addAll(List.of(command));
        arguments.addAll(options.arguments());
        arguments.addAll(List.of("--set=listen=127.0.0.1:0", ListenOptions.CHILD));
        // Standard output is for this process's results.
        jvm = new ChildJvm(
                arguments, Map.of(), new ChildJvm.Output(ServingProcess.READY, _ -> {}, System.err::println));
    }

    long pid() {
        return jvm.pid();
    }

    /** Waits until the owner is ready, and returns its address. */
    String awaitAddress() throws IOException, InterruptedException {
        try {
            return jvm.address().get(START_SECONDS, SECONDS).toString();
        } catch (ExecutionException e) {
            throw new IOException("the owner process ended before it was ready", e);
        } catch (TimeoutException e) {
            throw new IOException("the owner process was not ready within " + START_SECONDS + " s", e);
        }
    }

    @Override
    public void close() {
        jvm.stop(TIME_TO_END);
    }
}
