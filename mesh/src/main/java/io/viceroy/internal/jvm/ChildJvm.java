package io.viceroy.internal.jvm;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.internal.link.UserSecret;
import io.viceroy.internal.text.Address;
import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/**
 * Another JVM on this host, with this one's classes and options. Its main class prints the address on which it listens,
 * and ends when its standard input closes. So it ends with this process, however this process ends.
 */
public final class ChildJvm {
    /** Options that name a port or an output file, which two JVMs cannot share. */
    private static final Pattern EXCLUSIVE =
            Pattern.compile("-agent|-Xrunjdwp|-XX:StartFlightRecording|-XX:ArchiveClassesAtExit|-XX:AOTCacheOutput"
                    + "|-Dcom\\.sun\\.management\\.");

    /** A JVM takes options from these too. They are among its input arguments, so the child still gets the harmless ones. */
    private static final List<String> OPTION_VARIABLES =
            List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS");

    /**
     * Where the child's lines go.
     *
     * @param readyPrefix begins the line that gives the child's address. That line is not passed on.
     */
    public record Output(String readyPrefix, Consumer<String> out, Consumer<String> err) {}

    private final Process process;
    private final CompletableFuture<Address> address = new CompletableFuture<>();
    private final List<Thread> relays;

    /**
     * @param arguments more JVM options if any, then the main class and its arguments
     * @param environment the variables to add
     */
    public ChildJvm(List<String> arguments, Map<String, String> environment, Output output) throws IOException {
        this(new ProcessBuilder(command(arguments)), environment, output);
    }

    /** Starts a program that runs a JVM inside itself, with classes and options of its own. */
    public static ChildJvm hostedBy(
            Path program, List<String> arguments, Map<String, String> environment, Output output) throws IOException {
        List<String> command = new ArrayList<>(arguments);
        command.addFirst(program.toString());
        return new ChildJvm(new ProcessBuilder(command), environment, output);
    }

    private ChildJvm(ProcessBuilder builder, Map<String, String> environment, Output output) throws IOException {
        for (String name : OPTION_VARIABLES) {
            if (EXCLUSIVE.matcher(builder.environment().getOrDefault(name, "")).find()) {
                builder.environment().remove(name);
            }
        }
        builder.environment().putAll(UserSecret.forChildren());
        builder.environment().putAll(environment);
        process = builder.start();
        relays = List.of(
                startRelay(() -> relayStandardOutput(output)),
                startRelay(() -> relay(process.errorReader(), output.err)));
    }

    private static List<String> command(List<String> arguments) {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
                .filter(option -> !EXCLUSIVE.matcher(option).lookingAt())
                .forEach(command::add);
        System.getProperties().stringPropertyNames().stream()
                .filter(name -> name.startsWith("org.slf4j."))
                .forEach(name -> command.add("-D" + name + "=" + System.getProperty(name)));
        if (System.getProperty("jdk.module.path") != null) {
            // The child has no main module that would require the others.
            command.add("--add-modules=ALL-MODULE-PATH");
        }
        command.addAll(List.of("-cp", System.getProperty("java.class.path")));
        command.addAll(arguments);
        return command;
    }

    private static Thread startRelay(Runnable relay) {
        // A read from a pipe would pin a virtual thread's carrier.
        return Thread.ofPlatform().daemon().name("viceroy-child-output").start(relay);
    }

    private void relayStandardOutput(Output output) {
        relay(process.inputReader(), line -> {
            if (address.isDone() || !line.startsWith(output.readyPrefix)) {
                output.out.accept(line);
            } else {
                address.complete(Address.parse(line.substring(output.readyPrefix.length())));
            }
        });
        address.completeExceptionally(new EOFException("the process ended before it was ready"));
    }

    private static void relay(BufferedReader lines, Consumer<String> sink) {
        try (lines) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                sink.accept(line);
            }
        } catch (IOException _) {
            // The process is gone.
        }
    }

    /** Writes a line to the child's standard input. */
    public void send(String line) {
        try {
            process.getOutputStream().write((line + "\n").getBytes(UTF_8));
            process.getOutputStream().flush();
        } catch (IOException _) {
            // The child has ended already, and its exit status will say so.
        }
    }

    public long pid() {
        return process.pid();
    }

    /** The result fails if the child ends before it has printed its address. */
    public CompletableFuture<Address> address() {
        return address;
    }

    public CompletableFuture<Integer> exitStatus() {
        return process.onExit().thenApply(Process::exitValue);
    }

    /** Unlike {@link Process#destroyForcibly}, this leaves the child's last output in the pipes. */
    public void kill() {
        process.toHandle().destroyForcibly();
    }

    /** Asks the child to end, kills it if it is late, and waits until its output has been passed on. */
    public void stop(Duration timeToEnd) {
        try {
            process.getOutputStream().close();
        } catch (IOException _) {
            // The child has ended already.
        }
        try {
            if (!process.waitFor(timeToEnd)) {
                kill();
                process.waitFor(timeToEnd);
            }
            for (Thread relay : relays) {
                // A process that the child started may keep the pipe open.
                relay.join(Duration.ofSeconds(1));
            }
        } catch (InterruptedException _) {
            kill();
            Thread.currentThread().interrupt();
        }
    }
}
