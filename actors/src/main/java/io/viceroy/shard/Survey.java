package io.viceroy.shard;

import io.viceroy.internal.protocol.Commit;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.wire.ViceroyException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;

/**
 * Who holds a set at one moment.
 *
 * @param listed every publisher that the directory lists
 * @param ranks those of them that have been described, and are not thought to be down
 * @param isSettled whether every other publisher has failed, and none is still being described
 * @param trouble why some publisher, or the directory, cannot be reached
 * @param atNanos when the ages in it were true
 */
record Survey(
        List<Entry.Publisher> listed,
        List<Rank> ranks,
        boolean lacksTensors,
        List<Whereabouts.Relayed> relayed,
        boolean isSettled,
        Optional<ViceroyException> trouble,
        long atNanos) {
    private static final int ADDRESSES_SHOWN = 8;

    record Rank(Entry.Publisher entry, int generation, Publisher publisher, Metadata metadata) {
        UUID id() {
            return entry.id();
        }

        Sharding sharding() {
            return publisher.sharding();
        }

        Optional<Commit> commitOf(long number) {
            return entry.commits().stream()
                    .filter(commit -> commit.number() == number)
                    .findAny();
        }
    }

    /** Returns whether some tensors are held only by ranks that have left or cannot be reached. */
    boolean missesTensors() {
        Set<Optional<UUID>> reached =
                ranks.stream().map(rank -> tensorsOf(rank.entry)).collect(Collectors.toSet());
        return lacksTensors || !listed.stream().map(Survey::tensorsOf).allMatch(reached::contains);
    }

    /** Returns words for a reader that misses a rank, which may be reporting to another directory. */
    String roll() {
        List<String> addresses =
                listed.stream().map(Entry.Publisher::address).sorted().toList();
        int more = addresses.size() - ADDRESSES_SHOWN;
        return "the directory lists only %s%s, and every rank must name it in viceroy.directory"
                .formatted(
                        addresses.stream().limit(ADDRESSES_SHOWN).collect(Collectors.joining(", ")),
                        more > 0 ? " and " + more + " more" : "");
    }

    private static Optional<UUID> tensorsOf(Entry.Publisher entry) {
        return Optional.ofNullable(entry.shards()).map(Entry.Shards::tensors);
    }

    static List<UUID> ids(List<Rank> ranks) {
        return ranks.stream().map(Rank::id).toList();
    }
}
