package io.viceroy.internal.node;

import io.viceroy.internal.runtime.Futures;
import io.viceroy.internal.session.Dialer;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.ObjLongConsumer;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PreRestart;
import org.apache.pekko.actor.typed.SupervisorStrategy;
import org.apache.pekko.actor.typed.javadsl.Behaviors;

/** Runs the {@link Dialer} for one address. A fault in it costs that peer's link, and nothing else. */
public final class PeerActor {
    public sealed interface Command {}

    /** A question for the peer. */
    public record Ask<T>(Function<Dialer, CompletableFuture<T>> question, CompletableFuture<T> answer)
            implements Command {}

    /** Something that the dialer was waiting for: a message, a timer, or slow work that is done. */
    private record Event(Runnable handler) implements Command {}

    private final Dialer dialer;
    private final LongConsumer onIdle;
    private long asks;

    private PeerActor(Dialer dialer, LongConsumer onIdle) {
        this.dialer = dialer;
        this.onIdle = onIdle;
    }

    /** @param onIdle hears how many questions have come, whenever the actor could stop if no other is on its way */
    public static Behavior<Command> create(Node node, Address owner, ObjLongConsumer<ActorRef<Command>> onIdle) {
        return Behaviors.setup(context -> {
            ActorRef<Command> self = context.getSelf();
            // Made outside the supervision, so that the results of slow work still find it after a restart.
            PeerActor actor = new PeerActor(
                    node.newDialer(owner, handler -> self.tell(new Event(handler))), asks -> onIdle.accept(self, asks));
            return Behaviors.supervise(actor.running()).onFailure(SupervisorStrategy.restart());
        });
    }

    private Behavior<Command> running() {
        return Behaviors.receive(Command.class)
                .onAnyMessage(this::handle)
                .onSignal(PreRestart.class, _ -> {
                    dialer.hangUp(new ViceroyException(Kind.PEER_LOST, "the peer's actor failed"));
                    return Behaviors.same();
                })
                .build();
    }

    private Behavior<Command> handle(Command command) {
        switch (command) {
            case Ask<?> ask -> ask(ask);
            case Event event -> event.handler.run();
        }
        if (dialer.isIdle()) {
            onIdle.accept(asks);
        }
        return Behaviors.same();
    }

    private <T> void ask(Ask<T> ask) {
        asks++;
        Futures.pipe(CompletableFuture.completedFuture(dialer).thenCompose(ask.question), ask.answer);
    }
}
