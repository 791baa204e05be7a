package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.detection.UnreachableMembers;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
import org.apache.pekko.cluster.UniqueAddress;

/**
 * JVMs that start together starve each other of CPU, so they miss heartbeats and report others as unreachable. While
 * forked or joining workers start, only the start timeout applies to them, and the controller ignores the workers' reports about
 * each other. Those stay ignored until the ones by and about the newcomers have died down, as these are still shaking hands
 * with their neighbours when the last has joined. Thread-safe.
 */
final class StartupGrace {
    private final Duration extension;
    private final Duration longestExtension;
    private final LongSupplier clock;
    private final Set<WorkerProcess> starting = new HashSet<>();
    private final Set<Long> newcomers = new HashSet<>();
    private long endedNanos;
    private long overAtNanos;

    StartupGrace(Duration tick, Duration startTimeout, LongSupplier clock) {
        this.clock = clock;
        longestExtension = startTimeout;
        overAtNanos = clock.getAsLong();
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
            if (isOver()) {
                newcomers.clear();
            }
            workers.stream()
                    .flatMap(worker -> Stream.ofNullable(worker.member))
                    .forEach(member -> newcomers.add(member.longUid()));
            endedNanos = clock.getAsLong();
            overAtNanos = endedNanos + extension.toNanos();
        }
    }

    /** Returns whether to overlook a worker's complaint about others. One that concerns a newcomer prolongs the grace. */
    synchronized boolean excusesComplaint(Envelope.Complaint complaint) {
        // A worker that the scheduler has yet to start takes nobody's CPU.
        if (starting.stream().anyMatch(worker -> worker.forked != null || worker.inbox != null)) {
            return true;
        }
        if (isOver()) {
            return false;
        }
        if (newcomers.contains(complaint.accuser())
                || complaint.accused().stream().anyMatch(newcomers::contains)) {
            overAtNanos = clock.getAsLong() + extension.toNanos();
        }
        return true;
    }

    private boolean isOver() {
        long now = clock.getAsLong();
        return now - overAtNanos >= 0 || now - endedNanos > longestExtension.toNanos();
    }

    /** Returns whether to overlook, for now, that a member is silent. */
    synchronized boolean excusesSilence(UniqueAddress member) {
        return starting.stream().anyMatch(worker -> worker.listensAt(MeshSystem.plain(member.address())));
    }
}
