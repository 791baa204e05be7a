package io.viceroy.internal.session;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.domain.DomainCommand;
import io.viceroy.internal.domain.DomainRef;
import io.viceroy.internal.domain.Domains;
import io.viceroy.internal.export.Exporter;
import io.viceroy.internal.export.ExportsCommand;
import io.viceroy.internal.export.InboundChannel;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.protocol.Problem;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.transport.Responder;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** The data channels that one link has opened at this owner. They are fenced when the link ends. */
final class SessionChannels {
    private static final int MAX_CHANNELS = 128;

    private final Loop loop;
    private final Mailbox<ExportsCommand> exports;
    private final Exporter exporter;
    private final Domains domains;
    private final Link.Accepted client;
    private final Map<UUID, CompletableFuture<InboundChannel>> channels = new LinkedHashMap<>();

    SessionChannels(Loop loop, Exporter exporter, Domains domains, Link.Accepted client) {
        this.loop = loop;
        this.exporter = exporter;
        this.exports = exporter.actor();
        this.domains = domains;
        this.client = client;
    }

    CompletableFuture<ConnectionInfo> accept(UUID id, ConnectionInfo clientsEnd, List<String> cards) {
        if (client.terms().encryptsData() && clientsEnd instanceof ConnectionInfo.Tcp) {
            throw new ViceroyException(Kind.REFUSED, "this link's data must be encrypted");
        }
        if (!channels.containsKey(id)) {
            if (channels.size() >= MAX_CHANNELS) {
                throw new ViceroyException(Kind.OUT_OF_RESOURCES, "a peer has at most " + MAX_CHANNELS + " channels");
            }
            CompletableFuture<DomainRef> chosen = new CompletableFuture<>();
            channels.put(id, loop.receive(chosen.thenCompose(domain -> acceptOn(domain, id, clientsEnd))));
            Futures.completeOn(loop.environment().blocking(), chosen, () -> domains.chooseFor(clientsEnd, cards));
        }
        return requireNonNull(channels.get(id))
                .thenApply(channel -> channel.responder().info());
    }

    /** Touches nothing of this actor's, and so need not come back to it between the steps. */
    private CompletableFuture<InboundChannel> acceptOn(DomainRef domain, UUID id, ConnectionInfo clientsEnd) {
        return domain.mailbox()
                .<Responder>ask(reply -> new DomainCommand.Accept(clientsEnd, client.access(), reply))
                .thenApply(responder ->
                        new InboundChannel(id, domain, responder, client.name(), client.access(), client.link()::send))
                .thenCompose(channel -> exports.ask(reply -> new ExportsCommand.Admit(channel, reply)));
    }

    CompletableFuture<List<Grant>> attach(UUID id, List<UUID> wanted) {
        CompletableFuture<InboundChannel> accepted = channels.get(id);
        if (accepted == null) {
            Problem gone = Problem.of(InboundChannel.gone());
            return CompletableFuture.completedFuture(wanted.stream()
                    .<Grant>map(export -> new Grant.Denied(export, gone))
                    .toList());
        }
        return accepted.thenCompose(channel -> loop.receive(
                        exports.<List<Grant>>ask(reply -> new ExportsCommand.Attach(channel, wanted, reply)))
                .thenApply(grants -> grants.stream()
                        .map(grant -> understood(located(grant, channel)))
                        .toList()));
    }

    private Grant located(Grant grant, InboundChannel channel) {
        return grant instanceof Grant.Granted granted
                ? exporter.acceleratorOf(grant.id())
                        .map(place -> granted.near(domains.cardsNear(
                                place, channel.domain().domain().transport())))
                        .orElse(granted)
                : grant;
    }

    private Grant understood(Grant grant) {
        return grant instanceof Grant.Granted granted
                        && granted.key() instanceof RemoteKey.ProcessMemory
                        && !client.terms().include(Protocol.PROCESS_MEMORY)
                ? new Grant.Unreachable(grant.id(), "the owner cannot share that memory with this node's release")
                : grant;
    }

    void release(UUID id, List<UUID> released) {
        CompletableFuture<InboundChannel> accepted = channels.get(id);
        if (accepted != null && accepted.state() == Future.State.SUCCESS) {
            exports.tell(new ExportsCommand.Release(accepted.resultNow(), released));
        }
    }

    /** Ends a channel of this link or of an earlier one. The future completes when nothing sent over it can land. */
    CompletableFuture<?> retire(UUID id) {
        CompletableFuture<?> accepted =
                channels.containsKey(id) ? channels.remove(id) : CompletableFuture.completedFuture(id);
        return accepted.handle((_, _) -> id)
                .thenCompose(
                        _ -> loop.receive(exports.<@Nullable Void>ask(reply -> new ExportsCommand.Retire(id, reply))));
    }

    void close() {
        channels.forEach((id, accepted) -> Futures.onEnd(accepted, (_, failure) -> {
            if (failure == null) {
                exports.tell(new ExportsCommand.Retire(id, new CompletableFuture<>()));
            }
        }));
    }
}
