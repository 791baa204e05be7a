package io.viceroy.internal.protocol;

import java.util.List;

/**
 * A set in a directory's list.
 *
 * @param publishers the addresses of the first of them
 * @param relays likewise
 */
public record SetSummary(String name, List<Long> numbers, List<String> publishers, List<String> relays) {
    public SetSummary {
        Checks.name(name);
        numbers = Checks.items("numbers", numbers);
        publishers = Checks.items("publishers", publishers);
        relays = Checks.items("relays", relays);
    }
}
