package io.viceroy.internal.directory;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Entry.Progress;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.wire.ViceroyException;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.SequencedSet;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The relays that the directory has named to a reader, and what the reader has found out about them. Part of a {@link Fill}. */
final class Advice {
    private final SequencedMap<UUID, ViceroyException> lost = new LinkedHashMap<>();
    private final SequencedSet<UUID> unusedLayouts = new LinkedHashSet<>();
    private List<Relay> named = List.of();
    private List<Relay> followed = List.of();

    /** Set at first and after a loss, so that readers do not all turn to the publishers before they have asked. */
    private boolean isAwaited = true;

    private int periodsUnanswered;

    void take(List<Relay> sources) {
        named = sources;
        // An answer that names a lost relay is most likely to an earlier report. If not, there is no better one.
        isAwaited &= periodsUnanswered == 0 && usable().size() < named.size();
        periodsUnanswered = 0;
    }

    void doWithout() {
        isAwaited = false;
    }

    /** Returns for how many periods the directory has not answered. */
    int notePeriod() {
        return ++periodsUnanswered;
    }

    void lose(UUID source, ViceroyException cause) {
        lost.putLast(source, cause);
        isAwaited = true;
    }

    /** Returns whether to plan a new feed, given the one that works now, if any. */
    boolean callsForOpening(@Nullable Feed working) {
        if (isAwaited) {
            return false;
        }
        List<Relay> usable = usable();
        return working == null || !(usable.equals(followed) || usable.equals(working.relays()));
    }

    /** Returns whether the relays to plan with are others than at the last time. */
    boolean hasChanged() {
        return !isAwaited && !usable().equals(followed);
    }

    boolean names(List<Relay> relays) {
        return named.containsAll(relays);
    }

    /** Returns the relays to plan with. */
    List<Relay> follow() {
        followed = usable();
        return followed;
    }

    private List<Relay> usable() {
        return named.stream().filter(relay -> !lost.containsKey(relay.id())).toList();
    }

    /** Returns whether the feed leaves out a layout of which the directory has not been told. */
    boolean noteUnused(Feed feed) {
        return unusedLayouts.addAll(followed.stream()
                .filter(relay -> !feed.relays().contains(relay))
                .map(Relay::layout)
                .toList());
    }

    /** Returns the lost sources, with the latest loss last. */
    Map<UUID, ViceroyException> losses() {
        return new LinkedHashMap<>(lost);
    }

    Fill.Status status(Progress progress) {
        return new Fill.Status(progress, latest(unusedLayouts), latest(lost.sequencedKeySet()));
    }

    private static List<UUID> latest(SequencedSet<UUID> ids) {
        return ids.reversed().stream().limit(Entry.MAX_SOURCES).toList();
    }
}
