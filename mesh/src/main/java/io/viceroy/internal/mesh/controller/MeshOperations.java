package io.viceroy.internal.mesh.controller;

import io.viceroy.Deadline;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.messaging.CallOutcomes;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Extension;
import org.apache.pekko.actor.typed.ExtensionId;
import org.jspecify.annotations.Nullable;

/** The controller's work on its meshes. Each job blocks its caller, and several may run at once. */
public final class MeshOperations {
    private static final String FIRST_MESH = "processes";

    private static final ExtensionId<Registration> ID = new ExtensionId<>() {
        @Override
        public Registration createExtension(ActorSystem<?> system) {
            return new Registration();
        }
    };

    /** Lets a mesh reference that arrived in a message find its controller. In a worker it stays empty. */
    private static final class Registration implements Extension {
        volatile @Nullable MeshOperations operations;
    }

    private final MeshSystem meshSystem;
    private final MeshConfig config;
    private final WorkerPool pool;
    private final Map<UUID, Group> groups = new ConcurrentHashMap<>();

    private final Map<Integer, Lock> replacing = new ConcurrentHashMap<>();

    private final AtomicInteger processCount = new AtomicInteger();
    private final AtomicInteger processMeshCount = new AtomicInteger();
    private final AtomicLong incarnations = new AtomicLong();

    private MeshOperations(MeshSystem meshSystem, MeshConfig config) {
        this.meshSystem = meshSystem;
        this.config = config;
        this.pool = new WorkerPool(
                meshSystem,
                config,
                (process, problem) -> groups.values().forEach(group -> group.lost(process, problem)));
    }

    public static MeshOperations start(MeshConfig config) {
        MeshOperations operations = new MeshOperations(MeshSystem.start(config, true), config);
        ID.apply(operations.meshSystem.system()).operations = operations;
        operations.meshSystem.open(
                ControllerActor.create(operations.meshSystem, operations.pool, operations.groups, config.tick()));
        return operations;
    }

    /** Returns the controller that runs in this actor system, for a call that a worker may not make. */
    public static MeshOperations of(MeshSystem meshSystem) {
        MeshOperations operations = ID.apply(meshSystem.system()).operations;
        if (operations == null) {
            throw Failures.misuse("only the controller can supervise, respawn or stop a mesh");
        }
        return operations;
    }

    public MeshSystem meshSystem() {
        return meshSystem;
    }

    public Group group(UUID id) {
        Group group = groups.get(id);
        if (group == null) {
            throw new ViceroyException(Kind.CLOSED, "the mesh was stopped");
        }
        return group;
    }

    public Group startProcesses(List<Origin> origins) {
        int first = processCount.getAndAdd(origins.size());
        int number = processMeshCount.incrementAndGet();
        Group group = new Group(
                number == 1 ? FIRST_MESH : FIRST_MESH + "-" + number,
                IntStream.range(first, first + origins.size()).boxed().toList(),
                null);
        List<Integer> ranks = IntStream.range(0, group.size()).boxed().toList();
        pool.start(
                ranks.stream()
                        .map(rank -> newWorker(group, rank, origins.get(rank)))
                        .toList(),
                group::failure);
        groups.put(group.id(), group);
        ranks.forEach(rank -> running(group, rank));
        return group;
    }

    /** @param origin null to start the process as it was started last time */
    public Group restart(UUID id, int rank, @Nullable Origin origin) {
        Group group = group(id);
        group.checkNotStopped(rank);
        WorkerPool.NewWorker newWorker =
                newWorker(group, rank, origin != null ? origin : pool.origin(group.process(rank)));
        replacing(group, rank, () -> {
            pool.start(List.of(newWorker), (_, problem) -> group.failure(rank, problem));
            running(group, rank);
        });
        return group;
    }

    /** Two meshes may both want to replace the process that they shared. */
    private void replacing(Group group, int rank, Runnable job) {
        Lock lock = replacing.computeIfAbsent(group.process(rank), _ -> new ReentrantLock());
        try {
            if (!lock.tryLock(Timeouts.forCaller(Timeouts.NONE).toNanos(), TimeUnit.NANOSECONDS)) {
                throw group.failure(
                        rank, MeshProblem.of(Kind.TIMEOUT, "another thread is still replacing its process"));
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted();
        }
        try {
            job.run();
        } finally {
            lock.unlock();
        }
    }

    private static WorkerPool.NewWorker newWorker(Group group, int rank, Origin origin) {
        String label = "rank " + rank + (group.name().equals(FIRST_MESH) ? "" : " of " + group.name());
        return new WorkerPool.NewWorker(group.process(rank), origin, label);
    }

    /** A process may have died between its start and now. */
    private void running(Group group, int rank) {
        long incarnation = incarnations.incrementAndGet();
        group.started(rank, incarnation);
        pool.end(group.process(rank)).ifPresent(problem -> group.ended(rank, incarnation, problem));
    }

    public Group spawn(Order.Recipe recipe, List<Integer> processes) {
        Group group = new Group(recipe.name(), processes, recipe);
        groups.put(group.id(), group);
        try {
            spawn(group, IntStream.range(0, group.size()).boxed().toList());
            return group;
        } catch (RuntimeException e) {
            groups.remove(group.id());
            // This does not wait: the other actors' set-up may be blocked on the actor that failed.
            meshSystem.router().send(processes, _ -> new Order.Stop(group.id()), config.startTimeout());
            throw e;
        }
    }

    public Group respawn(UUID id, int rank) {
        Group group = group(id);
        group.checkNotStopped(rank);
        int process = group.process(rank);
        replaceIfDead(group, rank);
        spawn(group, List.of(rank));
        try {
            group.checkNotStopped(rank);
        } catch (Group.MemberException stopped) {
            // The stop may have come before the new actor did.
            meshSystem.router().send(List.of(process), _ -> new Order.Stop(id), config.startTimeout());
            throw stopped;
        }
        return group;
    }

    /** Stops all members, and spawns a new group in their processes. After a failure it may be tried again. */
    public Group restartActors(UUID id, Duration stopTimeout) {
        Group group = group(id);
        if (!group.tryBeginRestart()) {
            throw new ViceroyException(Kind.CLOSED, "another thread is restarting the mesh");
        }
        try {
            for (CallOutcome outcome : stopMembers(group.id(), group.processes(), stopTimeout)) {
                if (outcome.problem() != null && outcome.problem().leavesActorRunning()) {
                    throw group.failure(outcome.position(), outcome.problem());
                }
            }
            boolean _ = group.stop(Set.copyOf(group.processes()));
            IntStream.range(0, group.size()).forEach(rank -> replaceIfDead(group, rank));
            Group successor = spawn(Objects.requireNonNull(group.recipe()), group.processes());
            groups.remove(id);
            return successor;
        } catch (RuntimeException e) {
            group.restartFailed();
            throw e;
        }
    }

    private void replaceIfDead(Group group, int rank) {
        int process = group.process(rank);
        replacing(group, rank, () -> {
            for (Group host : groups.values()) {
                if (host.recipe() == null
                        && host.rankIn(process) >= 0
                        && pool.end(process).isPresent()) {
                    restart(host.id(), host.rankIn(process), null);
                }
            }
        });
    }

    private void spawn(Group group, List<Integer> ranks) {
        if (!Objects.requireNonNull(group.recipe()).python()) {
            spawn(group, ranks, null);
            return;
        }
        Rendezvous rendezvous = group.rendezvous(meshSystem, pool::host);
        if (ranks.size() == group.size()) {
            spawn(group, ranks, rendezvous.withNewPort(startDeadline()));
        } else {
            spawn(group, ranks, rendezvous.withoutPort());
            rendezvous.renew(startDeadline());
        }
    }

    private Deadline startDeadline() {
        return Deadline.in(Timeouts.forCaller(config.startTimeout()));
    }

    private void spawn(Group group, List<Integer> ranks, @Nullable IntFunction<Map<String, String>> variables) {
        Order.Recipe recipe = Objects.requireNonNull(group.recipe());
        long incarnation = incarnations.incrementAndGet();
        CallOutcomes outcomes = new CallOutcomes(ranks.size());
        meshSystem
                .router()
                .send(
                        ranks.stream().map(group::process).toList(),
                        position -> new Order.Spawn(
                                group.id(),
                                ranks.get(position),
                                incarnation,
                                recipe,
                                variables == null ? null : variables.apply(ranks.get(position))),
                        Timeouts.forCaller(config.startTimeout()),
                        outcome -> {
                            // Under the router's lock, so that the start and a loss of the process are ordered.
                            // An actor that is late may still start, and then its loss must be reported.
                            MeshProblem problem = outcome.problem();
                            if (problem == null || (problem.kind() == Kind.TIMEOUT && problem.delivered())) {
                                group.started(ranks.get(outcome.position()), incarnation);
                            }
                            outcomes.add(outcome);
                        });
        for (int i = 0; i < ranks.size(); i++) {
            CallOutcome outcome = outcomes.next();
            if (outcome.problem() != null) {
                throw group.failure(ranks.get(outcome.position()), outcome.problem());
            }
        }
    }

    public List<CallOutcome> stopActors(UUID id, List<Integer> processes, Duration timeout) {
        List<CallOutcome> outcomes = stopMembers(id, processes, timeout);
        // Only now, so that a failure over the last messages is still reported.
        groups.computeIfPresent(id, (_, group) -> group.stop(Set.copyOf(processes)) ? null : group);
        return outcomes;
    }

    private List<CallOutcome> stopMembers(UUID id, List<Integer> processes, Duration timeout) {
        Optional.ofNullable(groups.get(id)).ifPresent(group -> group.beginToStop(Set.copyOf(processes)));
        return meshSystem
                .router()
                .send(processes, _ -> new Order.Stop(id), timeout)
                .settle();
    }

    public void stopProcesses(List<Integer> processes) {
        Set<Integer> stopped = Set.copyOf(processes);
        groups.values().removeIf(group -> group.stop(stopped));
        pool.stop(processes);
    }

    public synchronized void close() {
        groups.clear();
        pool.close();
        meshSystem.close();
    }
}
