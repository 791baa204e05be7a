package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.await;
import static io.viceroy.mesh.Rig.expect;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.ViceroyExtension;
import io.viceroy.mesh.Puppet.Command;
import io.viceroy.mesh.Puppet.Trick;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.pekko.Done;
import org.apache.pekko.actor.testkit.typed.javadsl.TestProbe;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** Four forked processes, shared by all cases. Each case spawns actors of its own. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class CallsTest {
    private static final MeshShape SHAPE = MeshShape.of("hosts", 2).by("gpus", 2);

    @AutoClose
    private static Controller controller;

    private static ProcessMesh processes;
    private final ActorMesh<Command> puppets = Puppet.spawn(processes);
    private final Rig.Heard heard = new Rig.Heard();

    sealed interface Layer {}

    record Dense(int width) implements Layer {}

    enum Activation implements Layer {
        RELU {}
    }

    record Model(List<Layer> layers, Map<Integer, Long> sizes, Optional<Duration> limit, ValueMesh<Dense> parts) {}

    record Box<T>(T content) {}

    static final class Rankless implements ActorFactory<Void, ActorRef<String>> {
        @Override
        public Behavior<ActorRef<String>> create(Member member, Void none) {
            return Behaviors.receiveMessage(replyTo -> {
                replyTo.tell(System.getenv("DEVICE"));
                return Behaviors.same();
            });
        }
    }

    /** Publishes a name in its set-up, replies with its handle, and then fails. */
    static final class Publisher implements ActorFactory<Void, ActorRef<RemoteTensor>> {
        @Override
        public Behavior<ActorRef<RemoteTensor>> create(Member member, Void none) {
            return Behaviors.setup(context -> {
                Viceroy own = ViceroyExtension.get(context.getSystem()).nodeFor(context);
                RemoteTensor handle = own.publish("state", own.allocate(8)).handle();
                return Behaviors.receiveMessage(replyTo -> {
                    replyTo.tell(handle);
                    return Behaviors.receiveMessage(_ -> {
                        throw new IllegalStateException("asked twice");
                    });
                });
            });
        }
    }

    record Needy(int size) implements ActorFactory<Void, String> {
        @Override
        public Behavior<String> create(Member member, Void none) {
            return Behaviors.empty();
        }
    }

    static final class Unbuildable implements ActorFactory<Void, String> {
        private final int size = Integer.parseInt("many");

        @Override
        public Behavior<String> create(Member member, Void none) {
            return size > 0 ? Behaviors.empty() : Behaviors.stopped();
        }
    }

    @BeforeAll
    static void fork() {
        controller = Rig.controller().start();
        processes = controller.fork(SHAPE, rank -> Map.of("DEVICE", "gpu" + SHAPE.coordinate(rank, "gpus")));
    }

    @BeforeEach
    void listen() {
        puppets.onFailure(heard);
    }

    @AfterEach
    void stop() {
        puppets.stop();
        heard.assertNoMore();
    }

    @Test
    void eachMemberKnowsItsPlaceAndHasAProcessOfItsOwn() {
        ValueMesh<Puppet.Identity> members = Puppet.identify(puppets);

        assertThat(members.shape()).isEqualTo(SHAPE);
        assertThat(members.map(Puppet.Identity::rank)).containsExactly(0, 1, 2, 3);
        assertThat(members.get(2).coordinates()).containsExactly(1, 0);
        assertThat(members)
                .allMatch(member ->
                        member.shape().equals(SHAPE) && member.greeting().equals("hello"));
        assertThat(members.map(Puppet.Identity::pid))
                .doesNotHaveDuplicates()
                .doesNotContain(ProcessHandle.current().pid());
    }

    @Test
    void aSliceOfActorsKeepsTheirRanksAndOneOfProcessesGivesNewOnes() {
        assertThat(Puppet.ranks(puppets.select("gpus", 1))).containsExactly(1, 3);
        assertThat(Puppet.ranks(puppets.flatten("all").slice("all", 1, 3))).containsExactly(1, 2);

        ActorMesh<Command> others = Puppet.spawn(processes.select("hosts", 1));
        assertThat(Puppet.ranks(others)).containsExactly(0, 1);
        assertThat(Puppet.process(others, 0)).isEqualTo(Puppet.process(puppets, 2));
    }

    @Test
    void aFactoryMayTakeNoArgumentsAndAProcessHasItsEnvironment() {
        ValueMesh<String> devices =
                processes.spawn("a name/with odd $igns", Rankless.class).call(replyTo -> replyTo);
        assertThat(devices).containsExactly("gpu0", "gpu1", "gpu0", "gpu1");
    }

    @Test
    void callOneNeedsAMeshOfOne() throws Exception {
        assertThat(puppets.member(3).callOne(Puppet.Identify::new).rank()).isEqualTo(3);
        assertThat(await(puppets.select("hosts", 1).select("gpus", 0).callOneAsync(Puppet.Identify::new))
                        .rank())
                .isEqualTo(2);
        expect(Kind.MISUSE, () -> puppets.callOne(Puppet.Identify::new));
    }

    @Test
    void broadcastsArriveInOrderAndPastArterysQueue() throws Exception {
        ActorMesh<Command> one = puppets.member(1);
        List<CompletionStage<Void>> sent = new ArrayList<>();
        for (int number = 0; number < 3500; number++) {
            if (number >= 500) {
                await(sent.get(number - 500));
            }
            sent.add(one.broadcastAsync(new Puppet.Note(number)));
        }
        puppets.broadcast(new Puppet.Note(3500));

        ValueMesh<List<Integer>> notes = puppets.call(Puppet.Notes::new);
        assertThat(notes.get(1))
                .isEqualTo(IntStream.rangeClosed(0, 3500).boxed().toList());
        assertThat(notes.get(2)).containsExactly(3500);
    }

    @Test
    void aStreamGivesRepliesAsTheyCome() {
        Iterator<ActorMesh.Reply<Integer>> replies = puppets.select("hosts", 1).<Integer>stream(
                        replyTo -> new Puppet.Hold(Set.of(2), replyTo))
                .iterator();

        assertThat(replies.next()).isEqualTo(new ActorMesh.Reply<>(1, 3));
        puppets.broadcast(new Puppet.Release());
        assertThat(replies.next()).isEqualTo(new ActorMesh.Reply<>(0, 2));
        assertThat(replies).isExhausted();
    }

    @Test
    void chooseTakesTurnsAndPassesOverTheBusyAndTheDead() throws Exception {
        Supplier<List<Integer>> chosen =
                () -> Stream.generate(() -> puppets.choose(Puppet.Identify::new).rank())
                        .limit(8)
                        .toList();
        assertThat(chosen.get()).containsOnly(0, 1, 2, 3);

        var busy = puppets.member(1).<Integer>callOneAsync(replyTo -> new Puppet.Hold(Set.of(1), replyTo));
        Puppet.play(puppets.member(2), Trick.REPLY_AND_STOP, 2);
        expect(Kind.CLOSED, () -> Puppet.identify(puppets.member(2)));

        assertThat(chosen.get()).containsOnly(0, 3);
        assertThat(await(puppets.chooseAsync(Puppet.Identify::new)).rank()).isIn(0, 3);
        puppets.member(1).broadcast(new Puppet.Release());
        assertThat(await(busy)).isEqualTo(1);
    }

    @Test
    void aChoiceKeepsItsPlaceAmongTheCallersMessages() throws Exception {
        ActorMesh<Command> one = puppets.member(0);
        List<CompletionStage<List<Integer>>> seen = new ArrayList<>();
        for (int number = 0; number < 100; number++) {
            seen.add(one.chooseAsync(Puppet.Notes::new));
            var _ = one.broadcastAsync(new Puppet.Note(number));
        }
        for (int number = 0; number < 100; number++) {
            assertThat(await(seen.get(number))).hasSize(number);
        }
    }

    @Test
    void plainDataComesBackAsItWent() {
        Model model = new Model(
                List.of(new Dense(8), Activation.RELU),
                Map.of(1, 2L),
                Optional.of(Duration.ofMillis(5)),
                ValueMesh.of(MeshShape.of("x", 1), List.of(new Dense(1))));
        List<Object> values = List.of(
                1,
                1L,
                0.1f,
                0.1,
                "text",
                Done.done(),
                Activation.RELU,
                model,
                new Box<>(List.of(model)),
                Set.of(2L),
                Map.of("a", new Dense(2)),
                new float[] {1, 2},
                new Dense[] {new Dense(3)},
                SHAPE,
                puppets,
                puppets.member(2),
                ValueMesh.of(MeshShape.POINT, List.of(model)));
        for (Object value : values) {
            assertThat(echo(value)).isEqualTo(value);
        }
    }

    @Test
    void handlesWorkInMessagesEverywhere() {
        ValueMesh<RemoteTensor> tensors = puppets.call(Puppet.Offer::new);
        assertThat(Puppet.sum(controller.node(), tensors)).isEqualTo(1 + 2 + 3 + 4);
        assertThat(puppets.member(0).<Long>callOne(replyTo -> new Puppet.Sum(tensors.select("hosts", 1), replyTo)))
                .isEqualTo(3 + 4);

        try (Tensor mine = controller.node().allocate(DType.I64, 1)) {
            mine.setLong(42, 0);
            var handle = ValueMesh.of(
                    MeshShape.POINT, List.of(controller.node().export(mine).handle()));
            assertThat(puppets.member(0).<Long>callOne(replyTo -> new Puppet.Sum(handle, replyTo)))
                    .isEqualTo(42);
        }
    }

    @Test
    void aMemberCallsAMeshThatItWasSentButCannotStopIt() {
        ActorMesh<Command> others = Puppet.spawn(processes);

        ValueMesh<Object> replies = puppets.call(replyTo -> new Puppet.Relay(others.select("gpus", 0), false, replyTo));

        assertThat(replies).containsOnly(List.of(0, 2));
        assertThat(puppets.member(0).<Kind>callOne(replyTo -> new Puppet.Depose(others, replyTo)))
                .isEqualTo(Kind.MISUSE);
    }

    @Test
    @SuppressWarnings("unchecked")
    void plainActorReferencesWorkBothWays() {
        var member = (ActorRef<Command>)
                Puppet.play(puppets, Trick.REPLY_WITH_SELF, 3).get(3);
        TestProbe<Object> probe = TestProbe.create(controller.system());

        member.tell(new Puppet.Echo(0.5, probe.getRef()));

        assertThat(probe.receiveMessage(Rig.PATIENCE)).isEqualTo(0.5);
    }

    @Test
    @SuppressWarnings("unchecked")
    void anotherProcessMayGiveTheReplyAndWatchItsReference() throws Exception {
        TestProbe<Object> probe = TestProbe.create(controller.system());
        var call = puppets.member(1).<String>callOneAsync(replyTo -> new Puppet.Echo(replyTo, probe.getRef()));
        var replyTo = (ActorRef<String>) probe.receiveMessage(Rig.PATIENCE);

        replyTo.tell("first");
        replyTo.tell("second");

        assertThat(await(call)).isEqualTo("first");
        probe.expectTerminated(replyTo, Rig.PATIENCE);
    }

    @Test
    @SuppressWarnings("unchecked")
    void overlappingCallsEndByTheirOwnDeadlinesAndTheMemberForgetsThem() {
        TestProbe<Object> probe = TestProbe.create(controller.system());
        var calls = Stream.of(300, 100, 200)
                .map(millis -> puppets.member(1)
                        .withTimeout(Duration.ofMillis(millis))
                        .<String>callOneAsync(replyTo -> new Puppet.Echo(replyTo, probe.getRef())))
                .toList();

        calls.forEach(call -> expect(Kind.TIMEOUT, () -> await(call)));
        for (Object replyTo : probe.receiveSeveralMessages(calls.size(), Rig.PATIENCE)) {
            probe.expectTerminated((ActorRef<String>) replyTo, Rig.PATIENCE);
        }
    }

    @Test
    void whatCannotTravelFailsTheCallAndHarmsNobody() {
        assertThat((byte[]) echo(new byte[255_000])).hasSize(255_000);
        assertThat(expect(Kind.OUT_OF_RESOURCES, () -> echo(new byte[256 * 1024])))
                .hasMessageContaining("send the handle");
        assertThat(expect(Kind.OUT_OF_RESOURCES, () -> Puppet.play(puppets, Trick.REPLY_TOO_MUCH, 2)))
                .hasMessageStartingWith("rank 2 of puppets: a byte[] of");
        assertThat(expect(Kind.MISUSE, () -> echo(new Random())))
                .hasMessageContaining("java.util.Random is not a record");
        expect(Kind.MISUSE, () -> echo(Map.of(1, 2)));
        // Only Artery itself finds this one too large, and drops it.
        expect(Kind.OUT_OF_RESOURCES, () -> processes.member(0).spawn("n".repeat(300_000), Rankless.class));
        assertThat(expect(Kind.MISUSE, () -> Puppet.play(puppets, Trick.REPLY_A_THREAD, 1)))
                .hasMessageContaining("rank 1");
        assertThat(Puppet.ranks(puppets)).hasSize(4);
    }

    @Test
    void tooManyUnansweredCallsAreRefusedAndStoppingFailsTheRest() {
        ActorMesh<Command> one = puppets.member(0);
        var waiting = Stream.generate(() -> one.<Integer>callOneAsync(replyTo -> new Puppet.Hold(Set.of(0), replyTo)))
                .limit(1024)
                .toList();

        assertThat(expect(Kind.OUT_OF_RESOURCES, () -> Puppet.identify(one))).hasMessageContaining("1024 unanswered");

        one.stop();
        waiting.forEach(call -> expect(Kind.CLOSED, () -> await(call)));
        expect(Kind.CLOSED, () -> one.broadcast(new Puppet.Release()));
        expect(Kind.CLOSED, () -> puppets.respawn(0));
        assertThat(Puppet.ranks(puppets.select("hosts", 1))).containsExactly(2, 3);
    }

    @Test
    void aCallEndsByItsDeadlineAndItsLateReplyIsHarmless() {
        ActorMesh<Command> hasty = puppets.member(2).withTimeout(Duration.ofMillis(100));
        assertThat(expect(Kind.TIMEOUT, () -> hasty.<Integer>call(replyTo -> new Puppet.Hold(Set.of(2), replyTo))))
                .hasMessage("rank 2 of puppets: no answer within 100 ms");
        puppets.broadcast(new Puppet.Release());
        assertThat(Puppet.ranks(puppets)).containsExactly(0, 1, 2, 3);
        expect(Kind.MISUSE, () -> puppets.withTimeout(Duration.ZERO));
    }

    @Test
    void anExceptionFailsTheCallAndReachesTheOwnerAndTheRankSpawnsAgain() throws Exception {
        Rig.Heard elsewhere = new Rig.Heard();
        puppets.select("hosts", 0).onFailure(elsewhere);
        puppets.broadcast(new Puppet.Note(1));

        ViceroyException error = expect(Kind.PEER_LOST, () -> Puppet.play(puppets.select("hosts", 1), Trick.THROW, 3));

        assertThat(error)
                .hasMessage("rank 3 of puppets: the actor threw java.lang.ArithmeticException: the loss is NaN")
                .hasStackTraceContaining("Puppet.perform")
                .hasCauseInstanceOf(MemberFailure.class);
        MemberFailure failure = heard.next();
        assertThat(failure.rank()).isEqualTo(3);
        assertThat(failure.reason()).contains("the loss is NaN");
        assertThat(failure.processDied()).isFalse();
        assertThat(expect(Kind.PEER_LOST, () -> Puppet.identify(puppets))).hasMessage(error.getMessage());
        Rig.Heard late = new Rig.Heard();
        puppets.onFailure(late);
        assertThat(late.next().rank()).isEqualTo(3);

        expect(Kind.MISUSE, () -> puppets.respawn(2));
        puppets.respawn(3);
        assertThat(puppets.call(Puppet.Notes::new).map(List::size)).containsExactly(1, 1, 1, 0);
        elsewhere.assertNoMore();
    }

    @Test
    void anErrorThatPekkoHoldsFatalCostsOnlyItsActor() throws Exception {
        ProcessHandle process = Puppet.process(puppets, 1);
        expect(Kind.PEER_LOST, () -> Puppet.play(puppets, Trick.OVERFLOW_THE_STACK, 1));
        assertThat(heard.next().reason()).isEqualTo("the actor threw java.lang.StackOverflowError");
        puppets.respawn(1);
        expect(Kind.PEER_LOST, () -> Puppet.play(puppets, Trick.EXHAUST_THE_HEAP, 1));
        assertThat(heard.next().reason()).startsWith("the actor threw java.lang.OutOfMemoryError");
        puppets.respawn(1);
        assertThat(Puppet.process(puppets, 1)).isEqualTo(process);
    }

    @Test
    void aRespawnedActorPublishesItsNamesAgain() {
        ActorMesh<ActorRef<RemoteTensor>> publisher =
                processes.spawn("publishers", Publisher.class).member(0);
        RemoteTensor first = publisher.<RemoteTensor>callOne(replyTo -> replyTo);
        expect(Kind.PEER_LOST, () -> publisher.<RemoteTensor>callOne(replyTo -> replyTo));

        publisher.respawn(0);

        RemoteTensor second = publisher.<RemoteTensor>callOne(replyTo -> replyTo);
        assertThat(controller.node().peer(second.owner()).lookup("state")).isEqualTo(second);
        expect(Kind.STALE_HANDLE, () -> controller.node().read(first));
    }

    @Test
    void aRestartGivesNewActorsWhichTheOldMeshCannotReach() {
        ActorMesh<Command> old = Puppet.spawn(processes);
        old.broadcast(new Puppet.Note(7));
        expect(Kind.PEER_LOST, () -> Puppet.play(old, Trick.THROW, 1));
        expect(Kind.MISUSE, () -> old.member(1).restart());

        ActorMesh<Command> restarted = old.restart();

        assertThat(restarted.shape()).isEqualTo(old.shape());
        assertThat(Puppet.ranks(restarted))
                .isEqualTo(IntStream.range(0, old.size()).boxed().toList());
        expect(Kind.CLOSED, () -> old.member(0).broadcast(new Puppet.Note(8)));
        expect(Kind.CLOSED, old::restart);
        assertThat(restarted.<List<Integer>>call(Puppet.Notes::new).values()).allMatch(List::isEmpty);
        restarted.stop();
    }

    @Test
    void aFailedSetUpFailsTheSpawn() {
        assertThat(expect(Kind.PEER_LOST, () -> processes.spawn("broken", Puppet.class, new Puppet.Arguments("", 2))))
                .hasMessage("rank 2 of broken: the actor threw java.lang.IllegalStateException: no checkpoint");
        assertThat(expect(Kind.MISUSE, () -> processes.spawn("needy", Needy.class)))
                .hasMessageContaining("without parameters");
        assertThat(expect(Kind.PEER_LOST, () -> processes.spawn("unbuildable", Unbuildable.class)))
                .hasMessageContaining("NumberFormatException");
    }

    @Test
    @Order(Integer.MAX_VALUE)
    void aDeathFailsTheCallsOfOtherMembersWhoseReferencesThenReachTheReplacement() throws Exception {
        ActorMesh<Command> victim = Puppet.spawn(processes).member(3);
        ProcessHandle process = Puppet.process(puppets, 3);
        var relayed = puppets.member(0).callOneAsync(replyTo -> new Puppet.Relay(victim, true, replyTo));

        process.destroyForcibly();

        assertThat(await(relayed)).isEqualTo("rank 3 of puppets: its process exited with status 137");
        assertThat(heard.next().rank()).isEqualTo(3);
        victim.respawn(3);
        assertThat(puppets.member(0).<Object>callOne(replyTo -> new Puppet.Relay(victim, false, replyTo)))
                .isEqualTo(List.of(3));
        assertThat(expect(Kind.PEER_LOST, () -> Puppet.identify(puppets)))
                .hasMessageContaining("not been spawned again")
                .hasCauseInstanceOf(MemberFailure.class);
        puppets.respawn(3);
        assertThat(Puppet.process(puppets, 3))
                .isEqualTo(Puppet.process(victim, 0))
                .isNotEqualTo(process);

        List<ProcessHandle> all = IntStream.range(0, 4)
                .mapToObj(rank -> Puppet.process(puppets, rank))
                .toList();
        processes.stop();
        assertThat(all).noneMatch(ProcessHandle::isAlive);
        expect(Kind.CLOSED, () -> Puppet.identify(puppets));
        expect(Kind.CLOSED, () -> Puppet.spawn(processes));
    }

    private Object echo(Object value) {
        return puppets.member(0).callOne(replyTo -> new Puppet.Echo(value, replyTo));
    }
}
