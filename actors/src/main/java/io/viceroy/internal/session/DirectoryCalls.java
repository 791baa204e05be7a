package io.viceroy.internal.session;

import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** A client's requests to the directory at the other end of one link. */
final class DirectoryCalls {
    private final Calls calls;
    private final Link.Dialed owner;
    private final Map<UUID, Runnable> rechecks = new LinkedHashMap<>();

    DirectoryCalls(Calls calls, Link.Dialed owner) {
        this.calls = calls;
        this.owner = owner;
    }

    CompletableFuture<List<Relay>> report(Entry entry, Runnable recheck) {
        requireDirectory();
        rechecks.put(entry.id(), recheck);
        // A read-only token cannot relay, but its reader is still told whom to read from.
        Entry permitted = entry instanceof Entry.Reader reader && owner.access() != Access.READ_WRITE
                ? reader.withNoRelay()
                : entry;
        return calls.call(number -> new Message.Report(number, permitted), Message.Reported.class)
                .thenApply(Message.Reported::sources);
    }

    void withdraw(UUID entry) {
        if (rechecks.remove(entry) != null) {
            CompletableFuture<?> _ = calls.call(number -> new Message.Withdraw(number, entry), Message.Reported.class);
        }
    }

    /** Returns a {@link Message.Located} or a {@link Message.Referred}. */
    CompletableFuture<Message.Reply> locate(PeerRequest.Locate question, String dialed) {
        requireDirectory();
        return calls.sendAtOnce(new Message.Locate(
                        calls.reserve(), question.name(), question.known(), question.waitMillis(), question.referred()))
                .thenApply(reply -> reply instanceof Message.Referred
                        ? reply
                        : asDialed(Calls.expect(reply, Message.Located.class), dialed));
    }

    /** The address that led to the directory also leads to its node's own set, where the advertised one may not. */
    private Message.Located asDialed(Message.Located located, String dialed) {
        Whereabouts found = located.whereabouts();
        if (found == null) {
            return located;
        }
        List<Whereabouts.Rank> ranks = found.ranks().stream()
                .map(rank -> rank.publisher().incarnation().equals(owner.incarnation())
                        ? new Whereabouts.Rank(rank.publisher().at(dialed), rank.generation())
                        : rank)
                .toList();
        return new Message.Located(
                located.request(), new Whereabouts(found.revision(), ranks, found.lacksTensors(), found.relayed()));
    }

    /** A node of a release that keeps no directory lists no sets. */
    CompletableFuture<Message.Sets> listSets(String after) {
        return owner.terms().include(Protocol.DIRECTORY)
                ? calls.call(number -> new Message.ListSets(number, after), Message.Sets.class)
                : CompletableFuture.completedFuture(new Message.Sets(0, List.of(), false, null));
    }

    private void requireDirectory() {
        if (!owner.terms().include(Protocol.DIRECTORY)) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "this node is of a release that keeps no directory: upgrade it, or give a list of the ranks' addresses");
        }
    }

    void recheck(UUID entry) {
        rechecks.getOrDefault(entry, () -> {}).run();
    }

    /** The directory has forgotten this link's entries. */
    void end() {
        List.copyOf(rechecks.values()).forEach(Runnable::run);
        rechecks.clear();
    }
}
