package io.viceroy;

import java.util.List;

/**
 * A versioned set, whole or sharded, as a directory lists it. Each list of addresses has at most 1,024. Immutable.
 *
 * @param numbers the versions that its publishers or its relays hold, from the oldest
 * @param publishers the addresses of its ranks and their replicas, sorted
 * @param relays the addresses of the readers that offer it to others
 */
public record SetInfo(String name, List<Long> numbers, List<String> publishers, List<String> relays) {
    /** Copies the lists. */
    public SetInfo {
        numbers = List.copyOf(numbers);
        publishers = List.copyOf(publishers);
        relays = List.copyOf(relays);
    }
}
