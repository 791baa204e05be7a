package io.viceroy.internal.directory;

import io.viceroy.internal.directory.DirectoryCommand.Client;
import io.viceroy.internal.directory.DirectoryCommand.Locate;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Entry.Progress;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.SetSummary;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.time.Alarm;
import java.time.Duration;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** All that a directory knows under one name, and the readers that wait for news of it. */
final class NamedSet {
    /** Ranks commit at about the same time, and every reader would otherwise be woken by every rank. */
    private static final Duration GATHERING = Duration.ofMillis(50);

    private static final int RELAYED_VERSIONS_LISTED = 16;

    /** The revision of a name that nobody holds, on any directory. */
    private static final long UNHELD = 0;

    private final String name;
    private final Environment environment;
    private final Mailbox<DirectoryCommand> self;
    private final Ranks ranks = new Ranks();
    private final Map<VersionId, Swarm> swarms = new LinkedHashMap<>();
    private final Map<Locate, Alarm> waiting = new LinkedHashMap<>();
    private long revision = UNHELD;
    private @Nullable Alarm gathering;

    NamedSet(String name, Environment environment, Mailbox<DirectoryCommand> self) {
        this.name = name;
        this.environment = environment;
        this.self = self;
    }

    List<Relay> report(Entry entry, Client client) {
        long nowNanos = environment.nanoTime();
        return switch (entry) {
            case Entry.Publisher publisher -> {
                if (ranks.report(publisher, nowNanos)) {
                    if (ranks.haveAllCommitted(publisher.newest())) {
                        announce();
                    } else {
                        announceSoon();
                    }
                }
                yield List.of();
            }
            case Entry.Reader reader -> {
                Swarm swarm = swarms.computeIfAbsent(reader.version(), _ -> new Swarm(nowNanos - reader.ageNanos()));
                boolean isComplete = reader.progress() == Progress.COMPLETE;
                long layoutsBefore = isComplete ? swarm.completeRelays().count() : 0;
                List<Relay> sources = swarm.report(reader, client, nowNanos);
                // The ranks may have left this version, and a waiting reader then needs the first relay of each layout.
                if (isComplete && swarm.completeRelays().count() > layoutsBefore) {
                    announceSoon();
                }
                yield sources;
            }
        };
    }

    void withdraw(Entry entry) {
        switch (entry) {
            case Entry.Publisher publisher -> {
                ranks.remove(publisher.id());
                announceSoon();
            }
            case Entry.Reader reader ->
                swarms.computeIfPresent(reader.version(), (_, swarm) -> {
                    swarm.remove(reader.id());
                    return swarm.isEmpty() ? null : swarm;
                });
        }
    }

    void locate(Locate locate) {
        Message.Locate request = locate.request();
        if (request.waitMillis() == 0 || request.known() != revision) {
            answer(locate, whereabouts());
        } else {
            waiting.computeIfAbsent(
                    locate,
                    _ -> environment.after(
                            Duration.ofMillis(request.waitMillis()),
                            () -> self.tell(new DirectoryCommand.WaitOver(locate))));
        }
    }

    void endWait(Locate locate) {
        answer(locate, null);
        waiting.remove(locate);
    }

    private void announceSoon() {
        if (gathering == null) {
            gathering = environment.after(GATHERING, () -> self.tell(new DirectoryCommand.Announce(name)));
        }
    }

    void announce() {
        if (gathering != null) {
            gathering.cancel();
            gathering = null;
        }
        // Random, so that a directory that has restarted repeats no revision.
        revision = hasHolders() ? ThreadLocalRandom.current().nextLong(1, Long.MAX_VALUE) : UNHELD;
        if (!waiting.isEmpty()) {
            Whereabouts news = whereabouts();
            waiting.forEach((locate, alarm) -> {
                alarm.cancel();
                answer(locate, news);
            });
            waiting.clear();
        }
    }

    private static void answer(Locate locate, @Nullable Whereabouts whereabouts) {
        locate.reply().complete(new Message.Located(locate.request().request(), whereabouts));
    }

    private Whereabouts whereabouts() {
        long nowNanos = environment.nanoTime();
        return new Whereabouts(revision, ranks.listed(nowNanos), ranks.lackTensors(), relayed(nowNanos));
    }

    /** Returns the newest first. */
    private List<Whereabouts.Relayed> relayed(long nowNanos) {
        return swarms.entrySet().stream()
                .flatMap(each -> each.getValue().asRelayed(each.getKey(), nowNanos).stream())
                .sorted(Comparator.comparingLong(Whereabouts.Relayed::ageNanos))
                .limit(RELAYED_VERSIONS_LISTED)
                .toList();
    }

    SetSummary summary() {
        long nowNanos = environment.nanoTime();
        Stream<Long> relayed = relayed(nowNanos).stream()
                .filter(each -> ranks.admit(each, nowNanos))
                .map(each -> each.version().number());
        return new SetSummary(
                name,
                Stream.concat(ranks.wholeNumbers(), relayed)
                        .distinct()
                        .sorted()
                        .limit(Protocol.MAX_ITEMS)
                        .toList(),
                ranks.addresses().sorted().limit(Protocol.MAX_ITEMS).toList(),
                relayAddresses().distinct().limit(Protocol.MAX_ITEMS).toList());
    }

    private Stream<String> relayAddresses() {
        return swarms.values().stream().flatMap(Swarm::relayAddresses);
    }

    boolean hasPublishers() {
        return !ranks.isEmpty();
    }

    boolean hasHolders() {
        return hasPublishers() || relayAddresses().findAny().isPresent();
    }

    boolean isEmpty() {
        return ranks.isEmpty() && swarms.isEmpty() && waiting.isEmpty() && gathering == null;
    }
}
