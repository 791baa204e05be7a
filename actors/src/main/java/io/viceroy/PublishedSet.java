package io.viceroy;

import io.viceroy.internal.delta.DeltaMaker;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.version.DeltaSupply;
import io.viceroy.internal.version.VersionCommand;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * An open set, as its publisher changes it: every change of which versions readers can take passes through here on its way to
 * the exports actor. It owns the stamps, which are on the host wherever the versions lie. Thread-safe.
 */
final class PublishedSet {
    private final Mailbox<VersionCommand> actor;
    private final VersionMemory memory;
    private final Duration patience;
    private final VersionedSet set;
    private final DirectoryListing listing;
    private final @Nullable DeltaMaker deltas;

    /** Completes with what to add to the publisher's errors from then on. */
    private final CompletableFuture<String> withdrawn = new CompletableFuture<>();

    private PublishedSet(
            Node node, VersionMemory memory, Duration patience, VersionedSet set, DirectoryListing.Details details) {
        this.actor = node.exporter().versions();
        this.memory = memory;
        this.patience = patience;
        this.set = set;
        this.listing = new DirectoryListing(node, set, details);
        this.deltas = memory.deltaMaker(node.deltas(), set.id()).orElse(null);
    }

    /** Throws unless a set of this name could be opened now, so that a publisher learns of it before it allocates. */
    static void checkFree(Node node, String name) {
        String _ = node.listeningAddress();
        Futures.awaitUninterruptibly(
                node.exporter().versions().<Boolean>ask(reply -> new VersionCommand.CheckFree(name, reply)));
    }

    /** Shows a set to readers, with no version yet. The memory is released when the set closes, or if this fails. */
    static PublishedSet open(
            Node node, ActorScope scope, VersionMemory memory, Duration patience, DirectoryListing.Details details) {
        LocalTensor stamps = null;
        PublishedSet published = null;
        try {
            stamps = node.memory().allocate(Layout.of(DType.I64, memory.slotCount()));
            published = new PublishedSet(
                    node,
                    memory,
                    patience,
                    memory.describe(node.exportForSet(stamps).handle(), stamps),
                    details);
            Futures.awaitUninterruptibly(scope.start(published::add));
            published.listing.opened();
            return published;
        } catch (RuntimeException e) {
            if (published != null) {
                published.withdrawn.complete("");
                published.listing.withdraw();
                published.listing.free();
            }
            if (stamps != null) {
                stamps.close();
            }
            Futures.awaitUninterruptibly(memory.release());
            throw e;
        }
    }

    private ActorScope.Owned<CompletableFuture<Boolean>> add() {
        return new ActorScope.Owned<>(
                actor.<Boolean>ask(
                        reply -> new VersionCommand.Add(set, deltas == null ? DeltaSupply.NONE : deltas, reply)),
                () -> abort(""),
                withdrawn);
    }

    String name() {
        return set.name();
    }

    Set<String> tensorNames() {
        return memory.names();
    }

    List<Long> numbers() {
        checkOpen();
        return Futures.awaitUninterruptibly(
                actor.<List<Long>>ask(reply -> new VersionCommand.ListNumbers(set.id(), reply)));
    }

    /** Empties a slot, after waiting for its readers, and returns its index. A commit or an abandon must follow. */
    int begin(long number) {
        checkOpen();
        Duration deadline = Deadline.timeForCall(null);
        Function<CompletableFuture<Integer>, VersionCommand.Begin> begin =
                reply -> new VersionCommand.Begin(set, number, patience, deadline, reply);
        CompletableFuture<Integer> emptied = actor.ask(begin::apply);
        int slot =
                Futures.awaitOrCancel(emptied, () -> actor.tell(new VersionCommand.CancelBegin(begin.apply(emptied))));
        listing.emptied(slot);
        if (deltas != null) {
            deltas.emptied(slot);
        }
        return slot;
    }

    void commit(int slot, long number, boolean isRestored) {
        if (deltas != null) {
            deltas.committing(slot, number);
        }
        Futures.awaitUninterruptibly(
                actor.<Boolean>ask(reply -> new VersionCommand.Commit(set, slot, number, isRestored, reply)));
        listing.committed(slot, number, isRestored);
        if (deltas != null) {
            deltas.startStep();
        }
    }

    void abandon() {
        actor.tell(new VersionCommand.Abandon(set));
    }

    CompletableFuture<?> withdrawn() {
        return withdrawn;
    }

    void checkOpen() {
        if (withdrawn.isDone()) {
            throw new ViceroyException(Kind.CLOSED, set.closed().reason() + withdrawn.resultNow());
        }
    }

    void close() {
        withdraw("");
        Futures.awaitUninterruptibly(release());
    }

    /**
     * Closes the set without blocking, unless it is closed.
     *
     * @param why what to add to the publisher's errors
     */
    void abort(String why) {
        if (!withdrawn.isDone()) {
            withdraw(why);
            CompletableFuture<?> _ = release();
        }
    }

    private void withdraw(String why) {
        listing.withdraw();
        actor.tell(new VersionCommand.Remove(set));
        if (set.isLent()) {
            try {
                // The lender may now change its tensors, even if a frozen reader holds up the drop of their exports.
                long _ = set.changeStamp(0);
            } catch (ViceroyException ignored) {
                // The stamp has been closed, with the node or by an earlier call.
            }
        }
        withdrawn.complete(why);
    }

    /** Frees side by side, so that a frozen peer costs one timeout. */
    private CompletableFuture<?> release() {
        return CompletableFuture.allOf(
                deltas == null ? withdrawn : deltas.close(),
                memory.release(),
                CompletableFuture.runAsync(listing::free, Thread::startVirtualThread),
                CompletableFuture.runAsync(set.stampMemory()::close, Thread::startVirtualThread));
    }
}
