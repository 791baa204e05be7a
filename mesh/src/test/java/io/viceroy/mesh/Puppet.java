package io.viceroy.mesh;

import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.slf4j.LoggerFactory;

/** An actor that does what each test needs. */
final class Puppet implements ActorFactory<Puppet.Arguments, Puppet.Command> {
    static final int NOBODY = -1;

    /** @param brokenRank the one that throws in its set-up */
    record Arguments(String greeting, int brokenRank) {
        static final Arguments PLAIN = new Arguments("hello", NOBODY);
    }

    record Identity(int rank, MeshShape shape, List<Integer> coordinates, String greeting, long pid) {}

    sealed interface Command {}

    record Identify(ActorRef<Identity> replyTo) implements Command {}

    record Echo(Object value, ActorRef<Object> replyTo) implements Command {}

    record Note(int number) implements Command {}

    record Notes(ActorRef<List<Integer>> replyTo) implements Command {}

    /** The given ranks keep their replies until they are released. */
    record Hold(Set<Integer> ranks, ActorRef<Integer> replyTo) implements Command {}

    record Release() implements Command {}

    /** Exports a tensor that holds the rank. */
    record Offer(ActorRef<RemoteTensor> replyTo) implements Command {}

    record Sum(ValueMesh<RemoteTensor> tensors, ActorRef<Long> replyTo) implements Command {}

    /** Calls another mesh, and replies with its ranks or its error. */
    record Relay(ActorMesh<Command> others, boolean hold, ActorRef<Object> replyTo) implements Command {}

    record Play(Trick trick, int rank, ActorRef<Object> replyTo) implements Command {}

    record Depose(ActorMesh<Command> mesh, ActorRef<Kind> replyTo) implements Command {}

    enum Trick {
        THROW,
        OVERFLOW_THE_STACK,
        EXHAUST_THE_HEAP,
        REPLY_AND_STOP,
        REPLY_TOO_MUCH,
        REPLY_A_THREAD,
        REPLY_WITH_SELF,
        PRINT,
        PRINT_AND_HANG
    }

    private final List<Integer> notes = new ArrayList<>();
    private final List<ActorRef<Integer>> held = new ArrayList<>();

    static ActorMesh<Command> spawn(ProcessMesh processes) {
        return processes.spawn("puppets", Puppet.class, Arguments.PLAIN);
    }

    static ValueMesh<Identity> identify(ActorMesh<Command> mesh) {
        return mesh.call(Identify::new);
    }

    static List<Integer> ranks(ActorMesh<Command> mesh) {
        return identify(mesh).map(Identity::rank).values();
    }

    static ProcessHandle process(ActorMesh<Command> mesh, int rank) {
        return ProcessHandle.of(identify(mesh.member(rank)).get(0).pid).orElseThrow();
    }

    static ValueMesh<Object> play(ActorMesh<Command> mesh, Trick trick, int rank) {
        return mesh.call(replyTo -> new Play(trick, rank, replyTo));
    }

    @Override
    public Behavior<Command> create(Member member, Arguments arguments) {
        if (member.rank() == arguments.brokenRank) {
            throw new IllegalStateException("no checkpoint");
        }
        Identity identity = new Identity(
                member.rank(),
                member.shape(),
                member.shape().dimensions().stream().map(member::coordinate).toList(),
                arguments.greeting,
                ProcessHandle.current().pid());
        return Behaviors.receive((context, command) -> {
            switch (command) {
                case Identify identify -> identify.replyTo.tell(identity);
                case Echo echo -> echo.replyTo.tell(echo.value);
                case Note note -> notes.add(note.number);
                case Notes ask -> ask.replyTo.tell(List.copyOf(notes));
                case Hold hold when hold.ranks.contains(member.rank()) -> held.add(hold.replyTo);
                case Hold hold -> hold.replyTo.tell(member.rank());
                case Release _ -> {
                    held.forEach(replyTo -> replyTo.tell(member.rank()));
                    held.clear();
                }
                case Offer offer -> {
                    Tensor tensor = member.node().allocate(DType.I64, 1);
                    tensor.setLong(member.rank() + 1, 0);
                    offer.replyTo.tell(member.node().export(tensor).handle());
                }
                case Sum sum -> sum.replyTo.tell(sum(member.node(), sum.tensors));
                case Relay relay -> relay.replyTo.tell(relay(relay));
                case Depose depose -> {
                    try {
                        depose.mesh.stop();
                    } catch (ViceroyException e) {
                        depose.replyTo.tell(e.kind());
                    }
                }
                case Play play when play.rank != member.rank() -> play.replyTo.tell("not me");
                case Play play -> {
                    return perform(play, context.getSelf());
                }
            }
            return Behaviors.same();
        });
    }

    static long sum(Viceroy node, ValueMesh<RemoteTensor> tensors) {
        long sum = 0;
        for (RemoteTensor handle : tensors) {
            try (Tensor tensor = node.read(handle)) {
                sum += tensor.getLong(0);
            }
        }
        return sum;
    }

    private static Object relay(Relay relay) {
        try {
            return relay.hold
                    ? relay.others.<Integer>call(replyTo -> new Hold(Set.of(0, 1, 2, 3), replyTo))
                    : ranks(relay.others);
        } catch (ViceroyException e) {
            return e.getMessage();
        }
    }

    private static Behavior<Command> perform(Play play, ActorRef<Command> self) throws InterruptedException {
        switch (play.trick) {
            case THROW -> throw new ArithmeticException("the loss is NaN");
            case OVERFLOW_THE_STACK -> play.replyTo.tell(depth(1));
            case EXHAUST_THE_HEAP -> play.replyTo.tell(new long[Integer.MAX_VALUE]);
            case REPLY_AND_STOP -> {
                play.replyTo.tell("goodbye");
                return Behaviors.stopped();
            }
            case REPLY_TOO_MUCH -> play.replyTo.tell(new byte[300_000]);
            case REPLY_A_THREAD -> play.replyTo.tell(Thread.currentThread());
            case REPLY_WITH_SELF -> play.replyTo.tell(self);
            case PRINT, PRINT_AND_HANG -> {
                System.out.println("a result");
                LoggerFactory.getLogger(Puppet.class).warn("a warning");
                play.replyTo.tell("printed");
                if (play.trick == Trick.PRINT_AND_HANG) {
                    new CountDownLatch(1).await();
                }
            }
        }
        return Behaviors.same();
    }

    private static long depth(long level) {
        return level == 0 ? 0 : 1 + depth(level + 1);
    }
}
