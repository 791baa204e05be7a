package io.viceroy.internal.transport.verbs;

import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * A port's table of partition keys. Two ports talk if they have a partition in common, and one is a full member of it.
 *
 * @param keyAt asks the port for an entry
 */
record Partitions(int length, IntUnaryOperator keyAt) {
    static final int ANY = 0;

    private static final int FULL_MEMBER = 0x8000;
    private static final int NUMBER = 0x7FFF;

    /** @param key zero if the port has no table */
    record Entry(int index, int key) {}

    /** Returns the entry of a partition, or for {@link #ANY} the first. A full membership goes before a limited one. */
    Entry choose(int wanted) {
        if (length == 0 && wanted == ANY) {
            return new Entry(0, ANY);
        }
        Entry limited = null;
        for (int index = 0; index < length; index++) {
            int key = keyAt.applyAsInt(index);
            if ((key & NUMBER) != 0 && (wanted == ANY || (key & NUMBER) == (wanted & NUMBER))) {
                if ((key & FULL_MEMBER) != 0) {
                    return new Entry(index, key);
                }
                limited = limited == null ? new Entry(index, key) : limited;
            }
        }
        if (limited == null) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "the port is not in the partition 0x%04x, but in %s: set viceroy.verbs.pkey to one that both hosts have"
                            .formatted(
                                    wanted,
                                    IntStream.range(0, length)
                                            .map(keyAt)
                                            .filter(key -> (key & NUMBER) != 0)
                                            .mapToObj("0x%04x"::formatted)
                                            .toList()));
        }
        return limited;
    }
}
