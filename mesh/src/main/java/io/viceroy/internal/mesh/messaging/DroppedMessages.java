package io.viceroy.internal.mesh.messaging;

import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pekko.actor.Dropped;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.eventstream.EventStream;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Artery drops a message in silence when the queue to its recipient is full. This fails its call, or else logs it. */
final class DroppedMessages {
    private static final Logger log = LoggerFactory.getLogger(DroppedMessages.class);

    private DroppedMessages() {}

    static Behavior<Dropped> create(CallRouter router) {
        return Behaviors.setup(context -> {
            context.getSystem().eventStream().tell(new EventStream.Subscribe<>(Dropped.class, context.getSelf()));
            AtomicLong count = new AtomicLong();
            return Behaviors.receiveMessage(dropped -> {
                if (dropped.message() instanceof Envelope.Request request) {
                    MeshProblem problem =
                            MeshProblem.of(Kind.OUT_OF_RESOURCES, "the message was dropped: " + dropped.reason());
                    router.receive(new Envelope.Answer(
                            request.call(), CallOutcome.failed(request.position(), problem.undelivered())));
                } else if (dropped.message() instanceof Envelope.Branch branch) {
                    branch.leaves()
                            .forEach(leaf -> router.receive(new Envelope.Detour(branch.call(), leaf.position())));
                } else if (dropped.message() instanceof Envelope.LeafRequest passedOn) {
                    Envelope.Request request = passedOn.request();
                    request.sender().tell(new Envelope.Detour(request.call(), request.position()));
                } else if (!isPekkos(dropped.message()) && Long.bitCount(count.incrementAndGet()) == 1) {
                    log.error(
                            "A {} for {} was dropped, which makes {} so far: {}",
                            dropped.message().getClass().getName(),
                            dropped.recipient().path(),
                            count.get(),
                            dropped.reason());
                }
                return Behaviors.same();
            });
        });
    }

    private static boolean isPekkos(Object message) {
        return message.getClass().getName().startsWith("org.apache.pekko.");
    }
}
