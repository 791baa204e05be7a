package io.viceroy.internal.directory;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.directory.Member.Role;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * The relays of one version that have the same layout. Those that are still being filled form a line of hosts, and on
 * each host a line of readers. A host's first reader follows the first reader of the host before, and the others follow
 * each other. So each host's link carries the version once in and once out, which no tree can better.
 */
final class Cohort {
    static final int MAX_CHILDREN = 4;

    /** The next reader on a relay's host, and the first on the next host. */
    private static final int MAX_SUCCESSORS = 2;

    private static final int LOOKAHEAD = 4;

    final UUID layout;

    /** Relays follow the unfinished relays of earlier cohorts only, so no cycle forms. */
    final long serial;

    private final Line<UUID> hosts = new Line<>();
    private final Map<UUID, Line<Member>> fillingByHost = new HashMap<>();
    private final SequencedSet<Member> complete = new LinkedHashSet<>();
    private final Vacancies amongFilling = new Vacancies(MAX_CHILDREN - MAX_SUCCESSORS);
    private final Vacancies amongComplete = new Vacancies(MAX_CHILDREN);

    Cohort(UUID layout, long serial) {
        this.layout = layout;
        this.serial = serial;
    }

    void add(Member relay) {
        if (relay.role == Role.COMPLETE) {
            complete.add(relay);
        } else {
            if (!fillingByHost.containsKey(relay.host())) {
                hosts.add(relay.host());
                fillingByHost.put(relay.host(), new Line<>());
            }
            lineOn(relay.host()).add(relay);
        }
        childrenChanged(relay);
    }

    void remove(Member relay) {
        vacanciesOf(relay).remove(relay);
        if (relay.role == Role.COMPLETE) {
            complete.remove(relay);
            return;
        }
        lineOn(relay.host()).remove(relay);
        if (lineOn(relay.host()).isEmpty()) {
            fillingByHost.remove(relay.host());
            hosts.remove(relay.host());
        }
    }

    void childrenChanged(Member relay) {
        vacanciesOf(relay).update(relay);
    }

    private Vacancies vacanciesOf(Member relay) {
        return relay.role == Role.COMPLETE ? amongComplete : amongFilling;
    }

    /**
     * Lets those whom a slow relay holds up pass it. A host's first reader is most likely as slow as the link, so its
     * neighbours pass it only once no other host is behind, whose source would change for nothing.
     */
    void makeWay(Member slow) {
        Line<Member> line = lineOn(slow.host());
        Optional<Member> onNextHost = line.first().equals(slow) ? firstOfNextHost(slow) : Optional.empty();
        if (onNextHost.isPresent()) {
            if (onNextHost.get().isHeldUp()) {
                hosts.makeWay(slow.host());
                slow.timesPassed++;
            }
        } else if (line.after(slow).filter(Member::isHeldUp).isPresent()) {
            line.makeWay(slow);
            slow.timesPassed++;
        }
    }

    /** Returns the members whose source may change if this relay moves or leaves. */
    List<Member> behind(Member relay) {
        if (relay.role != Role.FILLING) {
            return List.of();
        }
        Line<Member> line = lineOn(relay.host());
        Optional<Member> next = line.after(relay);
        Optional<Member> onNextHost = firstOfNextHost(relay);
        return Stream.of(next, next.flatMap(line::after), onNextHost, onNextHost.flatMap(this::firstOfNextHost))
                .flatMap(Optional::stream)
                .toList();
    }

    private Optional<Member> firstOfNextHost(Member relay) {
        return hosts.after(relay.host()).map(host -> lineOn(host).first());
    }

    /** Returns the source for a reader of this layout. */
    Optional<Member> sourceFor(Member reader) {
        if (reader.role == Role.LEAF) {
            return vacancyFor(reader, true);
        }
        List<Member> neighbours = lineOn(reader.host()).ahead(reader, LOOKAHEAD);
        List<Member> onOtherHosts = hosts.ahead(reader.host(), LOOKAHEAD).stream()
                .map(host -> lineOn(host).first())
                .toList();
        return nearest(neighbours, reader, true)
                .or(() -> current(reader, false).filter(source -> source.host().equals(reader.host())))
                .or(() -> amongComplete.onHostOf(reader))
                .or(() -> nearest(onOtherHosts, reader, neighbours.isEmpty()))
                .or(() -> vacancyFor(reader, false));
    }

    /** A reader with a slow link gives up on sound relays. It then takes a vacancy further ahead, and blames none twice. */
    private static Optional<Member> nearest(List<Member> ahead, Member reader, boolean succeedsFirst) {
        return ahead.stream()
                .filter(relay -> !reader.hasLost(relay))
                .filter(relay -> (succeedsFirst && relay.equals(ahead.getFirst()))
                        || relay.children.stream()
                                        .filter(child -> !child.equals(reader))
                                        .count()
                                < MAX_CHILDREN - MAX_SUCCESSORS)
                .findFirst();
    }

    /** Returns a relay for a reader that is outside the line, or heads it. */
    Optional<Member> vacancyFor(Member reader, boolean mayBeFilling) {
        return current(reader, mayBeFilling)
                .map(source -> wayAround(source, reader).orElse(source))
                .or(() -> amongComplete.onHostOf(reader))
                .or(() -> amongFilling.onHostOf(reader).filter(_ -> mayBeFilling))
                .or(() -> amongComplete.anywhereFor(reader))
                .or(() -> amongFilling.anywhereFor(reader).filter(_ -> mayBeFilling));
    }

    /** Returns a complete relay for a reader that a slow one holds up. A reader leaves its own host for no other. */
    private Optional<Member> wayAround(Member source, Member reader) {
        if (source.role != Role.FILLING || !source.isBehind() || !reader.isHeldUp()) {
            return Optional.empty();
        }
        boolean isRemote = !source.host().equals(reader.host());
        return amongComplete
                .onHostOf(reader)
                .or(() -> amongComplete.anywhereFor(reader).filter(_ -> isRemote));
    }

    private Optional<Member> current(Member reader, boolean mayBeFilling) {
        return reader.sources.stream()
                .filter(source -> source.entry.layout().equals(layout) && !reader.hasLost(source))
                .filter(source -> source.role == Role.COMPLETE || (source.role == Role.FILLING && mayBeFilling))
                .findFirst();
    }

    /** Returns the complete relays on a host to which a reader may be sent. */
    List<Member> completeOn(UUID host) {
        return amongComplete.on(host);
    }

    Optional<Member> latestComplete() {
        return complete.reversed().stream().findFirst();
    }

    boolean isEmpty() {
        return hosts.isEmpty() && complete.isEmpty();
    }

    private Line<Member> lineOn(UUID host) {
        return requireNonNull(fillingByHost.get(host));
    }
}
