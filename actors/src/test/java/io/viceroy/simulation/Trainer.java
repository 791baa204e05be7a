package io.viceroy.simulation;

import java.util.List;
import java.util.UUID;

/** The ranks that publish a {@link Model}. They have two slots, so each commit overtakes the version before the last. */
final class Trainer {
    record Rank(UUID id, Task task) {}

    final List<Rank> ranks;
    private final long[] slots = {0, -1};
    private long newest;

    Trainer(List<Rank> ranks) {
        this.ranks = ranks;
    }

    void commit() {
        newest++;
        slots[(int) (newest % 2)] = newest;
    }

    long newest() {
        return newest;
    }

    /** Returns the version that is now in the slot to which another was committed. */
    long inSlotOf(long version) {
        return slots[(int) (version % 2)];
    }

    Rank rankOf(int block) {
        return ranks.get(block / 4 % ranks.size());
    }

    long sentBytes() {
        return ranks.stream().mapToLong(rank -> rank.task.host.out.carriedBytes).sum();
    }
}
