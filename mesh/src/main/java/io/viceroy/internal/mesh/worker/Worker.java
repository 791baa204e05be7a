package io.viceroy.internal.mesh.worker;

import io.viceroy.Viceroy;
import io.viceroy.internal.mesh.classes.ShippedClasses;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.apache.pekko.Done;
import org.apache.pekko.actor.CoordinatedShutdown;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A process that serves one controller after another. Each gets a new actor system and node, at the same address.
 * One that dials its controller serves only until it is released.
 */
public final class Worker implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(Worker.class);
    private static final Duration RETRY_PAUSE = Duration.ofSeconds(1);

    private final MeshConfig config;
    private final @Nullable Joining joining;
    private final Observer observer;
    private volatile Term term;
    private boolean closed;

    /** Hears how a worker fares. */
    public interface Observer {
        /** The worker has started a node, in the place of the last. */
        default void started(Viceroy node) {}

        /** A worker is ready while it listens and, if it joins, while it is a member or its controller answers it. */
        default void ready(boolean isReady) {}

        /** A worker that joins has got its rank, stands by or was released, as this sentence says. */
        default void standingChanged(String standing) {}

        /** The actors have stopped, so this is the last moment to {@link #echo} a line that they have left open. */
        default void outputEnds() {}

        /** A controller's term has ended, and the worker goes on. */
        void startsAfresh(String why);
    }

    /** The time for which this worker serves one controller, with an actor system and shipped classes of its own. */
    record Term(
            MeshSystem meshSystem,
            Subprocesses subprocesses,
            ShippedClasses classes,
            ConsoleFeed console,
            Observer observer,
            CompletableFuture<Ending> end) {
        static Term start(
                MeshConfig config,
                Subprocesses subprocesses,
                boolean attached,
                @Nullable Joining joining,
                Observer observer) {
            ShippedClasses classes = new ShippedClasses(config.loader(), Watchdog::removeAfterExit);
            Term term = new Term(
                    MeshSystem.start(config.withLoader(classes), false),
                    subprocesses,
                    classes,
                    new ConsoleFeed(),
                    observer,
                    new CompletableFuture<>());
            ActorSystem<?> system = term.meshSystem.system();
            ActorRef<Object> inbox = term.meshSystem.open(WorkerActor.create(term, config, attached, joining));
            // The actors stop before the node closes.
            CoordinatedShutdown.get(system).addTask(CoordinatedShutdown.PhaseServiceStop(), "stop-members", () -> {
                CompletableFuture<Done> stopped = new CompletableFuture<>();
                inbox.tell(new WorkerActor.ShutDown(stopped));
                term.end.complete(Ending.SHUT_DOWN);
                return stopped;
            });
            // An actor that blocks would keep the system from ending, and so this worker from serving again.
            CoordinatedShutdown.get(system)
                    .addTask(CoordinatedShutdown.PhaseBeforeClusterShutdown(), "abort-members", () -> {
                        CompletableFuture<Done> stopped = new CompletableFuture<>();
                        inbox.tell(new WorkerActor.Abort(stopped));
                        // No interrupt ends a read from a subprocess.
                        subprocesses.endAll();
                        return stopped;
                    });
            return term;
        }

        void flushOutput() {
            observer.outputEnds();
            console.flush();
        }

        void close() {
            try (classes) {
                meshSystem.close();
            }
        }
    }

    /** @param joining null to wait until a controller attaches this worker */
    public Worker(MeshConfig config, Subprocesses subprocesses, @Nullable Joining joining, Observer observer) {
        this.joining = joining;
        this.observer = observer;
        this.term = Term.start(config, subprocesses, true, joining, observer);
        this.config = config.boundTo(term.meshSystem.address().port());
    }

    public synchronized Address address() {
        return term.meshSystem.address();
    }

    /** Serves until it is closed or done. */
    public void serve() {
        for (Term current = next(null); current != null; current = awaitNext(current)) {
            observer.started(current.meshSystem.node());
            if (joining == null) {
                observer.ready(true);
            }
            Ending why = Futures.await(current.end);
            observer.ready(false);
            current.close();
            if (joining != null && why == Ending.RELEASED) {
                observer.standingChanged("Released by the controller");
                return;
            }
            if (!isClosed()) {
                observer.startsAfresh(why.words);
            }
        }
    }

    /** Passes a line of this process's output on to its controller, if it has one. It holds at most 16,000 characters. */
    public void echo(String line, boolean isError) {
        term.console.add(new Envelope.Line(line, isError));
    }

    /** Refuses new messages for the actors. The result completes once they have handled and answered the rest, and no more can come. */
    public CompletableFuture<?> drain() {
        Term current = term;
        CompletableFuture<Done> drained = new CompletableFuture<>();
        current.meshSystem.inbox().tell(new WorkerActor.Drain(drained));
        return CompletableFuture.anyOf(drained, current.end);
    }

    /** The settings were sound at the start, so a fault in them now is in a file, which its user may yet restore. */
    private @Nullable Term awaitNext(Term ended) {
        String lastFault = "";
        while (true) {
            try {
                return next(ended);
            } catch (ViceroyException e) {
                if (e.kind() != Kind.MISUSE) {
                    throw e;
                }
                if (!e.reason().equals(lastFault)) {
                    log.warn("This worker serves nobody until this is fixed: {}", e.reason());
                }
                lastFault = e.reason();
                LockSupport.parkNanos(RETRY_PAUSE.toNanos());
            }
        }
    }

    private synchronized @Nullable Term next(@Nullable Term ended) {
        if (closed) {
            return null;
        }
        if (ended != null) {
            config.checkFiles();
            term = Term.start(config, ended.subprocesses, true, joining, observer);
        }
        return term;
    }

    private synchronized boolean isClosed() {
        return closed;
    }

    @Override
    public synchronized void close() {
        closed = true;
        term.close();
    }
}
