package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.protocol.Envelope;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.pekko.actor.typed.ActorRef;

/** The workers that have dialed the controller, and have no rank yet. Part of the {@link WorkerPool}, and under its lock. */
final class WaitingList {
    private final Set<ActorRef<Envelope>> applicants = new HashSet<>();

    /** Gives the applicant to a process that waits for its rank, or else tells it why it has to stand by. */
    void consider(Envelope.Application application, Collection<WorkerProcess> processes) {
        ActorRef<Envelope> applicant = application.sender();
        Origin rank = new Origin.Joined(application.rank());
        // An invitation lapses with its process, as it may never have arrived.
        List<WorkerProcess> ofRank = processes.stream()
                .filter(process -> process.origin.equals(rank) && !process.end.isDone())
                .toList();
        if (ofRank.stream().anyMatch(process -> applicant.equals(process.inbox))) {
            return;
        }
        applicants.add(applicant);
        boolean isTakenOn = ofRank.stream().anyMatch(process -> process.takes(applicant));
        // A process that has invited nobody yet takes one of the next applications.
        if (!isTakenOn && ofRank.stream().allMatch(process -> process.inbox != null)) {
            applicant.tell(new Envelope.StandBy(!ofRank.isEmpty()));
        }
    }

    void remove(ActorRef<Envelope> invited) {
        applicants.remove(invited);
    }

    void releaseAll() {
        applicants.forEach(applicant -> applicant.tell(new Envelope.NotNeeded()));
    }
}
