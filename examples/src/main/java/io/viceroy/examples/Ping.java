package io.viceroy.examples;

import io.viceroy.Viceroy;
import io.viceroy.ViceroyExtension;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;

/** Owns the ball, a tensor in which element {@code i} is {@code i} plus the number of hits so far. */
final class Ping {
    private static final int ELEMENTS = 1 << 18;
    private static final int ROUNDS = 5;

    sealed interface Command extends PingPong.Message {}

    /** Pong has hit the ball this many times, and waits for it. */
    record Ready(int round, ActorRef<Pong.Command> replyTo) implements Command {}

    record Missed(String why) implements Command {}

    private Ping() {}

    static Behavior<Command> create(CompletableFuture<String> result) {
        return Behaviors.setup(context -> {
            Viceroy node = ViceroyExtension.get(context.getSystem()).node();
            Tensor ball = node.allocate(DType.I32, ELEMENTS);
            ball.copyFrom(after(0));
            RemoteTensor handle = node.export(ball, Access.READ_WRITE).handle();

            return Behaviors.receiveMessage(command -> {
                switch (command) {
                    case Ready ready
                    when !shows(ball, 2 * ready.round()) ->
                        result.completeExceptionally(new IllegalStateException("the ball came back wrong"));
                    case Ready ready
                    when ready.round() == ROUNDS ->
                        result.complete("verified: " + ball + " went there and back " + ROUNDS + " times");
                    case Ready(int round, var pong) -> {
                        ball.copyFrom(after(2 * round + 1));
                        System.out.println("ping " + ball.getLong(0));
                        pong.tell(new Pong.Hit(round + 1, handle));
                    }
                    case Missed(String why) -> result.completeExceptionally(new IllegalStateException(why));
                }
                return Behaviors.same();
            });
        });
    }

    private static boolean shows(Tensor ball, int hits) {
        int[] elements = new int[ELEMENTS];
        ball.copyTo(elements);
        return Arrays.equals(elements, after(hits));
    }

    private static int[] after(int hits) {
        return IntStream.range(hits, hits + ELEMENTS).toArray();
    }
}
