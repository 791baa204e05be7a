package io.viceroy.internal.node;

import io.viceroy.internal.link.Link;
import io.viceroy.internal.session.Guest;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PreRestart;
import org.apache.pekko.actor.typed.SupervisorStrategy;
import org.apache.pekko.actor.typed.javadsl.Behaviors;

/** Runs the {@link Guest} for one accepted link, and stops with it. A fault in it costs that link, and nothing else. */
public final class GuestActor {
    /** Something that the guest was waiting for: a message, or slow work that is done. */
    public record Event(Runnable handler) {}

    private GuestActor() {}

    public static Behavior<Event> create(Node node, Link.Accepted dialer) {
        return Behaviors.setup(context -> {
            ActorRef<Event> self = context.getSelf();
            Guest guest = node.newGuest(dialer, handler -> self.tell(new Event(handler)));
            guest.start();
            return Behaviors.supervise(running(guest)).onFailure(SupervisorStrategy.restart());
        });
    }

    private static Behavior<Event> running(Guest guest) {
        return Behaviors.receive(Event.class)
                .onAnyMessage(event -> {
                    event.handler.run();
                    return guest.isOver() ? Behaviors.stopped() : Behaviors.same();
                })
                .onSignal(PreRestart.class, _ -> {
                    guest.closed(new ViceroyException(Kind.PEER_LOST, "the peer's actor failed"));
                    return Behaviors.same();
                })
                .build();
    }
}
