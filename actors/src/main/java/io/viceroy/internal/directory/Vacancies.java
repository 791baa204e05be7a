package io.viceroy.internal.directory;

import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.UUID;

/** Those of some relays that can take another child. The idle ones come first. */
final class Vacancies {
    private final int maxChildren;
    private final SequencedSet<Member> anywhere = new LinkedHashSet<>();
    private final Map<UUID, SequencedSet<Member>> byHost = new HashMap<>();

    Vacancies(int maxChildren) {
        this.maxChildren = maxChildren;
    }

    /** Takes a relay in, or notes that its children have changed. */
    void update(Member relay) {
        if (relay.children.size() >= maxChildren) {
            remove(relay);
            return;
        }
        for (SequencedSet<Member> queue :
                List.of(anywhere, byHost.computeIfAbsent(relay.host(), _ -> new LinkedHashSet<>()))) {
            if (relay.children.isEmpty()) {
                queue.addFirst(relay);
            } else {
                queue.addLast(relay);
            }
        }
    }

    void remove(Member relay) {
        anywhere.remove(relay);
        byHost.computeIfPresent(relay.host(), (_, queue) -> queue.remove(relay) && queue.isEmpty() ? null : queue);
    }

    List<Member> on(UUID host) {
        return Optional.ofNullable(byHost.get(host)).map(List::copyOf).orElse(List.of());
    }

    Optional<Member> onHostOf(Member reader) {
        return Optional.ofNullable(byHost.get(reader.host())).flatMap(queue -> first(queue, reader));
    }

    Optional<Member> anywhereFor(Member reader) {
        return first(anywhere, reader);
    }

    private static Optional<Member> first(SequencedSet<Member> queue, Member reader) {
        return queue.stream().filter(relay -> !reader.hasLost(relay)).findFirst();
    }
}
