package io.viceroy.internal.session;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.engine.Lane;
import io.viceroy.internal.engine.Route;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Gatherers;
import org.jspecify.annotations.Nullable;

/**
 * Gets and gives back the keys of one channel. An export is asked for once, however many wait for it. It is asked for while
 * the channel still connects, which saves a round trip.
 */
final class Attachments {
    /**
     * Why an export has no route on this channel.
     *
     * @param isFinal whether another transport would fail too
     */
    record Refusal(ViceroyException cause, boolean isFinal) implements Answer {}

    /** A key that has been made usable. */
    private record Imported(Grant.Granted grant, RemoteRegion target) implements Answer {}

    sealed interface Answer {}

    private final ClientSession session;
    private final UUID channelId;
    private final Channel channel;
    private final CompletableFuture<Lane> connected;
    private final Map<UUID, CompletableFuture<Map<UUID, Refusal>>> underWay = new HashMap<>();

    /** Those of the exports under way whose keys have come, and may be open already. */
    private final Set<UUID> importing = new HashSet<>();

    /** Exports whose revocation overtook their key, which must not be used, and what completes once it is not open. */
    private final Map<UUID, CompletableFuture<@Nullable Void>> overtaken = new HashMap<>();

    Attachments(ClientSession session, UUID channelId, Channel channel, CompletableFuture<Lane> connected) {
        this.session = session;
        this.channelId = channelId;
        this.channel = channel;
        this.connected = connected;
    }

    private boolean isConnected() {
        return connected.state() == Future.State.SUCCESS;
    }

    private Lane lane() {
        return connected.resultNow();
    }

    /** Adds routes to the lane, and returns why it could not for the others. */
    CompletableFuture<Map<UUID, Refusal>> attach(List<UUID> ids, String reason) {
        Set<CompletableFuture<Map<UUID, Refusal>>> awaited = Collections.newSetFromMap(new IdentityHashMap<>());
        List<UUID> missing = new ArrayList<>();
        for (UUID id : ids) {
            Route route = isConnected() ? lane().route(id) : null;
            if (underWay.containsKey(id)) {
                awaited.add(underWay.get(id));
            } else if (route == null || !route.isUsable()) {
                missing.add(id);
            }
        }
        missing.stream()
                .gather(Gatherers.windowFixed(Protocol.MAX_ITEMS))
                .forEach(some -> awaited.add(ask(some, reason)));
        return CompletableFuture.allOf(awaited.toArray(CompletableFuture<?>[]::new))
                .thenApply(_ -> {
                    Map<UUID, Refusal> refusals = new HashMap<>();
                    awaited.forEach(answer -> refusals.putAll(answer.resultNow()));
                    return refusals;
                });
    }

    private CompletableFuture<Map<UUID, Refusal>> ask(List<UUID> ids, String reason) {
        CompletableFuture<Map<UUID, Refusal>> answer = new CompletableFuture<>();
        ids.forEach(id -> underWay.put(id, answer));
        CompletableFuture<Map<UUID, Refusal>> installed = session.calls()
                .call(number -> new Message.Attach(number, channelId, ids), Message.Attached.class)
                .thenCompose(attached -> connected.thenApply(_ -> attached))
                .thenCompose(attached -> importKeys(attached.grants()))
                .thenApply(answers -> install(answers, reason));
        Futures.onEnd(installed, (_, _) -> {
            ids.forEach(underWay::remove);
            ids.forEach(importing::remove);
            ids.stream().map(overtaken::remove).filter(Objects::nonNull).forEach(closed -> closed.complete(null));
            Futures.pipe(installed, answer);
        });
        return answer;
    }

    private CompletableFuture<List<Map.Entry<UUID, Answer>>> importKeys(List<Grant> grants) {
        List<Grant> live = grants.stream()
                .filter(grant -> !(grant instanceof Grant.Granted && overtaken.containsKey(grant.id())))
                .toList();
        live.forEach(grant -> importing.add(grant.id()));
        return session.loop()
                .offload(() -> live.stream()
                        .map(grant -> Map.entry(grant.id(), answer(grant)))
                        .toList());
    }

    private Answer answer(Grant grant) {
        return switch (grant) {
            case Grant.Granted granted -> importKey(granted);
            case Grant.Denied denied -> new Refusal(denied.problem().toException(), true);
            case Grant.Unreachable unreachable ->
                new Refusal(new ViceroyException(Kind.REFUSED, unreachable.reason()), false);
        };
    }

    private Answer importKey(Grant.Granted grant) {
        try {
            return new Imported(grant, channel.importKey(grant.key(), grant.length()));
        } catch (IOException | ViceroyException e) {
            ViceroyException cause = Failures.typed(e, Kind.PEER_LOST);
            // This process may lack the room to map the memory, the right to read it, or the owner's accelerator,
            // and still read over the next transport.
            if (cause.kind() == Kind.OUT_OF_RESOURCES) {
                return new Refusal(cause, false);
            }
            boolean mayBeBarred =
                    grant.key() instanceof RemoteKey.Ipc || grant.key() instanceof RemoteKey.ProcessMemory;
            return mayBeBarred && cause.kind() != Kind.PEER_LOST
                    ? new Refusal(new ViceroyException(Kind.REFUSED, cause.reason()), false)
                    : new Refusal(cause, true);
        }
    }

    private Map<UUID, Refusal> install(List<Map.Entry<UUID, Answer>> answers, String reason) {
        Map<UUID, Refusal> refusals = new HashMap<>();
        for (Map.Entry<UUID, Answer> answer : answers) {
            UUID id = answer.getKey();
            switch (answer.getValue()) {
                case Imported imported when overtaken.containsKey(id) -> discard(id, imported.target);
                case Imported imported -> lane().attach(imported.grant, imported.target, reason);
                case Refusal refusal
                when refusal.isFinal && isOfTheChannel(refusal.cause) ->
                    lane().retire(new ViceroyException(Kind.PEER_LOST, refusal.cause.reason()));
                case Refusal refusal -> refusals.put(id, refusal);
            }
        }
        return refusals;
    }

    private void discard(UUID id, RemoteRegion target) {
        CompletableFuture<@Nullable Void> closed = requireNonNull(overtaken.remove(id));
        Futures.onEnd(lane().discard(target), (_, _) -> closed.complete(null));
    }

    /** Such a failure says nothing of the export, which the engine asks for again on a new channel. */
    private boolean isOfTheChannel(ViceroyException failure) {
        return failure.kind() == Kind.PEER_LOST || failure.kind() == Kind.CLOSED || lane().isOver();
    }

    /** Stops using exports, and tells the owner once no request touches them. */
    void revoke(List<UUID> ids) {
        List<CompletableFuture<?>> released = new ArrayList<>();
        for (UUID id : ids) {
            if (underWay.containsKey(id)) {
                CompletableFuture<?> closed = overtaken.computeIfAbsent(id, _ -> new CompletableFuture<>());
                if (importing.contains(id)) {
                    released.add(closed);
                }
            }
            if (isConnected()) {
                released.add(lane().revoke(id));
            }
        }
        // Not through the actor, which would wait for ever if a request is lost: only the owner's fence frees the
        // export then.
        Link link = session.owner().link();
        Futures.onEnd(
                CompletableFuture.allOf(released.toArray(CompletableFuture<?>[]::new)),
                (_, _) -> link.send(new Message.Release(channelId, ids)));
    }
}
