package io.viceroy.internal.directory;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.directory.Member.Role;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Entry.Progress;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.internal.protocol.Whereabouts;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * The readers of one version, and whom each of them reads from. A reader follows a relay of its own layout if there is
 * one. Otherwise it is offered one relay of each other layout, and takes the rest from the publishers. A report costs the
 * same however many readers there are. Part of the directory.
 */
final class Swarm {
    /** A relay that has failed its readers this often is offered no more. */
    private static final int MAX_FAILURES = 2;

    private final long committedNanos;
    private final Map<UUID, Member> members = new LinkedHashMap<>();
    private final Map<UUID, Cohort> cohorts = new LinkedHashMap<>();

    /** The members whose sources are to be chosen again before the present step ends. */
    private final SequencedSet<Member> unsettled = new LinkedHashSet<>();

    private long cohortsMade;

    Swarm(long committedNanos) {
        this.committedNanos = committedNanos;
    }

    List<Relay> report(Entry.Reader entry, DirectoryCommand.Client client, long nowNanos) {
        Member member = members.computeIfAbsent(entry.id(), _ -> new Member(entry, client));
        member.hear(entry, client, nowNanos);
        member.sources.stream()
                .filter(source -> member.hasLost(source) && client.maySupply())
                .forEach(source -> {
                    source.failures++;
                    suspend(source, nowNanos);
                });
        assign(member, roleOf(member));
        if (member.role == Role.FILLING && member.isBehind()) {
            unsettled.addAll(cohortOf(member).behind(member));
            unsettled.addAll(member.children);
            cohortOf(member).makeWay(member);
        }
        do {
            route(member);
        } while (suspendSilentSources(member, nowNanos));
        unsettled.remove(member);
        settle();
        return member.sources.stream().map(Member::relay).toList();
    }

    /** Returns whether there were any. */
    private boolean suspendSilentSources(Member reader, long nowNanos) {
        reader.sources.forEach(source -> source.probe(nowNanos));
        // On a busy host reports are late. A reader that has yet to catch up would take those bytes from the
        // publishers.
        List<Member> silent = reader.sources.stream()
                .filter(source -> source.role == Role.COMPLETE || !reader.isBehind())
                .filter(source -> source.isSilent(nowNanos))
                .toList();
        silent.forEach(source -> suspend(source, nowNanos));
        return !silent.isEmpty();
    }

    /** Takes a relay out of use. If it lives, it will report again. */
    private void suspend(Member relay, long nowNanos) {
        // What has stopped it may have stopped its whole host.
        cohortOf(relay).completeOn(relay.host()).forEach(neighbour -> neighbour.probe(nowNanos));
        assign(relay, Role.LEAF);
        relay.client.recheck(relay.entry.id());
    }

    private static Role roleOf(Member member) {
        if (member.entry.relay() == null || member.failures >= MAX_FAILURES) {
            return Role.LEAF;
        }
        return member.entry.progress() == Progress.COMPLETE ? Role.COMPLETE : Role.FILLING;
    }

    private void assign(Member member, Role role) {
        if (member.role == role) {
            return;
        }
        link(member, List.of());
        unsettled.addAll(member.children);
        UUID layout = member.entry.layout();
        Cohort cohort = cohorts.computeIfAbsent(layout, _ -> new Cohort(layout, cohortsMade++));
        if (member.role != Role.LEAF) {
            unsettled.addAll(cohort.behind(member));
            cohort.remove(member);
        }
        member.role = role;
        if (role != Role.LEAF) {
            cohort.add(member);
        } else if (cohort.isEmpty()) {
            cohorts.remove(layout);
        }
    }

    void remove(UUID id) {
        Member member = members.remove(id);
        if (member != null) {
            assign(member, Role.LEAF);
            link(member, List.of());
            settle();
        }
    }

    private void settle() {
        while (!unsettled.isEmpty()) {
            Member member = unsettled.removeFirst();
            if (route(member)) {
                member.client.recheck(member.entry.id());
            }
        }
    }

    /** Returns whether the member's sources have changed. */
    private boolean route(Member member) {
        List<Member> sources = member.entry.progress() == Progress.COMPLETE ? List.of() : sourcesFor(member);
        boolean changed = !sources.equals(member.sources);
        if (changed) {
            link(member, sources);
        }
        return changed;
    }

    private List<Member> sourcesFor(Member member) {
        Cohort own = cohorts.get(member.entry.layout());
        Optional<Member> twin = own == null ? Optional.empty() : own.sourceFor(member);
        return twin.map(List::of)
                .orElseGet(() -> firstCohorts()
                        .filter(cohort ->
                                !cohort.equals(own) && !member.entry.unused().contains(cohort.layout))
                        .flatMap(cohort -> cohort
                                .vacancyFor(member, member.role == Role.LEAF || cohort.serial < cohortOf(member).serial)
                                .stream())
                        .toList());
    }

    private Stream<Cohort> firstCohorts() {
        return cohorts.values().stream().limit(Entry.MAX_SOURCES);
    }

    private void link(Member member, List<Member> sources) {
        List<Member> earlier = member.sources;
        member.follow(sources);
        Stream.concat(earlier.stream(), sources.stream())
                .filter(source -> source.role != Role.LEAF)
                .forEach(source -> cohortOf(source).childrenChanged(source));
    }

    private Cohort cohortOf(Member relay) {
        return requireNonNull(cohorts.get(relay.entry.layout()));
    }

    /** Returns one of each layout. */
    Stream<Relay> completeRelays() {
        return firstCohorts()
                .flatMap(cohort -> cohort.latestComplete().stream())
                .map(Member::relay);
    }

    Optional<Whereabouts.Relayed> asRelayed(VersionId version, long nowNanos) {
        List<Relay> relays = completeRelays().toList();
        return relays.isEmpty()
                ? Optional.empty()
                : Optional.of(new Whereabouts.Relayed(version, nowNanos - committedNanos, relays));
    }

    Stream<String> relayAddresses() {
        return members.values().stream()
                .filter(member -> member.role != Role.LEAF)
                .map(member -> member.relay().header().owner());
    }

    boolean isEmpty() {
        return members.isEmpty();
    }
}
