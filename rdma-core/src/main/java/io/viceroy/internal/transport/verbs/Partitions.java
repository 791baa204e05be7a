package io.viceroy.internal.transport.verbs;

import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;

/**
 * A port's table of partition keys. Two ports talk if they have a partition in common, and one is a full member of it.
 *
 * @param named the one partition that the settings allow, or zero
 */
record Partitions(List<Integer> table, int named) {
    private static final int FULL_MEMBER = 0x8000;
    private static final int NUMBER = 0x7FFF;

    /** Returns the keys that this port may use, in the table's order. */
    List<Integer> usable() {
        List<Integer> keys = table.stream()
                .filter(key -> (key & NUMBER) != 0 && (named == 0 || areOfOnePartition(key, named)))
                .toList();
        if (keys.isEmpty() && named != 0) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "viceroy.verbs.pkey is 0x%04x, but the port has %s"
                            .formatted(named, words(new Partitions(table, 0).usable())));
        }
        return keys;
    }

    /** Returns the first key that suits a peer's, as a list that is empty if this port has no table. */
    List<Integer> commonWith(List<Integer> peers) {
        List<Integer> own = usable();
        List<Integer> common = own.stream()
                .filter(key -> peers.isEmpty() || peers.stream().anyMatch(other -> canTalk(key, other)))
                .limit(1)
                .toList();
        if (common.isEmpty() && !own.isEmpty()) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "the ports share no partition of which one is a full member, as one has %s and the other %s: check viceroy.verbs.pkey and the subnet manager's partitions"
                            .formatted(words(own), words(peers)));
        }
        return common;
    }

    int indexFor(List<Integer> peers) {
        return commonWith(peers).stream().mapToInt(table::indexOf).findFirst().orElse(0);
    }

    private static boolean canTalk(int one, int other) {
        return areOfOnePartition(one, other) && ((one | other) & FULL_MEMBER) != 0;
    }

    private static boolean areOfOnePartition(int one, int other) {
        return (one & NUMBER) == (other & NUMBER);
    }

    private static List<String> words(List<Integer> keys) {
        return keys.stream().map("0x%04x"::formatted).toList();
    }
}
