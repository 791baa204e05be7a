package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.cluster.typed.Cluster;
import org.apache.pekko.cluster.typed.Join;
import org.jspecify.annotations.Nullable;

/** The controller's inbox. It founds the cluster, takes the workers' reports, and removes workers that fall silent. */
final class ControllerActor {
    private enum Tick {
        INSTANCE
    }

    private ControllerActor() {}

    static Behavior<Object> create(
            MeshSystem meshSystem, WorkerPool pool, RemoteConsoles consoles, Map<UUID, Group> groups, Duration tick) {
        Cluster cluster = Cluster.get(meshSystem.system());
        cluster.manager().tell(Join.create(cluster.selfMember().address()));
        FailureWatch watch = new FailureWatch(meshSystem.system(), pool, tick);
        return Behaviors.withTimers(timers -> {
            timers.startTimerWithFixedDelay(Tick.INSTANCE, tick);
            return Behaviors.receive(Object.class)
                    .onAnyMessage(message -> {
                        switch (message) {
                            case Envelope.Response response ->
                                meshSystem.router().receive(response);
                            case Envelope.Ended ended -> note(ended, groups.get(ended.group()), pool);
                            case Envelope.Draining draining -> pool.passOver(draining.sender());
                            case Envelope.Farewell farewell -> pool.saidFarewell(farewell.sender());
                            case Envelope.Alias alias -> pool.heard(alias);
                            case Envelope.Application application -> pool.heard(application);
                            case Envelope.Complaint complaint -> watch.heard(complaint);
                            case Envelope.Output output -> consoles.print(output);
                            case Tick _ -> {
                                watch.tick();
                                pool.resendRoutes();
                            }
                            default -> {
                                return Behaviors.unhandled();
                            }
                        }
                        return Behaviors.same();
                    })
                    .onSignal(PostStop.class, _ -> {
                        meshSystem.router().close();
                        return Behaviors.same();
                    })
                    .build();
        });
    }

    private static void note(Envelope.Ended ended, @Nullable Group group, WorkerPool pool) {
        List<Integer> processes = group == null ? List.of() : group.processes();
        if (group != null && ended.rank() < processes.size()) {
            // While a process is replaced, a rank has two actors. The spare repeats its report, in case it takes over.
            if (!pool.isInboxOf(processes.get(ended.rank()), ended.sender())) {
                return;
            }
            group.ended(ended.rank(), ended.incarnation(), ended.problem());
        }
        ended.sender().tell(new Envelope.Noted(ended.incarnation()));
    }
}
