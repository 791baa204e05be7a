package io.viceroy.internal.mesh.controller;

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
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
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
    private final ActorSpawner spawner;
    private final RemoteConsoles consoles;
    private final Map<UUID, Group> groups = new ConcurrentHashMap<>();

    private final Map<Integer, Lock> replacing = new ConcurrentHashMap<>();

    /** Spawning and stopping read which actors a process has, and must not happen while they are copied to its replacement. */
    private final ReadWriteLock population = new ReentrantReadWriteLock();

    private final AtomicInteger processCount = new AtomicInteger();
    private final AtomicInteger processMeshCount = new AtomicInteger();

    private MeshOperations(MeshSystem meshSystem, MeshConfig config) {
        this.meshSystem = meshSystem;
        this.config = config;
        this.pool = new WorkerPool(
                meshSystem,
                config,
                (process, problem) -> groups.values().forEach(group -> group.lost(process, problem)));
        this.consoles = new RemoteConsoles(pool);
        this.spawner = new ActorSpawner(meshSystem, config, pool);
    }

    public static MeshOperations start(MeshConfig config) {
        MeshOperations operations = new MeshOperations(MeshSystem.start(config, true), config);
        ID.apply(operations.meshSystem.system()).operations = operations;
        operations.meshSystem.open(ControllerActor.create(
                operations.meshSystem, operations.pool, operations.consoles, operations.groups, config.tick()));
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
        int number = processMeshCount.incrementAndGet();
        Group group = new Group(number == 1 ? FIRST_MESH : FIRST_MESH + "-" + number, List.of(), null);
        grow(group, origins);
        return group;
    }

    /** @param origins is asked for the new ranks only */
    public Group resizeProcesses(UUID id, List<Integer> asKnown, int size, IntFunction<Origin> origins) {
        Group group = group(id);
        group.beginChange(asKnown);
        try {
            if (size < group.size()) {
                stopProcesses(asKnown.subList(size, asKnown.size()));
                group.resize(asKnown.subList(0, size), null, spawner.nextIncarnation());
            } else {
                grow(
                        group,
                        IntStream.range(group.size(), size).mapToObj(origins).toList());
            }
            return group;
        } finally {
            group.endChange();
        }
    }

    private void grow(Group group, List<Origin> origins) {
        int firstRank = group.size();
        List<WorkerPool.NewWorker> newWorkers = IntStream.range(0, origins.size())
                .mapToObj(i -> newWorker(group, firstRank + i, processCount.getAndIncrement(), origins.get(i)))
                .toList();
        pool.start(newWorkers, (position, problem) -> group.failure(firstRank + position, problem));
        group.resize(
                Stream.concat(group.processes().stream(), newWorkers.stream().map(WorkerPool.NewWorker::process))
                        .toList(),
                null,
                spawner.nextIncarnation());
        groups.put(group.id(), group);
        IntStream.range(firstRank, group.size()).forEach(rank -> running(group, rank));
    }

    /** Returns the address of a process's node, or else why it has none. */
    public String nodeOf(int process, Function<MeshProblem, RuntimeException> error) {
        return pool.node(process)
                .orElseThrow(() -> error.apply(
                        pool.end(process).orElse(MeshProblem.of(Kind.PEER_LOST, "its process is being replaced"))));
    }

    /** @param origin null to start the process as it was started last time */
    public Group restart(UUID id, int rank, @Nullable Origin origin) {
        Group group = group(id);
        group.checkNotStopped(rank);
        WorkerPool.NewWorker newWorker =
                newWorker(group, rank, group.process(rank), origin != null ? origin : pool.origin(group.process(rank)));
        replacing(group, rank, () -> {
            pool.start(List.of(newWorker), (_, problem) -> group.failure(rank, problem));
            running(group, rank);
        });
        return group;
    }

    /**
     * Replaces a process that runs. Its actors are spawned in the new one before any caller turns to that, and it ends only
     * after the calls that it has.
     *
     * @param origin null to start the new process as the old one was started
     */
    public Group replace(UUID id, int rank, @Nullable Origin origin) {
        Group group = group(id);
        group.checkNotStopped(rank);
        int process = group.process(rank);
        int spare = processCount.getAndIncrement();
        replacing(group, rank, () -> {
            pool.end(process).ifPresent(problem -> {
                throw group.failure(rank, problem);
            });
            pool.start(
                    List.of(newWorker(group, rank, spare, origin != null ? origin : pool.origin(process))),
                    (_, problem) -> group.failure(rank, problem));
            try {
                holding(population.writeLock(), () -> moveActors(group, rank, spare));
            } catch (RuntimeException e) {
                pool.discard(spare);
                throw e;
            }
            try {
                pool.drain(process, spare);
            } finally {
                pool.stop(List.of(spare));
            }
            actorsIn(process).forEach(spawner::renewRendezvous);
        });
        return group;
    }

    private void moveActors(Group hosts, int rank, int spare) {
        int process = hosts.process(rank);
        Map<Group, Long> successors = new HashMap<>(Map.of(hosts, spawner.nextIncarnation()));
        for (Group actors : actorsIn(process)) {
            successors.put(actors, spawner.spawnInSpare(actors, actors.rankIn(process), spare));
        }
        Runnable handOver = () -> successors.forEach((group, incarnation) -> group.handOver(process, incarnation));
        pool.swap(process, spare, handOver).ifPresent(problem -> {
            throw hosts.failure(rank, problem);
        });
    }

    private List<Group> actorsIn(int process) {
        return groups.values().stream()
                .filter(group -> group.recipe() != null && group.isRunningIn(process))
                .toList();
    }

    /** Two meshes may both want to replace the process that they shared. */
    private void replacing(Group group, int rank, Runnable job) {
        Lock lock = replacing.computeIfAbsent(group.process(rank), _ -> new ReentrantLock());
        holding(
                lock,
                () -> group.failure(
                        rank, MeshProblem.of(Kind.TIMEOUT, "another thread is still replacing its process")),
                job);
    }

    private static void holding(Lock lock, Runnable job) {
        holding(
                lock,
                () -> new ViceroyException(Kind.TIMEOUT, "another thread is still spawning or stopping actors"),
                job);
    }

    private static void holding(Lock lock, Supplier<RuntimeException> late, Runnable job) {
        try {
            // The first attempt passes waiting writers, as one actor's set-up may be waiting for another's.
            if (!lock.tryLock()
                    && !lock.tryLock(Timeouts.forCaller(Timeouts.NONE).toNanos(), TimeUnit.NANOSECONDS)) {
                throw late.get();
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

    private static WorkerPool.NewWorker newWorker(Group group, int rank, int process, Origin origin) {
        String label = "rank " + rank + (group.name().equals(FIRST_MESH) ? "" : " of " + group.name());
        return new WorkerPool.NewWorker(process, origin, label);
    }

    /** A process may have died between its start and now. */
    private void running(Group group, int rank) {
        long incarnation = spawner.nextIncarnation();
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

    /** Gives a group of actors these processes, of which its own must be the first, or which must be the first of its own. */
    public Group resizeActors(
            UUID id, List<Integer> asKnown, List<Integer> processes, String shape, Duration stopTimeout) {
        Group group = group(id);
        int kept = Math.min(asKnown.size(), processes.size());
        group.beginChange(asKnown);
        try {
            if (!asKnown.subList(0, kept).equals(processes.subList(0, kept))) {
                throw Failures.misuse("the ranks that " + group.name() + " keeps must stay in their processes");
            }
            stopRanksFrom(kept, group, stopTimeout);
            Order.Recipe recipe = Objects.requireNonNull(group.recipe());
            group.resize(processes, recipe.withShape(shape), spawner.nextIncarnation());
            try {
                spawn(group, IntStream.range(kept, processes.size()).boxed().toList());
            } catch (RuntimeException e) {
                group.resize(processes.subList(0, kept), recipe, spawner.nextIncarnation());
                meshSystem
                        .router()
                        .send(
                                processes.subList(kept, processes.size()),
                                _ -> new Order.Stop(id),
                                config.startTimeout());
                throw e;
            }
            return group;
        } finally {
            group.endChange();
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
    public Group restartActors(UUID id, List<Integer> asKnown, Duration stopTimeout) {
        Group group = group(id);
        group.beginChange(asKnown);
        try {
            stopRanksFrom(0, group, stopTimeout);
            boolean _ = group.stop(Set.copyOf(group.processes()));
            IntStream.range(0, group.size()).forEach(rank -> replaceIfDead(group, rank));
            Group successor = spawn(Objects.requireNonNull(group.recipe()), group.processes());
            groups.remove(id);
            return successor;
        } catch (RuntimeException e) {
            group.endChange();
            throw e;
        }
    }

    private void stopRanksFrom(int first, Group group, Duration timeout) {
        for (CallOutcome outcome : stopMembers(group.id(), group.processes().subList(first, group.size()), timeout)) {
            if (outcome.problem() != null && outcome.problem().leavesActorRunning()) {
                throw group.failure(first + outcome.position(), outcome.problem());
            }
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
        holding(population.readLock(), () -> spawner.spawn(group, ranks));
    }

    public List<CallOutcome> stopActors(UUID id, List<Integer> processes, Duration timeout) {
        List<CallOutcome> outcomes = stopMembers(id, processes, timeout);
        // Only now, so that a failure over the last messages is still reported.
        groups.computeIfPresent(id, (_, group) -> group.stop(Set.copyOf(processes)) ? null : group);
        return outcomes;
    }

    private List<CallOutcome> stopMembers(UUID id, List<Integer> processes, Duration timeout) {
        CallOutcomes outcomes;
        // No deadline limits a stop.
        population.readLock().lock();
        try {
            Optional.ofNullable(groups.get(id)).ifPresent(group -> group.beginToStop(Set.copyOf(processes)));
            outcomes = meshSystem.router().send(processes, _ -> new Order.Stop(id), timeout);
        } finally {
            population.readLock().unlock();
        }
        return outcomes.settle();
    }

    public void stopProcesses(List<Integer> processes) {
        Set<Integer> stopped = Set.copyOf(processes);
        groups.values().removeIf(group -> group.stop(stopped));
        pool.stop(processes);
        consoles.flush();
    }

    public synchronized void close() {
        groups.clear();
        pool.close();
        consoles.flush();
        meshSystem.close();
    }
}
