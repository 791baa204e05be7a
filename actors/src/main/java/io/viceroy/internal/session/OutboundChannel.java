package io.viceroy.internal.session;

import io.viceroy.internal.engine.Lane;
import io.viceroy.internal.engine.Route;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/**
 * One data channel at the client, from its handshake to its end. It only moves forward: a channel that ends is replaced
 * by one with a new identity, so no late reply can configure a newer one.
 */
final class OutboundChannel {
    private sealed interface State {}

    /** The local end is being made. */
    private record Opening() implements State {}

    /** The owner has been sent the local end. */
    private record Offered(Channel channel) implements State {}

    /** The local end is being joined to the owner's. */
    private record Connecting() implements State {}

    private record Ready(Lane lane) implements State {}

    private record Ended(ViceroyException cause) implements State {}

    private final UUID id = UUID.randomUUID();
    private final ClientSession session;
    private final Loop loop;
    private final Domain domain;
    private final Rails rails;
    private final List<String> ownersCards;
    private final CompletableFuture<Attachments> offered = new CompletableFuture<>();
    private final CompletableFuture<Lane> ready = new CompletableFuture<>();
    private State state = new Opening();
    private boolean failedToConnect;

    OutboundChannel(ClientSession session, Domain domain, Rails rails, List<String> ownersCards) {
        this.session = session;
        this.loop = session.loop();
        this.domain = domain;
        this.rails = rails;
        this.ownersCards = ownersCards;
        InetSocketAddress owner = session.owner().address();
        boolean encrypts = session.encrypts(domain);
        Futures.onEnd(loop.offload(() -> encrypts ? domain.openEncrypted(owner) : domain.open(owner)), this::opened);
    }

    UUID id() {
        return id;
    }

    boolean isOver() {
        return state instanceof Ended || (state instanceof Ready(Lane lane) && lane.isOver());
    }

    /** Returns whether the handshake failed through the transport's fault, so that another is worth trying. */
    boolean failedToConnect() {
        return failedToConnect;
    }

    /** Returns whether the local end was made, so that a failure may be the owner's or the path's. */
    boolean wasOffered() {
        return offered.state() == Future.State.SUCCESS;
    }

    CompletableFuture<?> ready() {
        return ready;
    }

    private void opened(Channel channel, @Nullable Throwable failure) {
        if (failure != null) {
            cannotConnect(failure);
        } else if (state instanceof Opening) {
            state = new Offered(channel);
            channel.beginConnecting();
            Futures.onEnd(
                    session.calls()
                            .call(
                                    number -> new Message.Connect(number, id, channel.info(), ownersCards),
                                    Message.Connected.class),
                    this::answered);
            offered.complete(new Attachments(session, id, channel, ready));
        } else {
            discard(channel);
        }
    }

    private void answered(Message.Connected answer, @Nullable Throwable failure) {
        if (failure != null) {
            ViceroyException cause = Failures.typed(failure, Kind.PEER_LOST);
            failedToConnect = !session.hasEnded() && cause.kind() != Kind.TIMEOUT;
            end(cause);
        } else if (state instanceof Offered(Channel channel)) {
            state = new Connecting();
            Lane.Connection connection = new Lane.Connection(id, session.owner().incarnation(), domain, channel, rails);
            CompletableFuture<Lane> connecting = loop.offload(loop.environment().dedicated(), () -> {
                channel.connect(answer.info());
                return session.engine().open(connection);
            });
            Futures.onEnd(connecting, (lane, trouble) -> connected(channel, lane, trouble));
        }
    }

    private void connected(Channel channel, Lane lane, @Nullable Throwable failure) {
        if (failure != null) {
            discard(channel);
            cannotConnect(failure);
        } else if (state instanceof Ended(ViceroyException cause)) {
            lane.retire(cause);
        } else {
            state = new Ready(lane);
            Futures.onEnd(
                    loop.receive(lane.retirement()),
                    (_, _) -> end(new ViceroyException(Kind.PEER_LOST, "the channel broke")));
            ready.complete(lane);
        }
    }

    private void cannotConnect(Throwable failure) {
        failedToConnect = !session.hasEnded();
        end(Failures.typed(failure, Kind.PEER_LOST));
    }

    void end(ViceroyException cause) {
        State last = state;
        if (last instanceof Ended) {
            return;
        }
        state = new Ended(cause);
        switch (last) {
            case Offered(Channel channel) -> discard(channel);
            case Ready(Lane lane) -> lane.retire(cause);
            // The step that is under way cleans up when it returns.
            case Opening _, Connecting _, Ended _ -> {}
        }
        if (!(last instanceof Opening)) {
            // If this fails, the end of the link frees the owner's side.
            CompletableFuture<?> _ = session.retire(id);
        }
        offered.completeExceptionally(cause);
        ready.completeExceptionally(cause);
    }

    private void discard(Channel channel) {
        loop.environment().blocking().execute(channel::close);
    }

    /** Gets keys for the channel. The future holds the refusals, and {@link #route} the rest. */
    CompletableFuture<Map<UUID, Attachments.Refusal>> attach(List<UUID> ids, String reason) {
        CompletableFuture<Map<UUID, Attachments.Refusal>> refusals =
                offered.thenCompose(attachments -> attachments.attach(ids, reason));
        // A channel that cannot connect says why, whatever has become of the request for keys.
        return ready.thenCompose(_ -> refusals);
    }

    @Nullable
    Route route(UUID export) {
        return state instanceof Ready(Lane lane) ? lane.route(export) : null;
    }

    void revoke(List<UUID> exports) {
        if (!(state instanceof Opening || state instanceof Ended)) {
            offered.resultNow().revoke(exports);
        }
    }
}
