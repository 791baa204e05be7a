package io.viceroy.benchmark.program;

import io.viceroy.mesh.ActorFactory;
import io.viceroy.mesh.ActorMesh;
import io.viceroy.mesh.Controller;
import io.viceroy.mesh.Member;
import io.viceroy.mesh.MeshShape;
import io.viceroy.mesh.ValueMesh;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;

/** A controller that calls the first few of its workers. */
public final class Caller {
    private static final int PROCESSES = 8;

    record Add(long number, ActorRef<Long> replyTo) {}

    static final class Adder implements ActorFactory<Void, Add> {
        @Override
        public Behavior<Add> create(Member member, Void none) {
            return Behaviors.receiveMessage(add -> {
                add.replyTo.tell(add.number + member.rank());
                return Behaviors.same();
            });
        }
    }

    private Caller() {}

    public static void main(String[] arguments) throws IOException {
        try (Controller controller = Controller.start()) {
            ActorMesh<Add> all =
                    controller.fork(MeshShape.of("workers", PROCESSES)).spawn("adders", Adder.class);
            AtomicLong numbers = new AtomicLong();
            Dialogue.answer((_, size) -> {
                ActorMesh<Add> some = all.slice("workers", 0, (int) size[0]);
                return new Trial(Trial.Step.NOTHING, () -> call(some, numbers.incrementAndGet()), Trial.Step.NOTHING);
            });
        }
    }

    private static void call(ActorMesh<Add> adders, long number) {
        ValueMesh<Long> sums = adders.call(replyTo -> new Add(number, replyTo));
        for (int rank = 0; rank < adders.size(); rank++) {
            if (sums.get(rank) != number + rank) {
                throw new IllegalStateException("wrong replies to " + number + ": " + sums);
            }
        }
    }
}
