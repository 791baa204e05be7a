package io.viceroy.shard;

import java.time.Duration;
import java.util.Collections;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Which runs of a set a destination was last filled from, and the newest version that they have given it.
 *
 * @param runs empty if relays alone held the version
 * @param committed null if no directory was asked
 */
record LastSync(
        String name, Set<UUID> runs, long newest, @Nullable Committed committed) {
    /** Ages travel by several hops, each of which adds an error of its latency. */
    private static final long DOUBT_NANOS = Duration.ofMillis(100).toNanos();

    /** @param nanos on this process's clock */
    record Committed(UUID run, long nanos) {}

    static LastSync of(String name, Choice choice, @Nullable LastSync before) {
        long newest = before == null || before.isOfEarlierJobThan(choice)
                ? choice.number()
                : Math.max(choice.number(), before.newest);
        return new LastSync(
                name, choice.runs(), newest, new Committed(choice.id().run(), choice.committedNanos()));
    }

    /** Relays do not say which runs their bytes came from, so where they alone hold a version, its age decides. */
    boolean isOfEarlierJobThan(Choice choice) {
        return (runs.isEmpty() || choice.runs().isEmpty())
                ? leadOf(choice) > DOUBT_NANOS
                : Collections.disjoint(runs, choice.runs());
    }

    boolean isOfLaterJobThan(Choice choice) {
        return choice.runs().isEmpty() && leadOf(choice) < -DOUBT_NANOS;
    }

    private long leadOf(Choice choice) {
        return committed == null || committed.run.equals(choice.id().run())
                ? 0
                : choice.committedNanos() - committed.nanos;
    }
}
