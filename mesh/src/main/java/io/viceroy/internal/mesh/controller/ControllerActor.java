package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.cluster.typed.Cluster;
import org.apache.pekko.cluster.typed.Join;

/** The controller's inbox. It founds the cluster, takes the workers' reports, and removes workers that fall silent. */
final class ControllerActor {
    private enum Tick {
        INSTANCE
    }

    private ControllerActor() {}

    static Behavior<Object> create(MeshSystem meshSystem, WorkerPool pool, Map<UUID, Group> groups, Duration tick) {
        Cluster cluster = Cluster.get(meshSystem.system());
        cluster.manager().tell(Join.create(cluster.selfMember().address()));
        FailureWatch watch = new FailureWatch(meshSystem.system(), pool, tick);
        return Behaviors.withTimers(timers -> {
            timers.startTimerWithFixedDelay(Tick.INSTANCE, tick);
            return Behaviors.receive(Object.class)
                    .onMessage(Envelope.Response.class, response -> {
                        meshSystem.router().receive(response);
                        return Behaviors.same();
                    })
                    .onMessage(Envelope.Ended.class, ended -> {
                        Group group = groups.get(ended.group());
                        if (group != null) {
                            group.ended(ended.rank(), ended.incarnation(), ended.problem());
                        }
                        ended.sender().tell(new Envelope.Noted(ended.incarnation()));
                        return Behaviors.same();
                    })
                    .onMessage(Envelope.Farewell.class, farewell -> {
                        pool.saidFarewell(farewell.sender());
                        return Behaviors.same();
                    })
                    .onMessage(Envelope.Alias.class, alias -> {
                        pool.heard(alias);
                        return Behaviors.same();
                    })
                    .onMessage(Envelope.Complaint.class, complaint -> {
                        watch.heard(complaint);
                        return Behaviors.same();
                    })
                    .onMessage(Tick.class, _ -> {
                        watch.tick();
                        pool.resendRoutes();
                        return Behaviors.same();
                    })
                    .onSignal(PostStop.class, _ -> {
                        meshSystem.router().close();
                        return Behaviors.same();
                    })
                    .build();
        });
    }
}
