package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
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
    private Term term;
    private boolean closed;

    /** The time for which this worker serves one controller, with an actor system of its own. */
    record Term(MeshSystem meshSystem, Subprocesses subprocesses, CompletableFuture<Ending> end) {
        static Term start(MeshConfig config, Subprocesses subprocesses, boolean attached, @Nullable Joining joining) {
            Term term = new Term(MeshSystem.start(config, false), subprocesses, new CompletableFuture<>());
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
    }

    /** @param joining null to wait until a controller attaches this worker */
    public Worker(MeshConfig config, Subprocesses subprocesses, @Nullable Joining joining) {
        this.joining = joining;
        this.term = Term.start(config, subprocesses, true, joining);
        this.config = config.boundTo(term.meshSystem.address().port());
    }

    public synchronized Address address() {
        return term.meshSystem.address();
    }

    /** Serves until it is closed or done, and says why each controller's term has ended. */
    public void serve(Consumer<String> progress) {
        for (Term current = next(null); current != null; current = awaitNext(current)) {
            Ending why = Futures.await(current.end);
            current.meshSystem.close();
            if (joining != null && why == Ending.RELEASED) {
                return;
            }
            if (!isClosed()) {
                progress.accept(why.words);
            }
        }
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
            term = Term.start(config, ended.subprocesses, true, joining);
        }
        return term;
    }

    private synchronized boolean isClosed() {
        return closed;
    }

    @Override
    public synchronized void close() {
        closed = true;
        term.meshSystem.close();
    }
}
