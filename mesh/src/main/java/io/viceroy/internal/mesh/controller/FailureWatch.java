package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.detection.BrokenPaths;
import io.viceroy.internal.mesh.detection.UnreachableMembers;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.cluster.Cluster;
import org.apache.pekko.cluster.UniqueAddress;

/**
 * Decides which workers have failed. The controller sends heartbeats to every worker, and believes its own detector first.
 * Part of the {@link ControllerActor}.
 */
final class FailureWatch {
    private final Cluster cluster;
    private final WorkerPool pool;
    private final UnreachableMembers silent;
    private final BrokenPaths<Long> paths = new BrokenPaths<>();
    private Map<Long, UniqueAddress> members = Map.of();

    FailureWatch(ActorSystem<?> system, WorkerPool pool, Duration tick) {
        this.cluster = Cluster.get(system);
        this.pool = pool;
        this.silent = UnreachableMembers.fromHere(system, pool.startupGrace()::excusesSilence, tick);
    }

    void heard(Envelope.Complaint complaint) {
        // Complaints by or about the silent are explained, and must not prolong the grace.
        boolean isUnexplained =
                answers(complaint.accuser()) && complaint.accused().stream().anyMatch(this::answers);
        if (isUnexplained && !pool.startupGrace().excusesComplaint(complaint)) {
            paths.report(complaint.accuser(), complaint.accused());
        }
    }

    void tick() {
        silent.tick(UnreachableMembers.TICKS_OF_DOUBT).forEach(member -> pool.expel(member, "stopped answering"));
        members = pool.members();
        for (long uid : paths.tick(this::answers)) {
            pool.expel(Objects.requireNonNull(members.get(uid)), "was cut off from other workers");
        }
    }

    private boolean answers(long uid) {
        UniqueAddress member = members.get(uid);
        return member != null && cluster.failureDetector().isAvailable(member.address());
    }
}
