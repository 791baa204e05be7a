package io.viceroy.internal.mesh.protocol;

import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.pekko.actor.typed.ActorRef;
import org.jspecify.annotations.Nullable;

/** What a request asks of a worker. A group has at most one actor in each process, so its id names that actor. */
@SuppressWarnings("ArrayRecordComponent") // They are never compared.
public sealed interface Order {
    /**
     * Join the sender's cluster. The answer is {@link Enlisted}.
     *
     * @param id the same in every repeat of one invitation
     * @param directory where the controller's node reports its versions, and so the worker's node too
     */
    record Enlist(UUID id, String directory) implements Order {}

    /**
     * @param uid the worker's incarnation in the cluster
     * @param node the address of its node
     */
    record Enlisted(long uid, String node) {}

    /**
     * Stop all actors, answer, and leave.
     *
     * @param forGood false if the controller has only given up on this attempt, and would take the worker again
     */
    record Dismiss(boolean forGood) implements Order {}

    record Reroute(List<Route> routes) implements Order {}

    /** Take these routes, and answer once no request waits for the generation of a process that they replace. */
    record HandOver(List<Route> routes, long replaced) implements Order {}

    /**
     * @param incarnation higher than that of any earlier spawn by this controller
     * @param variables the environment of a Python actor, and null for a Java one
     */
    record Spawn(
            UUID group,
            int rank,
            long incarnation,
            Recipe recipe,
            @Nullable Map<String, String> variables) implements Order {}

    /** The answer is whether the worker lacks this class, and has not fetched the controller's class path yet. */
    record FindClass(String className) implements Order {}

    /**
     * Fetch the controller's class path, which is a versioned set.
     *
     * @param sha256 vouches for the bytes, which pass other workers and may travel without TLS
     * @param key decrypts them
     */
    record FetchClasses(String set, String node, String sha256, byte[] key) implements Order {}

    /** Keep a free port for the group's actors to listen on. The answer is its number. */
    record ReservePort(UUID group) implements Order {}

    record Stop(UUID group) implements Order {}

    record Tell(UUID group, byte[] message) implements Order {}

    record Ask(UUID group, byte[] message, long timeoutMillis) implements Order {}

    /** @param python whether the factory is a Python class */
    record Recipe(String name, String shape, String factory, boolean python, byte[] arguments) {
        public Recipe withShape(String newShape) {
            return new Recipe(name, newShape, factory, python, arguments);
        }
    }

    /**
     * A process's inbox, or else why the process was lost.
     *
     * @param generation differs from that of every other process, even of one that had the same number
     * @param draining whether the process's actors take no more messages
     */
    record Route(
            int process,
            long generation,
            @Nullable ActorRef<Envelope> inbox,
            @Nullable MeshProblem loss,
            boolean draining) {}
}
