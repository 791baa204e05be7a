package io.viceroy.rig;

import static io.viceroy.rig.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Command;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/** A JVM that runs the lambdas it is sent, each on a thread of its own. It takes signals, and ends with its parent. */
public final class ChildJvm implements AutoCloseable {
    /** Code for the child. What it captures and returns must be serializable or a handle, so not {@code this}. */
    public interface Job<T> extends Callable<T>, Serializable {}

    private record Order(long id, Job<?> job) implements Serializable {}

    private record Reply(long id, Object result, Throwable failure) implements Serializable {}

    /** The JVM's own warnings must stay out of the replies, and a killed JVM would leave its counters' file behind. */
    private static final List<String> FLAGS = List.of(
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-XX:-UsePerfData",
            "-XX:+DisplayVMOutputToStderr",
            "-Xlog:disable");

    private final Process process;
    private final DataOutputStream orders;
    private final Map<Long, CompletableFuture<Object>> unanswered = new ConcurrentHashMap<>();
    private final AtomicLong ids = new AtomicLong();

    /** @param launcher the words before {@code java}, such as those of {@code unshare}; signals go to that program */
    public ChildJvm(List<String> launcher, List<String> flags) {
        List<String> allFlags =
                Stream.of(Command.JVM_FLAGS, FLAGS, flags).flatMap(List::stream).toList();
        Command command = new Command(launcher)
                .with(Command.java(allFlags, ChildJvm.class).words());
        try {
            process = new ProcessBuilder(command.words())
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        orders = new DataOutputStream(process.getOutputStream());
        Thread.ofPlatform().daemon().name("child-" + pid()).start(this::takeReplies);
    }

    public static void main(String[] arguments) throws IOException {
        DataInputStream orders = new DataInputStream(System.in);
        DataOutputStream replies = new DataOutputStream(System.out);
        System.setOut(System.err);
        try {
            while (true) {
                Order order = (Order) Parcels.read(orders);
                Thread.ofPlatform().daemon().name("order").start(() -> obey(order, replies));
            }
        } catch (EOFException parentIsGone) {
            Runtime.getRuntime().halt(0);
        }
    }

    private static void obey(Order order, DataOutputStream replies) {
        try {
            try {
                Parcels.write(replies, new Reply(order.id, order.job.call(), null));
            } catch (Exception | AssertionError | LinkageError e) {
                Parcels.write(replies, new Reply(order.id, null, e));
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void takeReplies() {
        try (DataInputStream replies = new DataInputStream(process.getInputStream())) {
            while (true) {
                Reply reply = (Reply) Parcels.read(replies);
                CompletableFuture<Object> answer = unanswered.remove(reply.id);
                if (reply.failure == null) {
                    answer.complete(reply.result);
                } else {
                    answer.completeExceptionally(reply.failure);
                }
            }
        } catch (IOException e) {
            unanswered.values().forEach(answer -> answer.completeExceptionally(new IOException("the child ended", e)));
        }
    }

    @SuppressWarnings("unchecked") // The reply is what the job returned.
    public <T> CompletableFuture<T> submit(Job<T> job) {
        Order order = new Order(ids.incrementAndGet(), job);
        CompletableFuture<Object> answer = new CompletableFuture<>();
        unanswered.put(order.id, answer);
        try {
            Parcels.write(orders, order);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return (CompletableFuture<T>) answer;
    }

    public long pid() {
        return process.pid();
    }

    public boolean isAlive() {
        return process.isAlive();
    }

    /** Sends SIGSTOP, and returns once every thread has stopped. */
    public void freeze() {
        signal("STOP");
        eventually(() -> assertThat(threadStates()).as("the threads' states").containsOnly('T'));
    }

    /** Sends SIGCONT. */
    public void thaw() {
        signal("CONT");
    }

    /** Sends SIGKILL, and returns the exit status. */
    public int kill() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.toHandle().destroyForcibly();
        return process.onExit().join().exitValue();
    }

    /** Sends SIGTERM, and returns the exit status. */
    public int terminate() {
        process.toHandle().destroy();
        return process.onExit().join().exitValue();
    }

    private void signal(String name) {
        Command.of("sh", "-c", "kill -" + name + " " + pid()).run();
    }

    private List<Character> threadStates() {
        try (Stream<Path> threads = Files.list(Path.of("/proc/" + pid() + "/task"))) {
            return threads.map(ChildJvm::state).toList();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static char state(Path thread) {
        try {
            String stat = Files.readString(thread.resolve("stat"));
            return stat.charAt(stat.lastIndexOf(')') + 2);
        } catch (IOException endedSinceItWasListed) {
            return 'X';
        }
    }

    @Override
    public void close() {
        kill();
    }
}
