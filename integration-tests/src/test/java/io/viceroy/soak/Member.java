package io.viceroy.soak;

import static io.viceroy.rig.Eventually.PATIENCE;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.rig.ChildJvm;
import io.viceroy.rig.Proxy;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.stream.Stream;

/** One process of the soak, through all its lives, and the proxy by which the others reach it. */
final class Member implements AutoCloseable {
    /** With a heap of one size, and with what malloc has freed given back, resident memory shows what else grows. */
    private static final List<String> FLAGS = List.of(
            "-Xms96m",
            "-Xmx96m",
            "-XX:+AlwaysPreTouch",
            "-XX:+ExitOnOutOfMemoryError",
            "-XX:TrimNativeHeapInterval=1000",
            "-Dio.viceroy.trackLeaks=false",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error");

    private static final int KILLED = 128 + 9;

    private final int number;
    private final Proxy proxy = new Proxy();
    private ChildJvm jvm;
    private int lives;

    Member(int number) {
        this.number = number;
    }

    String address() {
        return proxy.address();
    }

    void start(List<String> addresses, long seed) {
        Worker.Role role = new Worker.Role(number, lives++, addresses, seed);
        // The optimizing compiler would take much of a short life.
        String tier = "-XX:TieredStopAtLevel=" + (number == Soak.SURVIVOR ? 4 : 1);
        jvm = new ChildJvm(
                List.of(), Stream.concat(FLAGS.stream(), Stream.of(tier)).toList());
        proxy.leadTo(ask(() -> Worker.start(role)));
        proxy.restore();
    }

    void kill() {
        assertThat(jvm.kill()).as("the exit status of %s", this).isEqualTo(KILLED);
        // Another program may take the port that is now free.
        proxy.cut();
    }

    /** Stops the process, and returns the cure. */
    Runnable freeze() {
        jvm.freeze();
        return jvm::thaw;
    }

    /** Resets the connections to this member, and returns the cure. */
    Runnable cut() {
        proxy.cut();
        return proxy::restore;
    }

    /** Holds back the bytes of the connections to this member, and returns the cure, which delivers them late. */
    Runnable stall() {
        return proxy.hold(Proxy.Flow.values())::close;
    }

    void awaitProgress() {
        ask(() -> {
            Worker.running().awaitProgress();
            return null;
        });
    }

    Map<String, Long> takeTally() {
        return ask(() -> Worker.running().takeTally());
    }

    Footprint footprint() {
        return ask(Footprint::ofThisProcess);
    }

    private <T> T ask(ChildJvm.Job<T> job) {
        try {
            return jvm.submit(job).orTimeout(2 * PATIENCE.toSeconds(), SECONDS).join();
        } catch (CompletionException | UncheckedIOException e) {
            throw new IllegalStateException(this + " has ended or hangs", e.getCause());
        }
    }

    @Override
    public String toString() {
        return "member " + number;
    }

    @Override
    public void close() throws IOException {
        if (jvm != null) {
            jvm.close();
        }
        proxy.close();
    }
}
