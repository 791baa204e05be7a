package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.concurrent.atomic.AtomicReference;

/** The newest version that some gathers have returned, below which later ones must not go. Thread-safe, with no lock. */
final class VersionFloor {
    /** @param sources those that the version was read from, which may not have announced it yet */
    record Mark(long number, RowRouting routing, List<RowSource> sources) {
        /** Returns the lowest number that a gather may read. */
        long leastIn(RowRouting current) {
            return hasJobRestartedIn(current) ? 0 : number;
        }

        /** If no rank is new, those that remain are only behind. */
        private boolean hasJobRestartedIn(RowRouting later) {
            return later.serial() > routing.serial()
                    && later.known().stream().noneMatch(source -> source.hasReached(number) || sources.contains(source))
                    && !routing.runs().containsAll(later.runs());
        }

        /** A slow gather from a job that has ended must not replace the mark of the next job. */
        private boolean isBelow(Mark other) {
            return hasJobRestartedIn(other.routing) || (number < other.number && !other.hasJobRestartedIn(routing));
        }
    }

    private final AtomicReference<Mark> mark = new AtomicReference<>(new Mark(0, RowRouting.NONE, List.of()));

    Mark mark() {
        return requireNonNull(mark.get());
    }

    void raise(long number, Route route) {
        Mark returned = new Mark(number, route.routing(), route.sources());
        for (Mark old = mark(); old.isBelow(returned); old = mark()) {
            mark.compareAndSet(old, returned);
        }
    }
}
