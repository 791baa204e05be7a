package io.viceroy.shard;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.internal.snapshot.Metadata;
import java.util.List;
import java.util.Set;
import java.util.UUID;

/**
 * A version that a reader is about to fetch.
 *
 * @param wanted what the reader takes of it
 * @param sent the same in the version's own dtypes, which differ where the reader casts
 * @param committedNanos when it was committed, on this process's clock
 * @param holders the publishers that hold it, or none if only relays do
 * @param listed all publishers that the directory lists, whether or not they can be reached
 * @param restarted the runs whose parts do not pair with the holders' under its number
 * @param modelTensors how many tensors its model has, at the least
 */
record Choice(
        VersionId id,
        Sharding wanted,
        Sharding sent,
        long committedNanos,
        List<Survey.Rank> holders,
        List<Entry.Publisher> listed,
        Set<UUID> restarted,
        int modelTensors,
        Metadata metadata) {
    long number() {
        return id.number();
    }

    boolean casts() {
        return wanted.isCasting() && !sent.equals(wanted.withoutCasts());
    }
}
