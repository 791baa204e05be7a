package io.viceroy.internal.session;

import io.viceroy.internal.engine.Lane;
import io.viceroy.internal.engine.Route;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Problem;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.runtime.Futures;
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
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Gatherers;
import org.jspecify.annotations.Nullable;

/** Gets and gives back the keys of one ready channel. An export is asked for once, however many wait for it. */
final class Attachments {
    /** An owner's answer, with its key made usable if there is one. */
    private record Imported(Grant grant, @Nullable RemoteRegion target) {}

    private final Session session;
    private final UUID channelId;
    private final Channel channel;
    private final Lane lane;
    private final Map<UUID, CompletableFuture<Map<UUID, Grant>>> underWay = new HashMap<>();

    /** Exports whose revocation overtook their key. That key must not be used. */
    private final Set<UUID> overtaken = new HashSet<>();

    Attachments(Session session, UUID channelId, Channel channel, Lane lane) {
        this.session = session;
        this.channelId = channelId;
        this.channel = channel;
        this.lane = lane;
    }

    /** Adds routes to the lane, and returns the owner's refusals. */
    CompletableFuture<Map<UUID, Grant>> attach(List<UUID> ids, String reason) {
        Set<CompletableFuture<Map<UUID, Grant>>> awaited = Collections.newSetFromMap(new IdentityHashMap<>());
        List<UUID> missing = new ArrayList<>();
        for (UUID id : ids) {
            Route route = lane.route(id);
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
                    Map<UUID, Grant> refusals = new HashMap<>();
                    awaited.forEach(answer -> refusals.putAll(answer.resultNow()));
                    return refusals;
                });
    }

    private CompletableFuture<Map<UUID, Grant>> ask(List<UUID> ids, String reason) {
        CompletableFuture<Map<UUID, Grant>> answer = new CompletableFuture<>();
        ids.forEach(id -> underWay.put(id, answer));
        CompletableFuture<Map<UUID, Grant>> installed = session.calls()
                .call(number -> new Message.Attach(number, channelId, ids), Message.Attached.class)
                .thenCompose(attached -> session.loop()
                        .offload(() ->
                                attached.grants().stream().map(this::importKey).toList()))
                .thenApply(imported -> install(imported, reason));
        Futures.onEnd(installed, (_, _) -> {
            ids.forEach(underWay::remove);
            ids.forEach(overtaken::remove);
            Futures.pipe(installed, answer);
        });
        return answer;
    }

    private Imported importKey(Grant grant) {
        try {
            return new Imported(
                    grant,
                    grant instanceof Grant.Granted granted ? channel.importKey(granted.key(), granted.length()) : null);
        } catch (IOException | ViceroyException e) {
            ViceroyException cause = Failures.typed(e, Kind.PEER_LOST);
            // This process may lack the owner's accelerator or its driver, and still read over the next transport.
            boolean isIpc = grant instanceof Grant.Granted granted && granted.key() instanceof RemoteKey.Ipc;
            return new Imported(
                    isIpc && cause.kind() != Kind.PEER_LOST
                            ? new Grant.Unreachable(grant.id(), cause.reason())
                            : new Grant.Denied(grant.id(), Problem.of(cause)),
                    null);
        }
    }

    private Map<UUID, Grant> install(List<Imported> answers, String reason) {
        Map<UUID, Grant> refusals = new HashMap<>();
        for (Imported answer : answers) {
            Grant grant = answer.grant;
            RemoteRegion target = answer.target;
            if (target != null && overtaken.contains(grant.id())) {
                session.loop().environment().blocking().execute(target::close);
            } else if (target != null) {
                lane.attach((Grant.Granted) grant, target, reason);
            } else if (grant instanceof Grant.Denied(var _, Problem problem) && isOfTheChannel(problem.toException())) {
                lane.retire(new ViceroyException(Kind.PEER_LOST, problem.reason()));
            } else {
                refusals.put(grant.id(), grant);
            }
        }
        return refusals;
    }

    /** Such a failure says nothing of the export, which the engine asks for again on a new channel. */
    private boolean isOfTheChannel(ViceroyException failure) {
        return failure.kind() == Kind.PEER_LOST || failure.kind() == Kind.CLOSED || lane.isOver();
    }

    /** Stops using exports, and tells the owner once no request touches them. */
    void revoke(List<UUID> ids) {
        ids.stream().filter(underWay::containsKey).forEach(overtaken::add);
        CompletableFuture<?>[] released = ids.stream().map(lane::revoke).toArray(CompletableFuture<?>[]::new);
        Futures.onEnd(
                session.loop().receive(CompletableFuture.allOf(released)),
                (_, _) -> session.owner().link().send(new Message.Release(channelId, ids)));
    }
}
