package io.viceroy.internal.session;

import io.viceroy.internal.directory.DirectoryCommand;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.Access;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** One link's use of the node's directory. Its entries end with the link. */
final class SessionDirectory implements DirectoryCommand.Client {
    private final Loop loop;
    private final Mailbox<DirectoryCommand> directory;
    private final Link.Accepted client;
    private int waits;

    SessionDirectory(Loop loop, Mailbox<DirectoryCommand> directory, Link.Accepted client) {
        this.loop = loop;
        this.directory = directory;
        this.client = client;
    }

    CompletableFuture<Message.Reply> answer(Message.OfDirectory request) {
        return switch (request) {
            case Message.Report(long number, Entry entry) ->
                file(number, reply -> new DirectoryCommand.Report(this, entry, reply));
            case Message.Withdraw(long number, UUID entry) ->
                file(number, reply -> new DirectoryCommand.Withdraw(this, entry, reply));
            case Message.ListSets list ->
                loop.receive(directory.<Message.Reply>ask(reply -> new DirectoryCommand.ListSets(list, reply)));
            case Message.Locate locate -> locate(locate);
        };
    }

    private CompletableFuture<Message.Reply> file(
            long number, Function<CompletableFuture<List<Relay>>, DirectoryCommand> question) {
        return loop.receive(directory.ask(question)).thenApply(sources -> new Message.Reported(number, sources));
    }

    private CompletableFuture<Message.Reply> locate(Message.Locate request) {
        int limit = loop.environment().settings().limits().pendingTransfers();
        if (waits >= limit) {
            throw Failures.overLimit("questions of one peer to the directory", "pending-transfers", limit);
        }
        CompletableFuture<Message.Reply> answer =
                loop.receive(directory.<Message.Reply>ask(reply -> new DirectoryCommand.Locate(request, reply)));
        waits++;
        Futures.onEnd(answer, (_, _) -> waits--);
        return answer;
    }

    @Override
    public boolean maySupply() {
        return client.access() == Access.READ_WRITE;
    }

    @Override
    public void recheck(UUID entry) {
        client.link().send(new Message.Recheck(entry));
    }

    void close() {
        directory.tell(new DirectoryCommand.Leave(this));
    }
}
