package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.await;
import static io.viceroy.mesh.Rig.expect;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Deadline;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.worker.Joining;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Gatherers;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Workers inside this JVM dial their controller, and come and go. */
class ElasticTest {
    private static final MeshShape ONE = MeshShape.of("gpus", 1);
    private static final MeshShape TWO = MeshShape.of("gpus", 2);

    @AutoClose
    private final Controller controller = Rig.controller().start();

    private final List<LocalWorker> workers = new ArrayList<>();
    private final Rig.Heard heard = new Rig.Heard();

    /** Its set-up fails once it is told so. */
    static final class Fussy implements ActorFactory<Void, ActorRef<String>> {
        static volatile boolean refuses;

        @Override
        public Behavior<ActorRef<String>> create(Member member, Void none) {
            if (refuses) {
                throw new IllegalStateException("no room");
            }
            return Behaviors.receiveMessage(replyTo -> {
                replyTo.tell(member.node().address().orElseThrow());
                return Behaviors.same();
            });
        }
    }

    /** Meets the test twice over each message. */
    static final class Slow implements ActorFactory<Void, String> {
        static final CyclicBarrier MEETING = new CyclicBarrier(2);

        static void meet() throws Exception {
            MEETING.await(Rig.PATIENCE.toSeconds(), TimeUnit.SECONDS);
        }

        @Override
        public Behavior<String> create(Member member, Void none) {
            return Behaviors.receiveMessage(_ -> {
                meet();
                meet();
                return Behaviors.same();
            });
        }
    }

    /** Chooses among others for as long as the test says so, and replies with the failures. */
    static final class Chooser implements ActorFactory<Void, Chooser.Begin> {
        static final AtomicInteger CHOICES = new AtomicInteger();
        static volatile boolean goesOn;

        record Begin(ActorMesh<Puppet.Command> others, ActorRef<List<String>> replyTo) {}

        static List<String> keepChoosing(ActorMesh<Puppet.Command> others) {
            return IntStream.range(0, 8)
                    .boxed()
                    .gather(Gatherers.mapConcurrent(8, _ -> {
                        try {
                            while (goesOn) {
                                others.choose(Puppet.Identify::new);
                                CHOICES.incrementAndGet();
                            }
                            return Optional.<String>empty();
                        } catch (ViceroyException e) {
                            return Optional.of(e.getMessage());
                        }
                    }))
                    .flatMap(Optional::stream)
                    .toList();
        }

        @Override
        public Behavior<Begin> create(Member member, Void none) {
            return Behaviors.receiveMessage(begin -> {
                begin.replyTo.tell(keepChoosing(begin.others));
                return Behaviors.same();
            });
        }
    }

    @AfterEach
    void closeWorkers() {
        Fussy.refuses = false;
        Chooser.goesOn = false;
        controller.close();
        workers.forEach(LocalWorker::close);
        heard.assertNoMore();
    }

    private LocalWorker join(int rank) {
        return join(controller.address(), rank, Map.of());
    }

    private LocalWorker join(String address, int rank, Map<String, Object> settings) {
        workers.add(new LocalWorker(settings, new Joining(Address.parse(address), rank)));
        return workers.getLast();
    }

    @Test
    void workersTakeTheirRanksAndAMeshGrowsHealsAndShrinks() throws Exception {
        LocalWorker second = join(controller.address().replace("127.0.0.1", "localhost"), 1, Map.of());
        LocalWorker first = join(0);
        LocalWorker unneeded = join(7);
        ProcessMesh small = controller.accept(ONE);
        ActorMesh<Puppet.Command> few = Puppet.spawn(small);
        few.onFailure(heard);
        few.broadcast(new Puppet.Note(7));

        ProcessMesh large = small.resize(TWO);
        ActorMesh<Puppet.Command> many = few.resize(large);
        assertThat(Puppet.identify(many).map(Puppet.Identity::shape)).containsExactly(ONE, TWO);
        assertThat(many.call(Puppet.Notes::new)).containsExactly(List.of(7), List.of());
        assertThat(large.nodeAddresses())
                .isEqualTo(many.call(Puppet.Offer::new)
                        .map(handle -> handle.owner().toString()));
        expect(Kind.MISUSE, () -> small.resize(TWO));
        expect(Kind.MISUSE, () -> many.resize(large.member(1)));

        second.close();
        assertThat(heard.next().rank()).isEqualTo(1);
        expect(Kind.PEER_LOST, large::nodeAddresses);
        LocalWorker replacement = join(1);
        few.respawn(1);
        assertThat(Puppet.ranks(many)).containsExactly(0, 1);

        assertThat(Puppet.ranks(many.resize(large.resize(ONE)))).containsExactly(0);
        await(replacement.done);
        expect(Kind.CLOSED, () -> Puppet.identify(many));
        expect(Kind.MISUSE, () -> many.respawn(1));

        assertThat(unneeded.done).isNotDone();
        controller.close();
        await(first.done);
        await(unneeded.done);
    }

    @Test
    void aHealthyRankIsReplacedAndNoCallFails() throws Exception {
        join(0);
        LocalWorker old = join(1);
        ProcessMesh processes = controller.accept(TWO);
        ActorMesh<Puppet.Command> puppets = Puppet.spawn(processes);
        ActorMesh<Puppet.Command> callers = Puppet.spawn(processes).member(0);
        ActorMesh<ActorRef<String>> nodes =
                processes.spawn("nodes", Fussy.class).member(1);
        processes.onFailure(heard);
        puppets.onFailure(heard);
        String oldNode = nodes.<String>callOne(replyTo -> replyTo);
        @SuppressWarnings("unchecked")
        var oldActor = (ActorRef<Puppet.Command>)
                Puppet.play(puppets, Puppet.Trick.REPLY_WITH_SELF, 1).get(1);
        var held = Puppet.spawn(processes)
                .member(0)
                .callOneAsync(replyTo -> new Puppet.Relay(puppets.member(1), true, replyTo));
        LocalWorker fresh = join(1);

        Fussy.refuses = true;
        assertThat(expect(Kind.PEER_LOST, () -> processes.replace(1))).hasMessageContaining("no room");
        assertThat(nodes.<String>callOne(replyTo -> replyTo)).isEqualTo(oldNode);
        Fussy.refuses = false;

        var replaced = CompletableFuture.runAsync(() -> processes.replace(1), Thread::startVirtualThread);
        Runnable callFromEverywhere =
                () -> assertThat(callers.<Object>callOne(replyTo -> new Puppet.Relay(puppets, false, replyTo)))
                        .isEqualTo(Puppet.ranks(puppets));
        Rig.until(() -> {
            callFromEverywhere.run();
            return !nodes.<String>callOne(replyTo -> replyTo).equals(oldNode);
        });
        callFromEverywhere.run();
        assertThat(replaced)
                .as("a worker's call to the old process is still open")
                .isNotDone();
        oldActor.tell(new Puppet.Release());
        Rig.until(() -> {
            callFromEverywhere.run();
            return replaced.isDone();
        });

        await(replaced);
        await(old.done);
        assertThat(await(held)).isEqualTo(ValueMesh.of(MeshShape.POINT, List.of(1)));
        assertThat(processes.nodeAddresses().get(1)).isEqualTo(nodes.<String>callOne(replyTo -> replyTo));
        fresh.close();
        assertThat(List.of(heard.next(), heard.next())).allMatch(failure -> failure.rank() == 1);
    }

    @Test
    void anAttachedMeshGrowsAndIsReplacedByAddresses() {
        Stream.generate(() -> new LocalWorker(Map.of())).limit(3).forEach(workers::add);
        List<String> addresses = workers.stream().map(LocalWorker::address).toList();
        ProcessMesh small = controller.attach(ONE, addresses.subList(0, 1));
        ActorMesh<ActorRef<String>> few = small.spawn("nodes", Fussy.class);
        expect(Kind.MISUSE, () -> small.resize(TWO));
        expect(Kind.MISUSE, () -> small.resize(TWO, addresses));
        expect(Kind.MISUSE, () -> small.replace(0));

        ProcessMesh large = small.resize(TWO, addresses.subList(1, 2));
        Fussy.refuses = true;
        expect(Kind.PEER_LOST, () -> few.resize(large));
        Fussy.refuses = false;
        ActorMesh<ActorRef<String>> many = few.resize(large);
        ValueMesh<String> before = large.nodeAddresses();
        large.replace(0, addresses.get(2));

        assertThat(many.<String>call(replyTo -> replyTo))
                .isEqualTo(large.nodeAddresses())
                .isNotEqualTo(before);
    }

    @Test
    void aDrainWaitsForTheBroadcastThatAnActorIsHandling() throws Exception {
        LocalWorker worker = join(0);
        ActorMesh<String> slow = controller.accept(ONE).spawn("slow", Slow.class);
        slow.broadcast("save a checkpoint");
        Slow.meet();

        CompletableFuture<?> drained = worker.drain();
        expect(Kind.PEER_LOST, () -> slow.broadcast("too late"));
        assertThat(drained).isNotDone();

        Slow.meet();
        await(drained);
    }

    @Test
    void noChoiceOfTheControllerOrOfAWorkerFailsAsADrainedWorkerLeaves() throws Exception {
        join(0);
        LocalWorker leaving = join(1);
        ProcessMesh processes = controller.accept(TWO);
        ActorMesh<Puppet.Command> puppets = Puppet.spawn(processes);
        puppets.onFailure(heard);
        Chooser.goesOn = true;
        var ofWorker = processes
                .member(0)
                .spawn("chooser", Chooser.class)
                .<List<String>>callOneAsync(replyTo -> new Chooser.Begin(puppets, replyTo));
        var ofController =
                CompletableFuture.supplyAsync(() -> Chooser.keepChoosing(puppets), Thread::startVirtualThread);
        Rig.until(() -> Chooser.CHOICES.get() > 200);

        await(leaving.drain());
        leaving.close();

        assertThat(heard.next().rank()).isEqualTo(1);
        Chooser.goesOn = false;
        assertThat(await(ofController)).isEmpty();
        assertThat(await(ofWorker)).isEmpty();
    }

    @Test
    void aWorkerThatStandsByIsReadyOnlyWhileItsControllerAnswers() throws Exception {
        LocalWorker worker;
        // Unlike a real controller, this one ends without releasing anybody.
        MeshSystem mock = MeshSystem.start(MeshConfig.of(Map.of(), getClass().getClassLoader()), true);
        try {
            mock.open(Behaviors.ignore());
            worker = join(mock.address().toString(), 0, Map.of());
            Rig.until(() -> worker.isReady);
        } finally {
            mock.close();
        }

        Rig.until(() -> !worker.isReady);
        assertThat(worker.done).isNotDone();
    }

    @Test
    void aWorkerSaysOnceThatItStandsByJoinsOrIsReleased() throws Exception {
        String joined = "Joined the controller at " + controller.address() + " as rank 0";
        String unneeded = "Standing by, as the controller does not need rank 0 yet";
        String taken = "Standing by, as another worker has rank 0";
        LocalWorker early = join(0);
        Rig.until(() -> !early.standings.isEmpty());
        ProcessMesh processes = controller.accept(ONE);
        LocalWorker twin = join(0);
        Rig.until(() -> !twin.standings.isEmpty());

        processes.replace(0);
        await(early.done);

        assertThat(early.standings).containsExactly(unneeded, joined, "Released by the controller");
        assertThat(twin.standings).containsExactly(taken, joined);
        assertThat(twin.isReady).isTrue();
    }

    @Test
    void aLostProcessIsLoggedOnceHoweverManyActorsItHad() throws Exception {
        LocalWorker worker = join(0);
        ProcessMesh processes = controller.accept(ONE);
        processes.onFailure(heard);
        Puppet.spawn(processes).onFailure(heard);
        Puppet.spawn(processes).onFailure(heard);
        PrintStream console = System.err;
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        System.setErr(new PrintStream(log, true, UTF_8));
        try {
            worker.close();
            assertThat(List.of(heard.next(), heard.next(), heard.next())).allMatch(MemberFailure::processDied);
        } finally {
            System.setErr(console);
        }
        assertThat(log.toString(UTF_8)).containsOnlyOnce("Lost rank 0").contains("Lost rank 0 of processes");
    }

    @Test
    void aWrongTokenIsNamedOnceByTheWorkerAndAgainByTheControllersTimeout() {
        Runnable accept = () -> Deadline.in(Duration.ofMillis(100)).run(() -> controller.accept(ONE));
        String nobody = "no worker has joined " + controller.address() + " as rank 0";
        assertThat(expect(Kind.TIMEOUT, accept::run)).hasMessageEndingWith(nobody);
        PrintStream console = System.err;
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        System.setErr(new PrintStream(log, true, UTF_8));
        try {
            LocalWorker stranger = join(controller.address(), 0, Map.of("tokens", List.of("the token of another job")));
            assertThat(expect(Kind.REFUSED, () -> await(stranger.done)))
                    .hasMessageStartingWith(
                            "this process and the controller at " + controller.address() + " have no token in common");
        } finally {
            System.setErr(console);
        }

        assertThat(log.toString(UTF_8)).containsOnlyOnce("Refused the mesh's peer at " + controller.address());
        assertThat(expect(Kind.TIMEOUT, accept::run))
                .hasMessageContainingAll(
                        nobody + ". The controller has refused",
                        "process " + ProcessHandle.current().pid(),
                        "token");
    }

    @Test
    void aWorkerThatDialsTheWrongPortSaysSo() {
        LocalWorker misled = join(controller.node().address().orElseThrow(), 0, Map.of());
        LocalWorker atAWorker = join(join(1).address(), 0, Map.of());

        assertThat(expect(Kind.MISUSE, () -> await(misled.done))).hasMessageContaining("Controller.address()");
        assertThat(expect(Kind.MISUSE, () -> await(atAWorker.done))).hasMessageContaining("is a worker");
    }

    @Test
    void aWorkerGivesUpOnAControllerThatNeverAnswers() throws IOException {
        try (Socket notListening = new Socket()) {
            notListening.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            LocalWorker worker =
                    join("127.0.0.1:" + notListening.getLocalPort(), 0, Map.of("mesh.start-timeout", "1s"));
            assertThat(expect(Kind.TIMEOUT, () -> await(worker.done))).hasMessageContaining("no controller answers");
        }
    }
}
