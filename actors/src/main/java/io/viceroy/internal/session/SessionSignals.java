package io.viceroy.internal.session;

import io.viceroy.internal.export.ExportsCommand;
import io.viceroy.internal.export.InboundChannel;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.signal.Atomic;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Passes the notifications and atomics of one link to the exports actor, each at most once. */
final class SessionSignals {
    private final Loop loop;
    private final Mailbox<ExportsCommand> exports;
    private final Access access;
    private @Nullable UUID channel;
    private int unanswered;
    private long lastRequest = Long.MIN_VALUE;

    SessionSignals(Loop loop, Mailbox<ExportsCommand> exports, Access access) {
        this.loop = loop;
        this.exports = exports;
        this.access = access;
    }

    /** Notes a signal, and returns whether it is newer than all before it. */
    boolean admit(Message.Signal signal) {
        boolean isNew = signal.request() > lastRequest;
        lastRequest = Math.max(lastRequest, signal.request());
        return isNew;
    }

    CompletableFuture<? extends Message.Reply> apply(Message.Signal signal) {
        return switch (signal) {
            case Message.OpenSignals(long number) ->
                CompletableFuture.completedFuture(new Message.SignalsOpened(number, reopen()));
            case Message.Notify(long number, UUID export, long tag) ->
                applied(number, new ExportsCommand.Notify(channel(), export, tag, new CompletableFuture<>()));
            case Message.FetchAndAdd(long number, UUID export, long offset, long addend) ->
                applied(number, export, offset, new Atomic(SignalKind.FETCH_AND_ADD, addend, 0));
            case Message.CompareAndSwap(long number, UUID export, long offset, long expected, long desired) ->
                applied(number, export, offset, new Atomic(SignalKind.COMPARE_AND_SWAP, expected, desired));
        };
    }

    private UUID reopen() {
        close();
        UUID opened = UUID.randomUUID();
        channel = opened;
        exports.tell(new ExportsCommand.OpenSignals(opened));
        return opened;
    }

    private CompletableFuture<Message.Applied> applied(long number, UUID export, long offset, Atomic atomic) {
        return applied(
                number, new ExportsCommand.ApplyAtomic(channel(), export, offset, atomic, new CompletableFuture<>()));
    }

    private CompletableFuture<Message.Applied> applied(long number, ExportsCommand.OfSignals signal) {
        int limit = loop.environment().settings().limits().pendingTransfers();
        if (unanswered >= limit) {
            throw Failures.overLimit("unanswered signals of one peer", "pending-transfers", limit);
        }
        exports.tell(signal);
        unanswered++;
        return loop.receive(signal.reply())
                .whenComplete((_, _) -> unanswered--)
                .thenApply(previous -> new Message.Applied(number, previous));
    }

    private UUID channel() {
        if (channel == null) {
            throw InboundChannel.gone();
        }
        if (access != Access.READ_WRITE) {
            throw new ViceroyException(Kind.REFUSED, "this node's token is read-only");
        }
        return channel;
    }

    void close() {
        if (channel != null) {
            exports.tell(new ExportsCommand.Retire(channel, new CompletableFuture<>()));
        }
    }
}
