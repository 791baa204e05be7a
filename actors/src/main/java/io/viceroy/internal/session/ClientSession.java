package io.viceroy.internal.session;

import io.viceroy.internal.engine.Engine;
import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Protection;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The client's side of one link, to one incarnation of an owner. Its channels end with it. */
final class ClientSession {
    private record Path(Domain domain, int stream) {}

    private final Loop loop;
    private final Engine engine;
    private final Candidates candidates;
    private final Link.Dialed owner;
    private final Calls calls;
    private final CardPairs pairs;
    private final TransportChoice choice;
    private final DirectoryCalls directory;
    private final SignalSender signals = new SignalSender(this);
    private final Map<Path, OutboundChannel> channels = new LinkedHashMap<>();
    private final Map<UUID, CompletableFuture<@Nullable Void>> retiring = new LinkedHashMap<>();
    private @Nullable ViceroyException ending;

    ClientSession(Loop loop, Engine engine, Candidates candidates, Link.Dialed owner) {
        this.loop = loop;
        this.engine = engine;
        this.candidates = candidates;
        this.owner = owner;
        this.calls = new Calls(loop, owner.link());
        this.directory = new DirectoryCalls(calls, owner);
        this.pairs = new CardPairs(this);
        this.choice = new TransportChoice(this, candidates, pairs);
    }

    Loop loop() {
        return loop;
    }

    Engine engine() {
        return engine;
    }

    Link.Dialed owner() {
        return owner;
    }

    Calls calls() {
        return calls;
    }

    DirectoryCalls directory() {
        return directory;
    }

    SignalSender signals() {
        return signals;
    }

    boolean encrypts(Domain domain) {
        return domain.protection() == Protection.ENCRYPTABLE && owner.terms().encryptsData();
    }

    String protection(Domain domain) {
        return switch (domain.protection()) {
            case SAME_USER -> "its bytes stay within this user's memory";
            case NONE -> "its bytes cannot be encrypted";
            case ENCRYPTABLE -> {
                if (encrypts(domain)) {
                    yield "its bytes are encrypted with TLS 1.3"
                            + (owner.isAuthenticated()
                                    ? ""
                                    : ", but the owner has proved no token and could be anyone");
                }
                yield owner.address().getAddress().isLoopbackAddress()
                        ? "its bytes are not encrypted, and go to loopback"
                        : "its bytes are not encrypted, as viceroy.encryption is off";
            }
        };
    }

    boolean hasEnded() {
        return ending != null;
    }

    CompletableFuture<Resolution> resolve(int rail, List<RemoteTensor> handles) {
        Resolution resolution = Resolution.empty();
        ViceroyException stale = restarted();
        List<UUID> ids = new ArrayList<>();
        for (RemoteTensor handle : handles) {
            if (handle.incarnation().equals(owner.incarnation())) {
                ids.add(handle.id());
            } else {
                resolution.failures().put(handle.id(), stale);
            }
        }
        CompletableFuture<?> fences = fenceLostChannels();
        CompletableFuture<?> alive =
                ids.size() == handles.size() ? CompletableFuture.completedFuture(true) : proveAlive();
        return fences.thenCompose(_ -> alive)
                .thenCompose(_ -> choice.attach(ids, rail, resolution))
                .thenApply(_ -> {
                    if (ending != null) {
                        throw ending;
                    }
                    return resolution;
                });
    }

    static ViceroyException restarted() {
        return new ViceroyException(
                Kind.STALE_HANDLE, "the owner has restarted, or this address now leads to another node");
    }

    /** A link to a former owner may be dead without showing it, so a handle counts as stale only if the link answers. */
    CompletableFuture<?> proveAlive() {
        return calls.call(Message.GetStats::new, Message.Stats.class);
    }

    /** Returns what completes when nothing with an unknown outcome so far can land at the owner any more. */
    CompletableFuture<?> fenceLostChannels() {
        return CompletableFuture.allOf(engine.unfenced().channelsOf(owner.incarnation()).stream()
                .map(this::retire)
                .toArray(CompletableFuture<?>[]::new));
    }

    OutboundChannel channel(Domain domain, int rail) {
        if (ending != null) {
            throw ending;
        }
        Rails rails = new Rails(candidates.nicsOf(domain.transport()), domain.streams(owner.address()));
        Path path = new Path(domain, streamOf(rail, rails));
        OutboundChannel channel = channels.get(path);
        if (channel == null || channel.isOver()) {
            channel = new OutboundChannel(this, domain, rails, pairs.choicesFor(domain));
            channels.put(path, channel);
        }
        return channel;
    }

    private static int streamOf(int rail, Rails rails) {
        return switch (Ability.ofRail(rail)) {
            case null -> rail == Rails.BYPASS ? Rails.BYPASS : rails.streamOf(rail);
            case WRITES -> 0;
            // Signals share one channel, on which they wait for no transfer.
            case ATOMICS, NOTIFICATIONS -> Ability.ATOMICS.rail();
        };
    }

    /** Has the owner end a channel, of this link or an earlier one, and then lets transfers to that owner go on. */
    CompletableFuture<@Nullable Void> retire(UUID channel) {
        CompletableFuture<@Nullable Void> known = retiring.get(channel);
        if (known != null) {
            return known;
        }
        CompletableFuture<@Nullable Void> retired = new CompletableFuture<>();
        retiring.put(channel, retired);
        Futures.onEnd(
                calls.call(number -> new Message.Retire(number, channel), Message.Retired.class), (_, failure) -> {
                    retiring.remove(channel);
                    if (failure != null) {
                        retired.completeExceptionally(failure);
                    } else {
                        engine.unfenced().remove(owner.incarnation(), channel);
                        retired.complete(null);
                    }
                });
        return retired;
    }

    void received(Message message) {
        switch (message) {
            case Message.Reply reply -> calls.replied(reply);
            case Message.Recheck(UUID entry) -> directory.recheck(entry);
            // A channel that has been replaced is being retired, which releases all that it held.
            case Message.Revoke revoke ->
                List.copyOf(channels.values()).stream()
                        .filter(channel -> channel.id().equals(revoke.channel()))
                        .forEach(channel -> channel.revoke(revoke.ids()));
            default ->
                closed(new ViceroyException(
                        Kind.PEER_LOST,
                        "the owner sent a " + message.getClass().getSimpleName()
                                + ", which is not an owner's to send"));
        }
    }

    void closed(ViceroyException cause) {
        if (ending != null) {
            return;
        }
        ending = cause;
        owner.link().close(cause);
        calls.end(cause);
        directory.end();
        choice.end();
        List.copyOf(channels.values()).forEach(channel -> channel.end(cause));
    }
}
