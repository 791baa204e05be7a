package io.viceroy.internal.mesh.controller;

import io.viceroy.Deadline;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.mesh.protocol.PythonMessage;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * The variables by which the Python actors of one group find each other for {@code torch.distributed}. Thread-safe.
 *
 * <p>Each respawn gets a new port, because the old one may still lead to the store of the broken process group. Respawns
 * that overlap share a port, because their constructors may be waiting for each other.
 */
final class Rendezvous {
    private final Group group;
    private List<String> hosts = List.of();
    private int port;
    private int runningSpawns;

    Rendezvous(Group group) {
        this.group = group;
    }

    /**
     * Returns each rank's variables. Members that are running have them before any later message. Call {@link #end}
     * when the spawn is over.
     */
    synchronized IntFunction<Map<String, String>> begin(
            MeshSystem meshSystem, IntFunction<String> hostOfProcess, Deadline limit) {
        List<Integer> processes =
                IntStream.range(0, group.size()).mapToObj(group::process).toList();
        List<String> current = processes.stream().map(hostOfProcess::apply).toList();
        if (runningSpawns == 0 || !current.equals(hosts)) {
            int reserved = reservePort(meshSystem, processes, limit);
            if (!hosts.isEmpty()) {
                announce(meshSystem, processes, variables(current, reserved), limit);
            }
            hosts = current;
            port = reserved;
        }
        runningSpawns++;
        return variables(hosts, port);
    }

    synchronized void end() {
        runningSpawns--;
    }

    /** Rank 0 will listen on the port. While its process is lost, a port that is free for another rank has to do. */
    private int reservePort(MeshSystem meshSystem, List<Integer> processes, Deadline limit) {
        for (int rank = 0; ; rank++) {
            CallOutcome outcome = meshSystem
                    .router()
                    .send(List.of(processes.get(rank)), _ -> new Order.ReservePort(group.id()), limit.remaining())
                    .next();
            MeshProblem problem = outcome.problem();
            if (problem == null) {
                return (Integer) Objects.requireNonNull(meshSystem.codec().unpack(outcome.value(), null));
            }
            if (!isGone(problem) || rank + 1 == processes.size()) {
                throw group.failure(rank, problem);
            }
        }
    }

    private void announce(
            MeshSystem meshSystem,
            List<Integer> processes,
            IntFunction<Map<String, String>> variables,
            Deadline limit) {
        IntFunction<Order> orders = rank -> new Order.Tell(
                group.id(), meshSystem.codec().pack(new PythonMessage.Environment(variables.apply(rank))));
        for (CallOutcome outcome :
                meshSystem.router().send(processes, orders, limit.remaining()).settle()) {
            // A member that is gone gets its variables when it is spawned again.
            if (outcome.problem() != null && !isGone(outcome.problem())) {
                throw group.failure(outcome.position(), outcome.problem());
            }
        }
    }

    private static boolean isGone(MeshProblem problem) {
        return problem.kind() != Kind.TIMEOUT && problem.kind() != Kind.OUT_OF_RESOURCES;
    }

    static IntFunction<Map<String, String>> variables(List<String> hosts, int port) {
        return rank -> Map.of(
                "RANK", Integer.toString(rank),
                "WORLD_SIZE", Integer.toString(hosts.size()),
                "LOCAL_RANK", Integer.toString(Collections.frequency(hosts.subList(0, rank), hosts.get(rank))),
                "LOCAL_WORLD_SIZE", Integer.toString(Collections.frequency(hosts, hosts.get(rank))),
                "MASTER_ADDR", hosts.getFirst(),
                "MASTER_PORT", Integer.toString(port));
    }
}
