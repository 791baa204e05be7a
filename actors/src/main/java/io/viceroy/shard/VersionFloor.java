package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import java.util.Collections;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;

/** The newest version that some gathers have returned, below which later ones must not go. Thread-safe, with no lock. */
final class VersionFloor {
    /** @param job the runs that this version belongs with. Once all of them are gone, the job has restarted */
    record Mark(long number, Set<UUID> job, long routingSerial) {
        /** Returns the lowest number that a gather may read. */
        long leastIn(RowRouting routing) {
            return bindsIn(routing) ? number : 0;
        }

        private boolean bindsIn(RowRouting routing) {
            return routing.serial() == routingSerial || !Collections.disjoint(job, routing.runs());
        }

        /** A slow gather from a job that has ended must not replace the mark of the next job. */
        private boolean isBelow(long returned, RowRouting routing) {
            return bindsIn(routing) ? returned > number : routing.serial() > routingSerial;
        }
    }

    private final AtomicReference<Mark> mark = new AtomicReference<>(new Mark(0, Set.of(), -1));

    Mark mark() {
        return requireNonNull(mark.get());
    }

    void raise(long number, RowRouting routing) {
        for (Mark old = mark(); old.isBelow(number, routing); old = mark()) {
            mark.compareAndSet(old, new Mark(number, routing.jobOf(number), routing.serial()));
        }
    }
}
