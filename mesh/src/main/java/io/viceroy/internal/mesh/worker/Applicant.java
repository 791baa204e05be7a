package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.controller.ProcessSearch;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.pekko.actor.typed.ActorRef;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Dials a controller and asks it for a rank, until it is closed. It waits for as long as the controller answers, so that a
 * replacement can stand by. Thread-safe.
 */
final class Applicant implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(Applicant.class);
    private static final Duration PAUSE = Duration.ofMillis(500);
    private static final Duration SILENT_WAIT = Duration.ofSeconds(20);

    private final ProcessSearch search;
    private final CompletableFuture<Ending> end;
    private final Worker.Observer observer;
    private final Address controller;
    private final int rank;
    private final Thread thread;
    private volatile boolean closed;
    private String standing = "";

    /** Ends the term with an error if the controller refuses this worker, or stays silent for the patience. */
    Applicant(Worker.Term term, Joining joining, ActorRef<Envelope> inbox, Duration patience) {
        end = term.end();
        observer = term.observer();
        controller = joining.controller();
        rank = joining.rank();
        search = ProcessSearch.forController(term.meshSystem(), controller);
        thread = Thread.ofVirtual().name("viceroy-applicant").start(() -> {
            try {
                apply(new Envelope.Application(rank, inbox), patience);
            } catch (InterruptedException _) {
                // It was closed.
            } catch (RuntimeException e) {
                if (!closed) {
                    end.completeExceptionally(e);
                }
            }
        });
    }

    private void apply(Envelope.Application application, Duration patience) throws InterruptedException {
        long answeredNanos = System.nanoTime();
        long misses = 0;
        boolean warned = false;
        while (!closed) {
            try {
                search.attempt()
                        .get(ProcessSearch.ATTEMPT.toNanos(), TimeUnit.NANOSECONDS)
                        .tell(application);
                answeredNanos = System.nanoTime();
                misses = 0;
                setInTouch(true);
                Thread.sleep(PAUSE);
            } catch (ExecutionException | TimeoutException _) {
                setInTouch(false);
                long silentNanos = System.nanoTime() - answeredNanos;
                // Ever more rarely, as a controller that is slow with many applicants must not be probed by all.
                if (Long.bitCount(++misses) == 1 || silentNanos > patience.toNanos()) {
                    search.investigate();
                }
                if (silentNanos > patience.toNanos()) {
                    throw new ViceroyException(Kind.TIMEOUT, search.failure().reason());
                }
                if (!warned && silentNanos > SILENT_WAIT.toNanos()) {
                    warned = true;
                    log.warn("Still waiting: {}", search.failure().reason());
                }
            }
        }
    }

    /** Once the controller has invited this worker, the search says nothing about it any more. */
    private synchronized void setInTouch(boolean isInTouch) {
        if (!closed && !end.isDone()) {
            observer.ready(isInTouch);
        }
    }

    void heard(Envelope.Alias alias) {
        search.heard(alias);
    }

    void heard(Envelope.StandBy standBy) {
        report(
                standBy.isTaken()
                        ? "Standing by, as another worker has rank " + rank
                        : "Standing by, as the controller does not need rank " + rank + " yet");
    }

    void joined() {
        if (!end.isDone()) {
            observer.ready(true);
        }
        report("Joined the controller at " + controller + " as rank " + rank);
    }

    private synchronized void report(String newStanding) {
        if (!newStanding.equals(standing)) {
            standing = newStanding;
            observer.standingChanged(newStanding);
        }
    }

    void foundAWorker() {
        end.completeExceptionally(
                Failures.misuse(controller + " is a worker. Join the address that Controller.address() returns"));
    }

    @Override
    public synchronized void close() {
        closed = true;
        thread.interrupt();
    }
}
