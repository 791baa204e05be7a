package io.viceroy.shard;

import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Takes a snapshot on every rank, all with one number. For one thread, and one call besides {@link #close}. */
final class CommonVersion implements AutoCloseable {
    private static final class Rank {
        final RemoteVersions versions;

        @Nullable
        Snapshot snapshot;

        Rank(RemoteVersions versions) {
            this.versions = versions;
        }

        Snapshot snapshot() {
            return Objects.requireNonNull(snapshot);
        }

        void release() {
            if (snapshot != null) {
                snapshot.close();
            }
        }

        @Override
        public String toString() {
            return versions.owner();
        }
    }

    private final List<Rank> ranks;
    private final Deadline deadline;

    CommonVersion(List<RemoteVersions> ranks, Deadline deadline) {
        this.ranks = ranks.stream().map(Rank::new).toList();
        this.deadline = deadline;
    }

    /** @param least a number that every rank has committed, or zero */
    List<Snapshot> latest(long least) {
        take(ranks, deadline, RemoteVersions::latest);
        return agree(least - 1);
    }

    List<Snapshot> after(long number) {
        await(ranks, versions -> versions.after(number, deadline.left()));
        return agree(number);
    }

    List<Snapshot> at(long number) {
        await(ranks, versions -> versions.at(number, deadline.left()));
        return snapshots();
    }

    /** Goes back to a version that all still hold. Failing that, keeps the leaders' and waits for the others. */
    private List<Snapshot> agree(long after) {
        if (!isAgreed()) {
            newestHeldByAll().filter(number -> number > after).ifPresent(this::moveTo);
        }
        while (!isAgreed()) {
            if (deadline.left().isZero()) {
                throw new ViceroyException(
                        Kind.TIMEOUT, "the ranks had no version in common within " + Failures.words(deadline.limit()));
            }
            moveTo(numbers().max().orElseThrow());
        }
        return snapshots();
    }

    private Optional<Long> newestHeldByAll() {
        List<List<Long>> held = AllRanks.ask(ranks, deadline, rank -> rank.versions.numbers());
        TreeSet<Long> common = new TreeSet<>(held.getFirst());
        held.forEach(common::retainAll);
        return common.reversed().stream().findFirst();
    }

    /** A rank that has skipped that version, or has moved on from it, gives a later one. */
    private void moveTo(long number) {
        List<Rank> others = ranks.stream()
                .filter(rank -> rank.snapshot().number() != number)
                .toList();
        await(others, versions -> {
            try {
                return versions.at(number, deadline.left());
            } catch (ViceroyException e) {
                if (e.kind() != Kind.OVERTAKEN) {
                    throw e;
                }
                return versions.after(number, deadline.left());
            }
        });
    }

    /** For a wait with its own deadline, whose error says more: which version the rank has not committed. */
    private static void await(List<Rank> ranks, Function<RemoteVersions, Snapshot> wait) {
        take(ranks, Deadline.none(), wait);
    }

    private static void take(List<Rank> ranks, Deadline deadline, Function<RemoteVersions, Snapshot> choice) {
        AllRanks.ask(ranks, deadline, rank -> {
            // First, as the rank may need this slot to reach the version that is wanted.
            rank.release();
            rank.snapshot = choice.apply(rank.versions);
            return rank;
        });
    }

    private boolean isAgreed() {
        return numbers().distinct().count() == 1;
    }

    private LongStream numbers() {
        return snapshots().stream().mapToLong(Snapshot::number);
    }

    private List<Snapshot> snapshots() {
        return ranks.stream().map(Rank::snapshot).toList();
    }

    @Override
    public void close() {
        ranks.forEach(Rank::release);
    }
}
