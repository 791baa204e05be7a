package io.viceroy.internal.directory;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.actor.Question;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** The messages of a {@link DirectoryMachine}. */
public sealed interface DirectoryCommand {
    /** Whoever reports entries: one link, or the node itself. Equal only to itself. */
    interface Client {
        /** Returns whether readers may be sent to it, which a read-only token does not allow. */
        boolean maySupply();

        /** Asks it to report an entry again. This must not block. */
        void recheck(UUID entry);
    }

    record Report(Client client, Entry entry, CompletableFuture<List<Relay>> reply)
            implements DirectoryCommand, Question<List<Relay>> {}

    record Withdraw(Client client, UUID entry, CompletableFuture<List<Relay>> reply)
            implements DirectoryCommand, Question<List<Relay>> {}

    /** Withdraws all that a client has reported. */
    record Leave(Client client) implements DirectoryCommand {}

    record Locate(Message.Locate request, CompletableFuture<Message.Reply> reply)
            implements DirectoryCommand, Question<Message.Reply> {}

    /** Says that a {@link Locate} has waited as long as it may. */
    record WaitOver(Locate locate) implements DirectoryCommand {}

    /** Says that the changes to a set have been gathered for long enough. */
    record Announce(String name) implements DirectoryCommand {}

    record ListSets(Message.ListSets request, CompletableFuture<Message.Reply> reply)
            implements DirectoryCommand, Question<Message.Reply> {}
}
