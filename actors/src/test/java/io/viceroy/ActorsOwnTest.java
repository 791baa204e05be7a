package io.viceroy;

import static io.viceroy.Expect.eventually;
import static io.viceroy.Expect.failure;
import static org.assertj.core.api.Assertions.assertThat;

import com.typesafe.config.ConfigFactory;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.LocalVersion;
import io.viceroy.shard.RemoteRows;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.pekko.Done;
import org.apache.pekko.actor.testkit.typed.javadsl.ActorTestKit;
import org.apache.pekko.actor.testkit.typed.javadsl.TestProbe;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.SupervisorStrategy;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.pattern.StatusReply;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What belongs to an actor ends with it. */
class ActorsOwnTest {
    private static final Duration LONG = Duration.ofSeconds(30);

    private ActorTestKit kit;
    private ViceroyExtension viceroy;
    private Viceroy node;
    private Peer self;

    @BeforeEach
    void start() {
        kit = ActorTestKit.create(ConfigFactory.parseString("viceroy.listen = \"127.0.0.1:0\""));
        viceroy = ViceroyExtension.get(kit.system());
        node = viceroy.node();
        self = node.peer(node.address().orElseThrow());
    }

    @AfterEach
    void stop() {
        kit.shutdownTestKit();
    }

    /** Returns an actor that fails, and is restarted, at any message. */
    private ActorRef<String> spawn(Consumer<ActorContext<String>> setUp) {
        Behavior<String> failing = Behaviors.setup(context -> {
            setUp.accept(context);
            return Behaviors.receiveMessage(message -> {
                throw new IllegalStateException(message);
            });
        });
        return kit.spawn(Behaviors.supervise(failing)
                .onFailure(SupervisorStrategy.restart().withLoggingEnabled(false)));
    }

    @Test
    void aRestartedActorPublishesItsNamesAgain() {
        TestProbe<RemoteTensor> published = kit.createTestProbe();
        ActorRef<String> actor = spawn(context -> {
            Viceroy own = viceroy.nodeFor(context);
            own.versions("weights").tensor("w", DType.I64).open();
            ShardedVersions.open(own, "shards", Sharding.of(Map.of("w", Shard.whole(DType.I64, 4))));
            published.getRef().tell(own.publish("table", own.allocate(8)).handle());
        });
        Export nodes = node.publish("kept", node.allocate(8));

        for (int restart = 0; restart < 20; restart++) {
            RemoteTensor handle = published.receiveMessage(LONG);
            assertThat(self.lookup("table")).isEqualTo(handle);
            node.read(handle).close();
            actor.tell("fail");
        }
        RemoteTensor last = published.receiveMessage(LONG);
        kit.stop(actor, LONG);

        assertThat(self.list()).containsExactly(nodes.handle());
        failure(Kind.STALE_HANDLE, "dropped", () -> node.read(last));
        failure(Kind.NOT_FOUND, "no versions", () -> self.versions("weights"));
        eventually("the actor's exports to end", () -> node.stats().get("exports") == 1);
    }

    @Test
    void itsFollowersRelaysAndRemoteRowsEndWithIt() {
        Sharding model = Sharding.of(Map.of("w", Shard.whole(DType.I64, 4)));
        ShardedVersions.open(node, "model", model).begin(1).commit();
        String address = node.address().orElseThrow();
        long exports = node.stats().get("exports");
        TestProbe<Viceroy> nodes = kit.createTestProbe();
        ActorRef<String> actor = spawn(context -> nodes.getRef().tell(viceroy.nodeFor(context)));
        Viceroy own = nodes.receiveMessage(LONG);
        VersionSync.plan("model", address, LocalShards.allocate(own, model).relay())
                .latest(LONG);
        Follower follower = Follower.of(own, "model", address).start();
        LocalVersion first = follower.latest(LONG);
        RemoteRows _ = RemoteRows.of(own, "model", address);

        kit.stop(actor, LONG);

        failure(Kind.CLOSED, "the follower is closed", () -> follower.after(first, LONG));
        eventually(
                "its relays to be withdrawn",
                () -> self.sets().getFirst().relays().isEmpty());
        eventually("its exports to end", () -> node.stats().get("exports") == exports);
        eventually(
                "its router to end",
                () -> Thread.getAllStackTraces().keySet().stream()
                        .noneMatch(thread -> thread.getName().equals("viceroy-row-router")));
    }

    @Test
    void soDoesOneThatAsksByMessageAndFailsBeforeTheReply() {
        TestProbe<StatusReply<Export>> exports = kit.createTestProbe();
        TestProbe<StatusReply<Versions>> sets = kit.createTestProbe();
        AtomicInteger lives = new AtomicInteger();
        int last = 30;
        spawn(context -> {
            boolean isLast = lives.incrementAndGet() == last;
            ActorRef<RdmaManager.Command> manager = viceroy.managerFor(context);
            ActorRef<Object> nobody = kit.system().ignoreRef();
            manager.tell(new RdmaManager.OpenVersions(
                    node.versions("weights").tensor("w", DType.I64, 1 << 16),
                    isLast ? sets.getRef() : nobody.narrow()));
            manager.tell(new RdmaManager.Publish(
                    "table", node.allocate(8), Access.READ, isLast ? exports.getRef() : nobody.narrow()));
            if (!isLast) {
                context.getSelf().tell("fail");
            }
        });

        assertThat(exports.receiveMessage(LONG).getValue().handle()).isEqualTo(self.lookup("table"));
        assertThat(sets.receiveMessage(LONG).getValue().name()).isEqualTo("weights");
        eventually("only the last life's exports to be left", () -> node.stats().get("exports") == 4);
    }

    @Test
    void itsSnapshotsAndRequestsEndWithIt() {
        Versions weights = node.versions("weights")
                .tensor("w", DType.I64)
                .slots(1)
                .patience(Duration.ofDays(1))
                .open();
        weights.begin(1).commit();
        Export inbox = node.export(node.allocate(0), Access.READ_WRITE);
        TestProbe<StatusReply<Done>> waits = kit.createTestProbe();
        TestProbe<StatusReply<Long>> numbers = kit.createTestProbe();
        ActorRef<String> actor = spawn(context -> {
            ActorRef<RdmaManager.Command> manager = viceroy.managerFor(context);
            manager.tell(new RdmaManager.AwaitNotifications(inbox, 7, 1, Duration.ofDays(1), waits.getRef()));
            manager.tell(new RdmaManager.Call<>(
                    own -> own.peer(self.address()).versions("weights").latest().number(), numbers.getRef()));
        });
        assertThat(numbers.receiveMessage(LONG).getValue()).isEqualTo(1);

        kit.stop(actor, LONG);

        assertThat(((ViceroyException) waits.receiveMessage(LONG).getError()).kind())
                .isEqualTo(Kind.CANCELLED);
        Deadline.in(LONG).run(() -> weights.begin(2).commit());
        assertThat(node.stats()).containsEntry("readers_overtaken", 0L);
    }

    @Test
    void itsDraftOfAnothersSetEndsWithIt() {
        Versions weights = node.versions("weights").tensor("w", DType.I64).open();
        TestProbe<StatusReply<Draft>> drafts = kit.createTestProbe();
        ActorRef<String> actor = spawn(
                context -> viceroy.managerFor(context).tell(new RdmaManager.BeginDraft(weights, 1, drafts.getRef())));
        Draft first = drafts.receiveMessage(LONG).getValue();

        actor.tell("fail");

        drafts.receiveMessage(LONG).getValue().commit();
        failure(Kind.CLOSED, "has ended", first::commit);
        assertThat(weights.numbers()).containsExactly(1L);
    }

    @Test
    void aStoppedActorsNodeTakesNothingNew() {
        CompletableFuture<Viceroy> own = new CompletableFuture<>();
        ActorRef<String> actor = spawn(context -> own.complete(viceroy.nodeFor(context)));
        Viceroy stale = own.join();
        kit.stop(actor, LONG);

        failure(Kind.CLOSED, "has stopped", () -> stale.publish("late", node.allocate(8)));
        failure(
                Kind.CLOSED,
                "has stopped",
                () -> stale.versions("late").tensor("w", DType.I64).open());
        stale.close();
        assertThat(self.list()).isEmpty();
    }
}
