package io.viceroy.mesh;

import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.worker.Joining;
import io.viceroy.internal.mesh.worker.Subprocesses;
import io.viceroy.internal.mesh.worker.Worker;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** What {@code viceroy worker} runs, inside this JVM. */
final class LocalWorker implements AutoCloseable {
    /** Why each controller's term has ended. */
    final BlockingQueue<String> terms = new LinkedBlockingQueue<>();

    /** What the command would print about its rank. */
    final List<String> standings = new CopyOnWriteArrayList<>();

    /** Completes when the worker no longer serves, as the command would then exit. */
    final CompletableFuture<Void> done;

    /** What its probe would say. */
    volatile boolean isReady;

    private final Worker worker;

    LocalWorker(Map<String, Object> settings) {
        this(settings, null);
    }

    LocalWorker(Map<String, Object> settings, Joining joining) {
        Worker.Observer observer = new Worker.Observer() {
            @Override
            public void ready(boolean ready) {
                isReady = ready;
            }

            @Override
            public void standingChanged(String standing) {
                standings.add(standing);
            }

            @Override
            public void startsAfresh(String why) {
                terms.add(why);
            }
        };
        worker = new Worker(
                MeshConfig.of(settings, getClass().getClassLoader()),
                Subprocesses.ofActorsThreads(),
                joining,
                observer);
        done = CompletableFuture.runAsync(worker::serve, Thread::startVirtualThread);
    }

    String address() {
        return worker.address().toString();
    }

    int port() {
        return worker.address().port();
    }

    CompletableFuture<?> drain() {
        return worker.drain();
    }

    String nextEnd() throws InterruptedException {
        return terms.poll(Rig.PATIENCE.toSeconds(), TimeUnit.SECONDS);
    }

    @Override
    public void close() {
        worker.close();
    }
}
