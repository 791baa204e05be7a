package io.viceroy.internal.protocol;

import java.util.List;

/**
 * What a directory knows of a name.
 *
 * @param revision changes when a reader that waits for a version should look again
 * @param lacksTensors whether a rank has left, and no other has its tensors
 */
public record Whereabouts(long revision, List<Rank> ranks, boolean lacksTensors, List<Relayed> relayed) {
    public Whereabouts {
        Checks.range("the size of ranks", ranks.size(), 0, Protocol.MAX_RANKS);
        ranks = List.copyOf(ranks);
        relayed = Checks.items("relayed", relayed);
    }

    /** @param generation higher for a rank that arrived after another had left, and so may be a restart of that one */
    public record Rank(Entry.Publisher publisher, int generation) {}

    /**
     * A version that relays hold in full.
     *
     * @param ageNanos the time since it was committed
     * @param relays one of each layout
     */
    public record Relayed(VersionId version, long ageNanos, List<Relay> relays) {
        public Relayed {
            Checks.range("the size of relays", relays.size(), 1, Entry.MAX_SOURCES);
            relays = List.copyOf(relays);
        }

        /** Returns false if some publishers, whose ages are of the same moment, show that the job has been launched again. */
        public boolean mayBeOfJob(List<Entry.Publisher> ranks) {
            // A rank that has opened since the commit says no more of the version than a rank that is gone.
            List<Entry.Publisher> survivors =
                    ranks.stream().filter(rank -> rank.ageNanos() > ageNanos).toList();
            boolean haveReachedIt = survivors.stream().allMatch(rank -> rank.newest() >= version.number());
            return ranks.isEmpty() || (!survivors.isEmpty() && haveReachedIt);
        }
    }
}
