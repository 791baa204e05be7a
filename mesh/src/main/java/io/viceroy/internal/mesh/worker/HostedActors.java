package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.messaging.Incoming;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ChildFailed;
import org.apache.pekko.actor.typed.Terminated;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.jspecify.annotations.Nullable;

/** The actors that a controller has spawned in this process, one for each group. Part of the {@link WorkerActor}. */
final class HostedActors {
    private static final MeshProblem STOPPED = MeshProblem.of(Kind.CLOSED, "the actor was stopped");
    private static final MeshProblem ABSENT =
            MeshProblem.death("its process was replaced, and it has not been spawned again");
    private static final int REMEMBERED_STOPS = 65_536;

    private final ActorContext<Object> context;
    private final MeshSystem meshSystem;
    private final Subprocesses subprocesses;

    /** An actor that has ended stays until it is stopped or replaced, to tell later callers why. */
    private final Map<UUID, HostedActor> byGroup = new HashMap<>();

    private final Map<ActorRef<?>, HostedActor> running = new HashMap<>();
    private final SequencedSet<UUID> stopped = new LinkedHashSet<>();
    private final Map<Long, Runnable> unacknowledged = new HashMap<>();
    private @Nullable CompletableFuture<Done> drained;

    HostedActors(ActorContext<Object> context, MeshSystem meshSystem, Subprocesses subprocesses) {
        this.context = context;
        this.meshSystem = meshSystem;
        this.subprocesses = subprocesses;
    }

    void spawn(Incoming request, Order.Spawn spawn) {
        HostedActor earlier = byGroup.get(spawn.group());
        if (earlier != null && !earlier.end().isDone()) {
            request.fail(MeshProblem.of(Kind.MISUSE, "the actor is still running"));
            return;
        }
        HostedActor member = new HostedActor(context, meshSystem, subprocesses, request, spawn);
        context.watch(member.actor());
        byGroup.put(spawn.group(), member);
        running.put(member.actor(), member);
    }

    void deliver(Incoming request, UUID group, Consumer<HostedActor> delivery) {
        HostedActor member = byGroup.get(group);
        Optional<MeshProblem> obstacle =
                member == null ? Optional.of(stopped.contains(group) ? STOPPED : ABSENT) : member.obstacle();
        obstacle.or(() -> drained == null ? Optional.empty() : Optional.of(MeshProblem.DRAINING))
                .ifPresentOrElse(problem -> request.fail(problem.undelivered()), () -> delivery.accept(member));
    }

    void stop(Incoming request, UUID group) {
        byGroup.remove(group);
        if (stopped.add(group) && stopped.size() > REMEMBERED_STOPS) {
            stopped.removeFirst();
        }
        // The actor may still be running after an earlier stop, whose caller gave up.
        Futures.onEnd(
                stopEach(running.values().stream()
                        .filter(member -> member.group().equals(group))),
                (_, _) -> request.succeed());
    }

    /** Takes no more messages. The result completes once the actors have none left. */
    CompletableFuture<Done> drain() {
        CompletableFuture<Done> idle = Objects.requireNonNullElseGet(drained, CompletableFuture::new);
        drained = idle;
        checkIfDrained();
        return idle;
    }

    void checkIfDrained() {
        if (drained != null && running.values().stream().allMatch(HostedActor::isIdle)) {
            drained.complete(Done.done());
        }
    }

    CompletableFuture<?> stopAll() {
        return stopEach(running.values().stream());
    }

    CompletableFuture<?> abortAll() {
        running.values().forEach(HostedActor::abort);
        return stopAll();
    }

    private static CompletableFuture<?> stopEach(Stream<HostedActor> members) {
        return CompletableFuture.allOf(members.map(HostedActor::stop).toArray(CompletableFuture<?>[]::new));
    }

    void ended(Terminated signal) {
        HostedActor member = running.remove(signal.getRef());
        if (member == null) {
            return;
        }
        MeshProblem problem = signal instanceof ChildFailed failed
                ? MemberInterceptor.problemOf(failed.getCause())
                : MeshProblem.of(Kind.CLOSED, "the actor has stopped");
        // The controller hears before any caller does.
        member.report(problem).ifPresent(report -> {
            unacknowledged.put(member.incarnation(), report);
            report.run();
        });
        member.ended(problem);
    }

    void noted(long incarnation) {
        unacknowledged.remove(incarnation);
    }

    /** A broken connection loses messages, and no deadline would reveal a lost report. */
    void repeatReports() {
        unacknowledged.values().forEach(Runnable::run);
    }
}
