package io.viceroy.mesh;

import io.viceroy.internal.mesh.controller.Group;
import io.viceroy.internal.mesh.controller.MeshOperations;
import io.viceroy.internal.mesh.controller.Origin;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.node.NodeConfig;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Worker processes, on which actors are spawned. It belongs to its {@link Controller}, and cannot be sent.
 * Thread-safe.
 */
public final class ProcessMesh extends Mesh<ProcessMesh> {
    private final MeshOperations operations;
    private final MemberList members;

    ProcessMesh(MeshOperations operations, MeshShape shape, MemberList members) {
        super(shape);
        this.operations = operations;
        this.members = members;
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
     * Replaces a dead process with an empty one: forks it again, or attaches to the same address again.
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
     * Stops these processes' actors. Then forked processes end, and attached ones wait for another controller. Stopping
     * twice is fine.
     */
    public void stop() {
        operations.stopProcesses(members.processes());
    }

    @Override
    ProcessMesh view(MeshShape newShape, int[] ranks) {
        return new ProcessMesh(operations, newShape, members.pick(ranks));
    }

    @Override
    public String toString() {
        return members.name() + " (" + shape() + ")";
    }
}
