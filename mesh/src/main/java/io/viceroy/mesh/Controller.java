package io.viceroy.mesh;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.Viceroy;
import io.viceroy.ViceroyExtension;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.controller.MeshOperations;
import io.viceroy.internal.mesh.controller.Origin;
import io.viceroy.wire.ViceroyException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.pekko.actor.typed.ActorSystem;
import org.jspecify.annotations.Nullable;

/**
 * Makes meshes: it starts or attaches worker processes, which form a cluster with it, and supervises them.
 * Thread-safe. Every failure is a {@link ViceroyException}.
 */
public final class Controller implements AutoCloseable {
    private final MeshOperations operations;

    private Controller(MeshOperations operations) {
        this.operations = operations;
    }

    /** Starts a controller with the application's settings. Unless they say otherwise, it listens on loopback. */
    public static Controller start() {
        return builder().start();
    }

    /** Returns a builder that starts from the application's settings. */
    public static Builder builder() {
        return new Builder();
    }

    /**
     * Starts a JVM for each rank on this host, with this one's class path, options and Viceroy settings. They end when
     * this process does, however it ends. If one fails to start, none is left.
     */
    public ProcessMesh fork(MeshShape shape) {
        return fork(shape, _ -> Map.of());
    }

    /** @param environment the variables to add for each rank, such as {@code CUDA_VISIBLE_DEVICES} */
    public ProcessMesh fork(MeshShape shape, IntFunction<Map<String, String>> environment) {
        return fork(shape, null, environment);
    }

    /**
     * Like {@link #fork}, but starts Python processes, for {@link ProcessMesh#spawnPython}. They have this one's Viceroy
     * settings, and none of its classes or JVM options.
     *
     * @param python an interpreter that has Viceroy's package. A plain name is looked up in {@code PATH}
     */
    public ProcessMesh forkPython(MeshShape shape, Path python) {
        return forkPython(shape, python, _ -> Map.of());
    }

    /** @param environment the variables to add for each rank, such as {@code PYTHONPATH} */
    public ProcessMesh forkPython(MeshShape shape, Path python, IntFunction<Map<String, String>> environment) {
        return fork(shape, Objects.requireNonNull(python, "python"), environment);
    }

    private ProcessMesh fork(MeshShape shape, @Nullable Path python, IntFunction<Map<String, String>> environment) {
        Objects.requireNonNull(shape, "shape");
        Objects.requireNonNull(environment, "environment");
        IntFunction<Origin> origins = rank -> forked(rank, python, environment.apply(rank));
        return start(shape, origins, origins);
    }

    private static Origin forked(int rank, @Nullable Path python, Map<String, String> environment) {
        Objects.requireNonNull(environment, () -> "the environment of rank " + rank)
                .forEach((name, value) -> {
                    Objects.requireNonNull(name, () -> "a variable's name in the environment of rank " + rank);
                    Objects.requireNonNull(value, () -> name + " in the environment of rank " + rank);
                });
        return new Origin.Forked(Map.copyOf(environment), python);
    }

    /**
     * Takes {@code viceroy worker} processes into a mesh, waiting for those that are not yet there. If one does not come,
     * the others are let go.
     *
     * @param addresses in rank order, by name or by number
     */
    public ProcessMesh attach(MeshShape shape, List<String> addresses) {
        return start(shape, ProcessMesh.attached(Objects.requireNonNull(shape, "shape"), 0, addresses), rank -> {
            throw misuse("rank " + rank + " needs an address, as the mesh was attached");
        });
    }

    /**
     * Waits until a {@code viceroy worker --join} has dialed this controller for each rank of the shape, and takes them into a
     * mesh. If one does not come, the others go on waiting.
     */
    public ProcessMesh accept(MeshShape shape) {
        return start(Objects.requireNonNull(shape, "shape"), Origin.Joined::new, Origin.Joined::new);
    }

    private ProcessMesh start(MeshShape shape, IntFunction<Origin> first, IntFunction<Origin> later) {
        List<Origin> origins = IntStream.range(0, shape.size()).mapToObj(first).toList();
        return new ProcessMesh(
                operations,
                shape,
                MemberList.of(MemberList.explaining(() -> operations.startProcesses(origins))),
                later);
    }

    /** Returns the {@code host:port} for {@code viceroy worker --join}. */
    public String address() {
        return operations.meshSystem().address().toString();
    }

    /** Returns this process's node, which listens. It closes with the controller. */
    public Viceroy node() {
        return ViceroyExtension.get(system()).node();
    }

    /** Returns the actor system, for actors of the controller's own. Their references can be sent to members. */
    public ActorSystem<?> system() {
        return operations.meshSystem().system();
    }

    /** Stops all meshes, and closes the node. Closing twice is fine. */
    @Override
    public void close() {
        operations.close();
    }

    /** Overrides the application's {@code viceroy} settings. Not thread-safe. */
    public static final class Builder {
        private final Map<String, Object> overrides = new HashMap<>();

        private Builder() {}

        /** Takes workers' messages on {@code host:port}. Only holders of this process's token get in. */
        public Builder listen(String address) {
            return set("mesh.listen", Objects.requireNonNull(address, "address"));
        }

        /** Has workers dial another {@code host:port} than the one that is bound. */
        public Builder advertise(String address) {
            return set("mesh.advertise", Objects.requireNonNull(address, "address"));
        }

        /** Demands a site's certificates as well as the token, with two PKCS #12 files: this process's key, and what it trusts. */
        public Builder tls(Path keyStore, Path trustStore, String password) {
            Objects.requireNonNull(keyStore, "keyStore");
            Objects.requireNonNull(trustStore, "trustStore");
            Objects.requireNonNull(password, "password");
            return set("tls.enabled", true)
                    .set("tls.key-store", keyStore.toString())
                    .set("tls.key-store-password", password)
                    .set("tls.trust-store", trustStore.toString())
                    .set("tls.trust-store-password", password);
        }

        /** Takes the tokens that guard the mesh and its tensors from a file, in place of the user's secret. */
        public Builder tokenFile(Path file) {
            return set("token-file", Objects.requireNonNull(file, "file").toString());
        }

        /** Demands no token unless one is set, so that anyone who reaches this process can run code in it. */
        public Builder insecure() {
            return set("insecure", true);
        }

        /** Sets any setting by its key under {@code viceroy}, to a string, number, boolean, duration or list. */
        public Builder set(String key, Object value) {
            overrides.put(Objects.requireNonNull(key, "key"), Objects.requireNonNull(value, key));
            return this;
        }

        /** Starts the controller, on an actor system of its own. Its threads are daemons. */
        public Controller start() {
            ClassLoader loader = Objects.requireNonNullElse(
                    Thread.currentThread().getContextClassLoader(), Controller.class.getClassLoader());
            return new Controller(MeshOperations.start(MeshConfig.of(overrides, loader)));
        }
    }
}
