package io.viceroy.internal.directory;

import io.viceroy.internal.directory.DirectoryCommand.Announce;
import io.viceroy.internal.directory.DirectoryCommand.Client;
import io.viceroy.internal.directory.DirectoryCommand.Leave;
import io.viceroy.internal.directory.DirectoryCommand.ListSets;
import io.viceroy.internal.directory.DirectoryCommand.Locate;
import io.viceroy.internal.directory.DirectoryCommand.Report;
import io.viceroy.internal.directory.DirectoryCommand.WaitOver;
import io.viceroy.internal.directory.DirectoryCommand.Withdraw;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.SetSummary;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Machine;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The actor that knows who holds which version of each name. Its state is soft: an entry lasts as long as its client's
 * link, and clients report again when they have lost one. It never reads a sharding, and no tensor passes through it.
 */
public final class DirectoryMachine implements Machine<DirectoryCommand> {
    private static final int MAX_ENTRIES_PER_CLIENT = 65_536;

    private record Filed(Client client, Entry entry) {}

    private final Environment environment;
    private final Mailbox<DirectoryCommand> self;
    private final Supplier<@Nullable String> referral;
    private final NavigableMap<String, NamedSet> sets = new TreeMap<>();
    private final Map<UUID, Filed> entries = new HashMap<>();
    private final Map<Client, Set<UUID>> entriesByClient = new HashMap<>();

    /** @param referral gives the address of the directory to which this node reports, unless it reports to its own */
    public DirectoryMachine(
            Environment environment, Mailbox<DirectoryCommand> self, Supplier<@Nullable String> referral) {
        this.environment = environment;
        this.self = self;
        this.referral = referral;
    }

    @Override
    public void receive(DirectoryCommand command) {
        try {
            handle(command);
        } catch (ViceroyException refusal) {
            recover(command, refusal);
        }
    }

    private void handle(DirectoryCommand command) {
        switch (command) {
            case Report(Client client, Entry entry, var reply) -> reply.complete(report(client, entry));
            case Withdraw(Client client, UUID entry, var reply) -> {
                withdraw(client, entry);
                reply.complete(List.of());
            }
            case Leave(Client client) ->
                List.copyOf(entriesByClient.getOrDefault(client, Set.of())).forEach(entry -> withdraw(client, entry));
            case Locate locate -> locate(locate);
            case WaitOver(Locate locate) -> change(locate.request().name(), set -> set.endWait(locate));
            case Announce(String name) -> change(name, NamedSet::announce);
            case ListSets(Message.ListSets request, var reply) -> reply.complete(page(request));
        }
    }

    private List<Relay> report(Client client, Entry entry) {
        Filed earlier = entries.get(entry.id());
        admit(client, entry, earlier);
        if (earlier != null && !earlier.client.equals(client)) {
            // The node has dialed again before its old link was seen to end.
            unfile(earlier.client, entry.id());
        }
        NamedSet set = named(entry.name());
        List<Relay> sources = set.report(entry, client);
        entries.put(entry.id(), new Filed(client, entry));
        entriesByClient.computeIfAbsent(client, _ -> new LinkedHashSet<>()).add(entry.id());
        return sources;
    }

    private void admit(Client client, Entry entry, @Nullable Filed earlier) {
        if (!client.maySupply() && (supplies(entry) || (earlier != null && earlier.client.maySupply()))) {
            throw new ViceroyException(Kind.REFUSED, "a read-only token cannot offer versions to other readers");
        }
        if (earlier != null && !subject(earlier.entry).equals(subject(entry))) {
            throw new ViceroyException(Kind.REFUSED, "the directory has another entry under that id");
        }
        if (earlier == null && entriesByClient.getOrDefault(client, Set.of()).size() >= MAX_ENTRIES_PER_CLIENT) {
            throw new ViceroyException(
                    Kind.OUT_OF_RESOURCES, "a node has at most " + MAX_ENTRIES_PER_CLIENT + " entries in a directory");
        }
    }

    private static boolean supplies(Entry entry) {
        return !(entry instanceof Entry.Reader reader) || reader.relay() != null;
    }

    /** Returns what an entry keeps for its whole life. */
    private static List<?> subject(Entry entry) {
        return switch (entry) {
            case Entry.Publisher publisher -> List.of(publisher.name());
            case Entry.Reader reader -> List.of(reader.name(), reader.version(), reader.host(), reader.layout());
        };
    }

    private void withdraw(Client client, UUID id) {
        Filed filed = entries.get(id);
        if (filed != null && filed.client.equals(client)) {
            change(filed.entry.name(), set -> set.withdraw(filed.entry));
            unfile(client, id);
            entries.remove(id);
        }
    }

    private void unfile(Client client, UUID id) {
        entriesByClient.computeIfPresent(client, (_, ids) -> ids.remove(id) && ids.isEmpty() ? null : ids);
    }

    private void locate(Locate locate) {
        Message.Locate request = locate.request();
        String elsewhere = referral.get();
        change(request.name(), set -> {
            // Relays alone may be left over from a time when this address was the set's directory.
            if (elsewhere != null && !request.referred() && !set.hasPublishers()) {
                locate.reply().complete(new Message.Referred(request.request(), elsewhere));
            } else {
                set.locate(locate);
            }
        });
    }

    private NamedSet named(String name) {
        return sets.computeIfAbsent(name, _ -> new NamedSet(name, environment, self));
    }

    private void change(String name, Consumer<NamedSet> step) {
        NamedSet set = named(name);
        step.accept(set);
        if (set.isEmpty()) {
            sets.remove(name);
        }
    }

    private Message.Sets page(Message.ListSets request) {
        List<SetSummary> page = new ArrayList<>();
        int items = 0;
        for (NamedSet set : sets.tailMap(request.after(), false).values()) {
            if (items >= Protocol.MAX_ITEMS) {
                return new Message.Sets(request.request(), page, true, referral.get());
            }
            if (set.hasHolders()) {
                SetSummary summary = set.summary();
                page.add(summary);
                items += summary.publishers().size() + summary.relays().size();
            }
        }
        return new Message.Sets(request.request(), page, false, referral.get());
    }
}
