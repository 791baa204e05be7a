package io.viceroy.internal.mesh.controller;

import io.viceroy.Deadline;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.mesh.protocol.PythonMessage;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntFunction;

/**
 * The variables by which the Python actors of one group find each other for {@code torch.distributed}. Thread-safe.
 *
 * <p>A rank that is respawned alone gets no port until its constructor has returned. Ranks whose constructors waited for each
 * other would begin with different messages, and pair the collectives of different calls.
 */
final class Rendezvous {
    private static final String PORT = "MASTER_PORT";

    private final Group group;
    private final MeshSystem meshSystem;
    private final IntFunction<String> hostOfProcess;

    Rendezvous(Group group, MeshSystem meshSystem, IntFunction<String> hostOfProcess) {
        this.group = group;
        this.meshSystem = meshSystem;
        this.hostOfProcess = hostOfProcess;
    }

    /** Returns each rank's variables. The port is a new one, since the old one may lead to a broken group's store. */
    IntFunction<Map<String, String>> withNewPort(Deadline limit) {
        return variables(hosts(), reservePort(limit));
    }

    IntFunction<Map<String, String>> withoutPort() {
        IntFunction<Map<String, String>> all = variables(hosts(), 0);
        return rank -> {
            Map<String, String> variables = new HashMap<>(all.apply(rank));
            variables.remove(PORT);
            return variables;
        };
    }

    /** Gives all running members a new port, which they have before any later message. */
    synchronized void renew(Deadline limit) {
        announce(withNewPort(limit), limit);
    }

    private List<String> hosts() {
        return group.processes().stream().map(hostOfProcess::apply).toList();
    }

    /** Rank 0 will listen on the port. While its process is lost, a port that is free for another rank has to do. */
    private int reservePort(Deadline limit) {
        for (int rank = 0; ; rank++) {
            CallOutcome outcome = meshSystem
                    .router()
                    .send(List.of(group.process(rank)), _ -> new Order.ReservePort(group.id()), limit.remaining())
                    .next();
            MeshProblem problem = outcome.problem();
            if (problem == null) {
                return (Integer) Objects.requireNonNull(meshSystem.codec().unpack(outcome.value(), null));
            }
            if (!isGone(problem) || rank + 1 == group.size()) {
                throw group.failure(rank, problem);
            }
        }
    }

    private void announce(IntFunction<Map<String, String>> variables, Deadline limit) {
        IntFunction<Order> orders = rank -> new Order.Tell(
                group.id(), meshSystem.codec().pack(new PythonMessage.Environment(variables.apply(rank))));
        for (CallOutcome outcome : meshSystem
                .router()
                .send(group.processes(), orders, limit.remaining())
                .settle()) {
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
                "RANK",
                Integer.toString(rank),
                "WORLD_SIZE",
                Integer.toString(hosts.size()),
                "LOCAL_RANK",
                Integer.toString(Collections.frequency(hosts.subList(0, rank), hosts.get(rank))),
                "LOCAL_WORLD_SIZE",
                Integer.toString(Collections.frequency(hosts, hosts.get(rank))),
                "MASTER_ADDR",
                hosts.getFirst(),
                PORT,
                Integer.toString(port));
    }
}
