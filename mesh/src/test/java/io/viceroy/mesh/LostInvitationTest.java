package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.text.Address;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.cluster.Cluster;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The worker here is a mock that answers no invitation, and does not leave when it is dismissed. */
class LostInvitationTest {
    @AutoClose
    private final Controller controller = Rig.controller().start();

    @AutoClose
    private final MeshSystem worker =
            MeshSystem.start(MeshConfig.of(Map.of(), getClass().getClassLoader()), false);

    private final Set<UUID> invitations = ConcurrentHashMap.newKeySet();
    private ActorRef<Envelope> controllersInbox;

    @BeforeEach
    void dial() throws Exception {
        worker.open(Behaviors.receiveMessage(message -> {
            if (message instanceof Envelope.Request request) {
                if (request.order() instanceof Order.Enlist enlist) {
                    invitations.add(enlist.id());
                } else {
                    CallOutcome done = new CallOutcome(request.position(), CallOutcome.NOTHING, null);
                    request.sender().tell(new Envelope.Answer(request.call(), done));
                }
            }
            return Behaviors.same();
        }));
        controllersInbox = await(worker.find(Address.parse(controller.address()), Rig.PATIENCE));
    }

    @Test
    void aWorkerThatMissedOneInvitationGetsTheNext() throws Exception {
        acceptUntil(() -> invitations.size() == 1);
        acceptUntil(() -> invitations.size() == 2);

        assertThat(invitations).hasSize(2);
    }

    @Test
    void aWorkerWhoseAnswerWasLostDoesNotStayInTheCluster() throws Exception {
        Cluster cluster = Cluster.get(worker.system());
        cluster.join(controllersInbox.path().address());

        acceptUntil(() -> !invitations.isEmpty() && cluster.state().members().size() == 2);

        Rig.until(cluster::isTerminated);
    }

    /** Applies for a rank that the controller waits for, and then has the controller give up. */
    private void acceptUntil(BooleanSupplier condition) throws InterruptedException {
        Thread accepting =
                Thread.startVirtualThread(new FutureTask<>(() -> controller.accept(MeshShape.of("gpus", 1))));
        try {
            Rig.until(() -> {
                controllersInbox.tell(new Envelope.Application(0, worker.inbox().narrow()));
                return condition.getAsBoolean();
            });
        } finally {
            accepting.interrupt();
            accepting.join();
        }
    }
}
