package io.viceroy.internal.directory;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Keeps one entry in a directory, through lost links and restarts of the directory, until it is closed. One report is
 * under way at a time, so the answers come in order. Thread-safe, and never blocks.
 */
public final class Reporter implements AutoCloseable {
    private static final Duration RETRY_PAUSE = Duration.ofMillis(250);

    /** Hears how each report has ended. It must not block. */
    public interface Listener {
        void answered(List<Relay> sources);

        void failed(ViceroyException cause);
    }

    private final Environment environment;
    private final Directory directory;
    private final Supplier<Entry> entry;
    private final Listener listener;

    /** Completes when the report after the one that is under way has ended. Null if none is wanted. */
    private @Nullable CompletableFuture<Boolean> wanted;

    private boolean isBusy;
    private boolean closed;
    private @Nullable UUID reported;
    private Alarm retry = Alarm.NONE;

    /** @param entry gives the entry as it is now, on any thread */
    public Reporter(Environment environment, Directory directory, Supplier<Entry> entry, Listener listener) {
        this.environment = environment;
        this.directory = directory;
        this.entry = entry;
        this.listener = listener;
    }

    /** Reports the entry as it is now. The result says whether the directory took it at the first try. */
    public synchronized CompletableFuture<Boolean> refresh() {
        if (closed) {
            return CompletableFuture.completedFuture(false);
        }
        if (wanted == null) {
            wanted = new CompletableFuture<>();
        }
        CompletableFuture<Boolean> outcome = wanted;
        if (!isBusy) {
            send();
        }
        return outcome;
    }

    private void recheck() {
        CompletableFuture<Boolean> _ = refresh();
    }

    private void send() {
        CompletableFuture<Boolean> outcome = requireNonNull(wanted);
        Entry now = entry.get();
        CompletableFuture<List<Relay>> answer = directory.report(now, this::recheck);
        reported = now.id();
        wanted = null;
        isBusy = true;
        Futures.insistOnEnd(answer, (sources, failure) -> {
            if (failure == null) {
                listener.answered(sources);
                resume();
            } else {
                failed(Failures.typed(failure, Kind.PEER_LOST));
            }
            outcome.complete(failure == null);
        });
    }

    private synchronized void failed(ViceroyException cause) {
        if (cause.kind() == Kind.CLOSED) {
            closed = true;
        }
        listener.failed(cause);
        if (closed) {
            resume();
        } else {
            wanted = Objects.requireNonNullElseGet(wanted, CompletableFuture::new);
            retry = environment.after(RETRY_PAUSE, this::resume);
        }
    }

    private synchronized void resume() {
        isBusy = false;
        retry = Alarm.NONE;
        if (closed) {
            withdraw();
        } else if (wanted != null) {
            send();
        }
    }

    private void withdraw() {
        if (wanted != null) {
            wanted.complete(false);
        }
        if (reported != null) {
            directory.withdraw(reported);
            reported = null;
        }
    }

    /** Withdraws the entry, once the report that is under way has ended. */
    @Override
    public synchronized void close() {
        closed = true;
        if (!isBusy || !retry.equals(Alarm.NONE)) {
            retry.cancel();
            resume();
        }
    }
}
