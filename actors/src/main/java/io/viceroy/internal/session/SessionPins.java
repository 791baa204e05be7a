package io.viceroy.internal.session;

import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.version.VersionCommand;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** The versions that one link has pinned or waits for. They end with the link, so a dead reader delays nobody. */
final class SessionPins {
    private final Loop loop;
    private final Mailbox<VersionCommand> versions;
    private final String reader;
    private final Map<Long, VersionCommand.Pin> byRequest = new LinkedHashMap<>();
    private long relayReads;

    SessionPins(Loop loop, Mailbox<VersionCommand> versions, String reader) {
        this.loop = loop;
        this.versions = versions;
        this.reader = reader;
    }

    CompletableFuture<Message.Pinned> pin(Message.Pin request) {
        int limit = loop.environment().settings().limits().pendingTransfers();
        if (byRequest.size() >= limit) {
            throw Failures.overLimit("open snapshots of one peer", "pending-transfers", limit);
        }
        VersionCommand.Pin pin = byRequest.get(request.request());
        if (pin == null) {
            pin = new VersionCommand.Pin(reader, request, new CompletableFuture<>());
            byRequest.put(request.request(), pin);
            versions.tell(pin);
        }
        return loop.receive(pin.reply());
    }

    void unpin(long request) {
        VersionCommand.Pin pin = byRequest.get(request);
        if (pin != null) {
            versions.tell(new VersionCommand.Unpin(pin));
            byRequest.remove(request);
        }
    }

    /** A relay waits for no reader, so such a read only counts as a snapshot, for the sake of a drain. */
    void countRelayRead(boolean hasEnded) {
        setRelayReads(Math.max(0, relayReads + (hasEnded ? -1 : 1)));
    }

    private void setRelayReads(long count) {
        loop.environment().counters().add(Counter.OPEN_SNAPSHOTS, count - relayReads);
        relayReads = count;
    }

    void close() {
        setRelayReads(0);
        List.copyOf(byRequest.keySet()).forEach(this::unpin);
    }
}
