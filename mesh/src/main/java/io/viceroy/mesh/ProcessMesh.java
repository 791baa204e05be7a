package io.viceroy.mesh;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.mesh.controller.Group;
import io.viceroy.internal.mesh.controller.MeshOperations;
import io.viceroy.internal.mesh.controller.Origin;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.node.NodeConfig;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Worker processes, on which actors are spawned. It belongs to its {@link Controller}, and cannot be sent.
 * Thread-safe.
 */
public final class ProcessMesh extends Mesh<ProcessMesh> {
    private final MeshOperations operations;
    private final MemberList members;

    /** Where the process of a new rank comes from. */
    private final IntFunction<Origin> origins;

    ProcessMesh(MeshOperations operations, MeshShape shape, MemberList members, IntFunction<Origin> origins) {
        super(shape);
        this.operations = operations;
        this.members = members;
        this.origins = origins;
    }

    /** Returns where the ranks from {@code first} to the end of a shape come from. */
    static IntFunction<Origin> attached(MeshShape shape, int first, List<String> addresses) {
        if (first + Objects.requireNonNull(addresses, "addresses").size() != shape.size()) {
            throw misuse("%d addresses do not fill (%s)%s"
                    .formatted(addresses.size(), shape, first == 0 ? "" : " from rank " + first));
        }
        List<Origin> origins = IntStream.range(0, addresses.size())
                .mapToObj(i -> Objects.requireNonNull(addresses.get(i), () -> "the address of rank " + (first + i)))
                .<Origin>map(each -> new Origin.Attached(NodeConfig.address(each)))
                .toList();
        return rank -> origins.get(rank - first);
    }

    /**
     * Starts an actor on each process, and returns when all have set themselves up. If one fails to, the others are
     * stopped. The new mesh has this one's shape.
     *
     * @param name for logs and errors
     */
    public <A, M> ActorMesh<M> spawn(String name, Class<? extends ActorFactory<A, M>> factory, A arguments) {
        return start(name, nameOf(factory), false, Objects.requireNonNull(arguments, "arguments"));
    }

    /** Spawns actors that take no arguments. */
    public <M> ActorMesh<M> spawn(String name, Class<? extends ActorFactory<Void, M>> factory) {
        return start(name, nameOf(factory), false, null);
    }

    /**
     * Like {@link #spawn}, for a Python class on Python processes. Its messages are records: {@code TrainStep(int
     * batchSize, ActorRef<Double> loss)} calls {@code train_step(batch_size=...)}, and what that returns is the reply.
     *
     * @param pythonClass a module and a class in it, such as {@code training.loop:Trainer}
     * @param arguments its components are the constructor's keyword arguments, which follow the {@code viceroy.Member}
     */
    public <M> ActorMesh<M> spawnPython(String name, String pythonClass, Record arguments) {
        return start(
                name,
                Objects.requireNonNull(pythonClass, "pythonClass"),
                true,
                PythonRecords.arguments(Objects.requireNonNull(arguments, "arguments")));
    }

    /** Spawns Python actors whose constructor takes only the {@code viceroy.Member}. */
    public <M> ActorMesh<M> spawnPython(String name, String pythonClass) {
        return start(name, Objects.requireNonNull(pythonClass, "pythonClass"), true, Map.of());
    }

    private static String nameOf(Class<?> factory) {
        return Objects.requireNonNull(factory, "factory").getName();
    }

    private <M> ActorMesh<M> start(String name, String factory, boolean python, @Nullable Object arguments) {
        MeshSystem meshSystem = operations.meshSystem();
        Order.Recipe recipe = new Order.Recipe(
                Objects.requireNonNull(name, "name"),
                shape().toString(),
                factory,
                python,
                meshSystem.codec().pack(arguments));
        Group actors = MemberList.explaining(() -> operations.spawn(recipe, members.processes()));
        return new ActorMesh<>(meshSystem, shape(), MemberList.of(actors), meshSystem.timeout(), python);
    }

    /** Calls the listener for each death among these processes, as {@link ActorMesh#onFailure} does for actors. */
    public void onFailure(Consumer<MemberFailure> listener) {
        operations.group(members.group()).listen(members.listener(listener));
    }

    /**
     * Replaces a dead process with an empty one: forks it again, attaches to the same address again, or waits for
     * the next worker that joins with its rank.
     *
     * @param rank as a {@link MemberFailure} gives it
     */
    public void respawn(int rank) {
        MemberList.explaining(() -> operations.restart(members.group(), members.checkRank(rank), null));
    }

    /** Replaces a dead process with the {@code viceroy worker} at another address. */
    public void respawn(int rank, String address) {
        Origin origin = new Origin.Attached(NodeConfig.address(address));
        MemberList.explaining(() -> operations.restart(members.group(), members.checkRank(rank), origin));
    }

    /**
     * Replaces a process that is healthy, and no call fails. A new process is forked, or the next worker that joins with this
     * rank is taken. The old one's actors are spawned there with their first arguments, and get all later messages. The old
     * process is stopped once its calls have ended, and its actors' state and its tensors go with it. If the new one fails to
     * start, the old one stays.
     */
    public void replace(int rank) {
        MemberList.explaining(() -> operations.replace(members.group(), members.checkRank(rank), null));
    }

    /** Like {@link #replace(int)}, with the {@code viceroy worker} at an address. */
    public void replace(int rank, String address) {
        Origin origin = new Origin.Attached(NodeConfig.address(address));
        MemberList.explaining(() -> operations.replace(members.group(), members.checkRank(rank), origin));
    }

    /**
     * Grows or shrinks the whole mesh, and returns it in its new shape. Every process keeps its rank. New ranks are forked or
     * waited for as the first were, and the ranks beyond the shape are stopped. If a new one fails to start, nothing changes.
     * Listeners of the whole mesh also hear of the new ranks. {@link ActorMesh#resize} has actors follow.
     */
    public ProcessMesh resize(MeshShape newShape) {
        return resize(Objects.requireNonNull(newShape, "newShape"), origins);
    }

    /** Grows the whole mesh by {@code viceroy worker} processes, with one address for each new rank. */
    public ProcessMesh resize(MeshShape newShape, List<String> addresses) {
        return resize(newShape, attached(Objects.requireNonNull(newShape, "newShape"), size(), addresses));
    }

    private ProcessMesh resize(MeshShape newShape, IntFunction<Origin> newOrigins) {
        Group group = MemberList.explaining(
                () -> operations.resizeProcesses(members.group(), members.processes(), newShape.size(), newOrigins));
        return new ProcessMesh(operations, newShape, MemberList.of(group), origins);
    }

    /**
     * Returns the {@code host:port} of each process's node, as {@link io.viceroy.Viceroy#peer} and {@code viceroy stats} take
     * it. Like a call, this fails if a process is dead.
     */
    public ValueMesh<String> nodeAddresses() {
        List<Integer> processes = members.processes();
        return ValueMesh.of(
                shape(),
                IntStream.range(0, size())
                        .mapToObj(position ->
                                operations.nodeOf(processes.get(position), problem -> members.error(position, problem)))
                        .toList());
    }

    List<Integer> numbersIn(MeshOperations controller) {
        if (!controller.equals(operations)) {
            throw misuse(this + " belongs to another controller");
        }
        return members.processes();
    }

    /**
     * Stops these processes' actors. Then forked and joined processes end, and attached ones wait for another controller. Stopping
     * twice is fine.
     */
    public void stop() {
        operations.stopProcesses(members.processes());
    }

    @Override
    ProcessMesh view(MeshShape newShape, int[] ranks) {
        return new ProcessMesh(operations, newShape, members.pick(ranks), origins);
    }

    @Override
    public String toString() {
        return members.name() + " (" + shape() + ")";
    }
}
