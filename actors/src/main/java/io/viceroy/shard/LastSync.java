package io.viceroy.shard;

import io.viceroy.internal.protocol.Entry;
import java.time.Duration;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Which runs of a set a destination was last filled from, and the newest version that they have given it.
 *
 * @param runs all that may be of that job, whether or not they held the version
 * @param holders those of them that held it, or none if relays alone did
 * @param committed null if no directory was asked
 */
record LastSync(
        String name,
        Set<UUID> runs,
        Set<UUID> holders,
        long newest,
        @Nullable Committed committed) {
    /** Ages travel by several hops, each of which adds an error of its latency. */
    private static final long DOUBT_NANOS = Duration.ofMillis(100).toNanos();

    /** @param nanos on this process's clock */
    record Committed(UUID run, long nanos) {}

    static LastSync of(String name, Choice choice, @Nullable LastSync before) {
        long newest = before == null || before.isOfEarlierJobThan(choice)
                ? choice.number()
                : Math.max(choice.number(), before.newest);
        Set<UUID> runs = choice.listed().stream()
                .map(Entry::id)
                .filter(run -> !choice.restarted().contains(run))
                .collect(Collectors.toSet());
        return new LastSync(
                name,
                runs,
                Set.copyOf(Survey.ids(choice.holders())),
                newest,
                new Committed(choice.id().run(), choice.committedNanos()));
    }

    /** A job has restarted once all ranks that had come this far have left, and a new rank has a version. */
    boolean isOfEarlierJobThan(Choice choice) {
        if (choice.listed().stream().anyMatch(this::hasComeThisFar)) {
            return false;
        }
        // Relays do not say which runs their bytes came from, so where they alone hold a version, its age decides.
        return (holders.isEmpty() || choice.holders().isEmpty())
                ? leadOf(choice) > DOUBT_NANOS
                : !runs.containsAll(Survey.ids(choice.holders()));
    }

    private boolean hasComeThisFar(Entry.Publisher rank) {
        return holders.contains(rank.id()) || (runs.contains(rank.id()) && rank.newest() >= newest);
    }

    boolean isOfLaterJobThan(Choice choice) {
        return choice.holders().isEmpty() && leadOf(choice) < -DOUBT_NANOS;
    }

    private long leadOf(Choice choice) {
        return committed == null || committed.run.equals(choice.id().run())
                ? 0
                : choice.committedNanos() - committed.nanos;
    }
}
