package io.viceroy.internal.directory;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.actor.Mailbox;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/** The directory of the node itself, which it reaches with no link. */
public final class OwnDirectory implements Directory, DirectoryCommand.Client {
    private final Mailbox<DirectoryCommand> actor;
    private final Map<UUID, Runnable> rechecks = new ConcurrentHashMap<>();

    public OwnDirectory(Mailbox<DirectoryCommand> actor) {
        this.actor = actor;
    }

    @Override
    public CompletableFuture<List<Relay>> report(Entry entry, Runnable recheck) {
        rechecks.put(entry.id(), recheck);
        return actor.<List<Relay>>ask(reply -> new DirectoryCommand.Report(this, entry, reply));
    }

    @Override
    public void withdraw(UUID entry) {
        rechecks.remove(entry);
        actor.tell(new DirectoryCommand.Withdraw(this, entry, new CompletableFuture<>()));
    }

    @Override
    public boolean maySupply() {
        return true;
    }

    @Override
    public void recheck(UUID entry) {
        rechecks.getOrDefault(entry, () -> {}).run();
    }
}
