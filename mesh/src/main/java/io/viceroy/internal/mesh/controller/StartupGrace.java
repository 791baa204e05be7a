package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.detection.UnreachableMembers;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.pekko.cluster.UniqueAddress;

/**
 * JVMs that start together starve each other of CPU, so they miss heartbeats and report others as unreachable. While
 * forked or joining workers start, only the start timeout applies to them, and the controller ignores the workers' reports about
 * each other. Thread-safe.
 */
final class StartupGrace {
    private final Duration extension;
    private final Set<WorkerProcess> starting = new HashSet<>();
    private long overAtNanos = System.nanoTime();

    StartupGrace(Duration tick) {
        // No silence that begins after the start is noticed sooner than this anyway.
        extension = tick.multipliedBy(UnreachableMembers.TICKS_OF_PAUSE);
    }

    synchronized void begin(List<WorkerProcess> workers) {
        workers.stream()
                .filter(worker -> !(worker.origin instanceof Origin.Attached))
                .forEach(starting::add);
    }

    synchronized void end(List<WorkerProcess> workers) {
        if (starting.removeAll(Set.copyOf(workers))) {
            overAtNanos = System.nanoTime() + extension.toNanos();
        }
    }

    synchronized boolean isOver() {
        return starting.isEmpty() && System.nanoTime() - overAtNanos >= 0;
    }

    /** Returns whether to overlook, for now, that a member is silent. */
    synchronized boolean excuses(UniqueAddress member) {
        return starting.stream().anyMatch(worker -> worker.listensAt(MeshSystem.plain(member.address())));
    }
}
