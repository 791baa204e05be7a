package io.viceroy.examples;

import io.viceroy.RdmaManager;
import io.viceroy.ViceroyExtension;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.time.Duration;
import java.util.Arrays;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorRefResolver;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.japi.function.Function;
import org.apache.pekko.pattern.StatusReply;

/** Reads the ball out of the other JVM's memory, adds one to each element, and writes it back. */
final class Pong {
    /** Longer than Viceroy's own timeout, whose error says more. */
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    sealed interface Command {}

    /** A handle is a plain value, so it needs no serializer of its own. */
    record Hit(int round, RemoteTensor ball) implements Command, PingPong.Message {}

    private record Arrived(Hit hit, Tensor copy) implements Command {}

    private record Returned(Hit hit, Tensor copy) implements Command {}

    private record Failed(Throwable cause) implements Command {}

    private final ActorContext<Command> context;
    private final ViceroyExtension viceroy;
    private final ActorRef<Ping.Command> ping;

    private Pong(ActorContext<Command> context, String pingPath) {
        this.context = context;
        this.viceroy = ViceroyExtension.get(context.getSystem());
        this.ping = ActorRefResolver.get(context.getSystem()).resolveActorRef(pingPath);
    }

    static Behavior<Command> create(String pingPath) {
        return Behaviors.setup(context -> {
            Pong pong = new Pong(context, pingPath);
            pong.ping.tell(new Ping.Ready(0, context.getSelf()));
            return Behaviors.receiveMessage(pong::handle);
        });
    }

    private Behavior<Command> handle(Command command) {
        switch (command) {
            case Hit hit -> {
                Tensor copy =
                        viceroy.node().allocate(hit.ball().dtype(), hit.ball().shape());
                ask(replyTo -> new RdmaManager.Read(hit.ball(), copy, replyTo), new Arrived(hit, copy));
            }
            case Arrived(Hit hit, Tensor copy) -> {
                addOne(copy);
                ask(replyTo -> new RdmaManager.Write(copy, hit.ball(), replyTo), new Returned(hit, copy));
            }
            case Returned(Hit hit, Tensor copy) -> {
                System.out.println("pong " + copy.getLong(0));
                copy.close();
                ping.tell(new Ping.Ready(hit.round(), context.getSelf()));
            }
            case Failed(Throwable cause) -> ping.tell(new Ping.Missed(cause.toString()));
        }
        return Behaviors.same();
    }

    private void ask(Function<ActorRef<StatusReply<Done>>, RdmaManager.Command> request, Command next) {
        context.askWithStatus(
                Done.class,
                viceroy.manager(),
                PATIENCE,
                request,
                (_, failure) -> failure == null ? next : new Failed(failure));
    }

    private static void addOne(Tensor tensor) {
        int[] elements = new int[(int) tensor.layout().elementCount()];
        tensor.copyTo(elements);
        tensor.copyFrom(Arrays.stream(elements).map(element -> element + 1).toArray());
    }
}
