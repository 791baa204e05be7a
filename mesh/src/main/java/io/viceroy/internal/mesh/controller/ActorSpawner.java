package io.viceroy.internal.mesh.controller;

import io.viceroy.Deadline;
import io.viceroy.internal.mesh.classes.ClassPublisher;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.messaging.CallOutcomes;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Starts the actors of a group in their processes. Each job blocks its caller. Thread-safe. */
final class ActorSpawner {
    private final MeshSystem meshSystem;
    private final MeshConfig config;
    private final WorkerPool pool;
    private final ClassPublisher classes;
    private final AtomicLong incarnations = new AtomicLong();

    ActorSpawner(MeshSystem meshSystem, MeshConfig config, WorkerPool pool) {
        this.meshSystem = meshSystem;
        this.config = config;
        this.pool = pool;
        this.classes = new ClassPublisher(meshSystem.node(), config.loader());
    }

    long nextIncarnation() {
        return incarnations.incrementAndGet();
    }

    void spawn(Group group, List<Integer> ranks) {
        if (isPython(group) && ranks.size() == group.size()) {
            start(group, ranks, group::process, rendezvous(group).withNewPort(deadline()), group::started);
        } else {
            start(group, ranks, group::process, variablesWithoutPort(group), group::started);
            renewRendezvous(group);
        }
    }

    /** Starts a second actor of a rank, in a process that is to replace the rank's own, and returns its incarnation. */
    long spawnInSpare(Group group, int rank, int spare) {
        return start(group, List.of(rank), _ -> spare, variablesWithoutPort(group), (_, _) -> {});
    }

    /** Tells Python actors that their group has changed. */
    void renewRendezvous(Group group) {
        if (isPython(group)) {
            rendezvous(group).renew(deadline());
        }
    }

    private @Nullable IntFunction<Map<String, String>> variablesWithoutPort(Group group) {
        return isPython(group) ? rendezvous(group).withoutPort() : null;
    }

    private static boolean isPython(Group group) {
        return Objects.requireNonNull(group.recipe()).python();
    }

    private Rendezvous rendezvous(Group group) {
        return group.rendezvous(meshSystem, pool::host);
    }

    private Deadline deadline() {
        return Deadline.in(Timeouts.forCaller(config.startTimeout()));
    }

    /** A forked worker has the controller's class path already. */
    private void shipClasses(Group group, List<Integer> ranks, IntUnaryOperator processOfRank, String factory) {
        List<Integer> attached = ranks.stream()
                .filter(rank -> !pool.isForked(processOfRank.applyAsInt(rank)))
                .toList();
        List<Integer> lacking = askAll(group, attached, processOfRank, new Order.FindClass(factory)).stream()
                .filter(outcome -> Boolean.TRUE.equals(meshSystem.codec().unpack(outcome.value(), null)))
                .map(outcome -> attached.get(outcome.position()))
                .toList();
        if (!lacking.isEmpty()) {
            askAll(group, lacking, processOfRank, classes.publish());
        }
    }

    private List<CallOutcome> askAll(Group group, List<Integer> ranks, IntUnaryOperator processOfRank, Order order) {
        CallOutcomes outcomes = meshSystem
                .router()
                .send(
                        ranks.stream().map(processOfRank::applyAsInt).toList(),
                        _ -> order,
                        Timeouts.forCaller(config.startTimeout()));
        return awaitAll(group, ranks, outcomes);
    }

    /** Returns the outcomes as they arrive, or fails as soon as one does. */
    private static List<CallOutcome> awaitAll(Group group, List<Integer> ranks, CallOutcomes outcomes) {
        List<CallOutcome> good = new ArrayList<>();
        while (good.size() < ranks.size()) {
            CallOutcome outcome = outcomes.next();
            if (outcome.problem() != null) {
                throw group.failure(ranks.get(outcome.position()), outcome.problem());
            }
            good.add(outcome);
        }
        return good;
    }

    /** @param onStart takes the rank and the incarnation of each actor that has started, or still may */
    private long start(
            Group group,
            List<Integer> ranks,
            IntUnaryOperator processOfRank,
            @Nullable IntFunction<Map<String, String>> variables,
            BiConsumer<Integer, Long> onStart) {
        Order.Recipe recipe = Objects.requireNonNull(group.recipe());
        List<Integer> processes = ranks.stream().map(processOfRank::applyAsInt).toList();
        if (!recipe.python()) {
            shipClasses(group, ranks, processOfRank, recipe.factory());
        }
        long incarnation = nextIncarnation();
        CallOutcomes outcomes = new CallOutcomes(ranks.size());
        IntFunction<Order> orders = position -> new Order.Spawn(
                group.id(),
                ranks.get(position),
                incarnation,
                recipe,
                variables == null ? null : variables.apply(ranks.get(position)));
        meshSystem.router().send(processes, orders, Timeouts.forCaller(config.startTimeout()), outcome -> {
            // Under the router's lock, so that the start and a loss of the process are ordered.
            // An actor that is late may still start, and then its loss must be reported.
            MeshProblem problem = outcome.problem();
            if (problem == null || (problem.kind() == Kind.TIMEOUT && problem.delivered())) {
                onStart.accept(ranks.get(outcome.position()), incarnation);
            }
            outcomes.add(outcome);
        });
        awaitAll(group, ranks, outcomes);
        return incarnation;
    }
}
