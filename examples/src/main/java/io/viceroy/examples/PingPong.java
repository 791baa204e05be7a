package io.viceroy.examples;

import com.typesafe.config.ConfigFactory;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.actor.typed.ActorRefResolver;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Behavior;
import org.slf4j.LoggerFactory;

/**
 * Two actors in two JVMs pass a tensor back and forth, and each adds one to it. Pekko's remoting carries their messages,
 * with a handle inside, and Viceroy moves the bytes. See {@link Ping} and {@link Pong}.
 */
public final class PingPong {
    /** Marks what crosses between the JVMs. {@code ping-pong.conf} has Jackson serialize it. */
    public interface Message {}

    private PingPong() {}

    public static void main(String[] arguments) throws Exception {
        startLogging();
        if (arguments.length == 0) {
            runPing();
        } else {
            runPong(arguments[0]);
        }
    }

    private static void startLogging() {
        // SLF4J warns if Pekko's threads race to start it.
        var _ = LoggerFactory.getILoggerFactory();
    }

    private static void runPing() throws Exception {
        CompletableFuture<String> result = new CompletableFuture<>();
        ActorSystem<Ping.Command> ping = start(Ping.create(result), "ping");
        try {
            Process pong = fork(ActorRefResolver.get(ping).toSerializationFormat(ping));
            try (OutputStream _ = pong.getOutputStream()) {
                System.out.println(result.get(5, TimeUnit.MINUTES));
            }
            pong.waitFor(1, TimeUnit.MINUTES);
        } finally {
            ping.terminate();
        }
    }

    private static void runPong(String pingPath) throws IOException {
        ActorSystem<Pong.Command> pong = start(Pong.create(pingPath), "pong");
        // This pipe closes when the first JVM is done, or dies.
        System.in.transferTo(OutputStream.nullOutputStream());
        pong.terminate();
    }

    private static <T> ActorSystem<T> start(Behavior<T> guardian, String name) {
        return ActorSystem.create(guardian, name, ConfigFactory.load("ping-pong"));
    }

    private static Process fork(String pingPath) throws IOException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), PingPong.class.getName(), pingPath));
        return new ProcessBuilder(command)
                .inheritIO()
                .redirectInput(ProcessBuilder.Redirect.PIPE)
                .start();
    }
}
