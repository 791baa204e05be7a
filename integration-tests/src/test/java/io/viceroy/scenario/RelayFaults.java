package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.PATIENCE;
import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static io.viceroy.scenario.Model.FOREVER;
import static io.viceroy.scenario.Model.NAME;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.rig.Hold;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.rig.Proxy;
import io.viceroy.rig.Proxy.Flow;
import io.viceroy.rig.Setup;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.LocalVersion;
import io.viceroy.shard.VersionSync;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.stream.LongStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * Readers that sync through a directory, while relays, ranks and the directory fail. A proxy can stop only tcp halfway, so a
 * trainer behind one offers nothing else, and its readers use the suite's transport only among themselves.
 */
abstract class RelayFaults extends Stage {
    static final Model MODEL = new Model(2048);
    static final long HALF = MODEL.bytes() / 2;

    /** Manifests, stamps and fill marks. */
    private static final long FEW_BYTES = 60 << 10;

    static final Setup ONE_STREAM = Setup.of("tcp.streams", 1);
    static final Setup ONLY_TCP = Setup.of("transport", "tcp");

    String directory;
    private Viceroy observer;

    RelayFaults(Medium medium) {
        super(medium);
    }

    /** A destination in this process, and its sync. */
    record Reader(Viceroy node, LocalShards shards, VersionSync sync) {
        void assertSyncs(long number) {
            assertThat(sync.after(number - 1, PATIENCE)).isEqualTo(number);
            Model.assertHolds(shards, number);
        }

        CompletableFuture<Void> syncInBackground(long number) {
            return inBackground(() -> {
                sync.at(number, FOREVER);
                Model.assertHolds(shards, number);
            });
        }

        long bytesRead() {
            return node.stats().get("bytes_read");
        }
    }

    /** A relay that has half of version 2 and gets no more, and its child, which has taken all that the relay offers. */
    private final class Halfway {
        final Proxied trainer = heldTrainer();
        final NodeProcess relay = MODEL.relayOn(process(Setup.LISTENING.and(amongReaders())), directory);
        final Hold hold;
        final CompletableFuture<Long> relaying;
        final Reader child;
        final CompletableFuture<Void> following;

        Halfway() {
            await(Model.sync(relay, 1));
            hold = closing(trainer.proxy().holdAfter(HALF, Flow.DATA_TO_CLIENT));
            // Its connections are newer than the hold, so the trainer would serve it.
            child = reader(node(amongReaders()));
            child.assertSyncs(1);
            Model.commit(2, trainer.owner());
            relaying = Model.sync(relay, 2);
            hold.awaitBytes(1);
            long before = child.bytesRead();
            following = child.syncInBackground(2);
            eventually(() -> assertThat(child.bytesRead() - before).isGreaterThan(FEW_BYTES));
            awaitOnlyPolls();
        }

        /** The child has then read the stamp after its last stretch, and so keeps every byte. */
        private void awaitOnlyPolls() {
            long pollBytes = 2 * Long.BYTES;
            long gained;
            do {
                long before = child.bytesRead();
                eventually(() -> assertThat(child.bytesRead() - before).isGreaterThanOrEqualTo(8 * pollBytes));
                gained = child.bytesRead() - before;
            } while (gained > FEW_BYTES);
            assertThat(following).as("the child's sync").isNotDone();
        }

        void assertChildReadsEachByteOnce() {
            await(following);
            assertThat(child.bytesRead())
                    .as("the bytes of two versions")
                    .isBetween(2 * MODEL.bytes(), 2 * MODEL.bytes() + FEW_BYTES);
        }
    }

    @BeforeEach
    void startDirectory() {
        directory = node(Setup.LISTENING).address().orElseThrow();
        observer = client();
    }

    @Test
    void aRelayServesWhileItIsStillReceiving() {
        Halfway halfway = new Halfway();
        assertThat(halfway.relaying).isNotDone();

        halfway.hold.close();

        await(halfway.relaying);
        halfway.assertChildReadsEachByteOnce();
    }

    @Test
    void theChildOfAKilledRelayGoesOnFromWhereItWas() {
        Halfway halfway = new Halfway();

        halfway.relay.jvm().kill();

        halfway.assertChildReadsEachByteOnce();
    }

    @Test
    void theChildOfAFrozenRelayGoesOnFromWhereItWas() {
        Halfway halfway = new Halfway();

        halfway.relay.jvm().freeze();

        halfway.assertChildReadsEachByteOnce();
        halfway.hold.close();
        halfway.relay.jvm().thaw();
        await(halfway.relaying);
    }

    /** The directory still names the relay, so only its stamp tells the child. */
    @Test
    void theChildOfARelayThatOverwritesItsShardsGoesOnFromWhereItWas() {
        Halfway halfway = new Halfway();

        halfway.relay.run(host -> {
            LocalShards shards = host.kept("shards", LocalShards.class);
            shards.retract();
            shards.sharding().names().forEach(name -> Payload.mark(shards.tensor(name)));
        });

        halfway.assertChildReadsEachByteOnce();
    }

    @Test
    void readsThatReachARelayAfterItHasMovedOnDoNotCount() {
        NodeProcess trainer = rank(0, 1, ANY_TRANSPORT);
        Proxied relay = ownerBehind(closing(new Proxy()), ANY_TRANSPORT);
        MODEL.relayOn(relay.owner(), directory);
        Reader child = reader(node(ONE_STREAM.and(ONLY_TCP)));
        Model.commit(1, trainer);
        await(Model.sync(relay.owner(), 1));
        child.assertSyncs(1);
        Model.commit(2, trainer);
        await(Model.sync(relay.owner(), 2));

        CompletableFuture<Void> following;
        try (Hold requests = relay.proxy().holdAfter(1000, Flow.DATA_TO_OWNER)) {
            following = child.syncInBackground(2);
            requests.awaitBytes(1);
            Model.commit(3, trainer);
            await(Model.sync(relay.owner(), 3));
        }

        await(following);
    }

    @Test
    void readersOnOneHostTakeOneCopyFromTheTrainer() {
        NodeProcess trainer = heldTrainer().owner();
        NodeProcess first = MODEL.relayOn(process(Setup.LISTENING.and(amongReaders())), directory);
        NodeProcess second = MODEL.relayOn(process(Setup.LISTENING.and(amongReaders())), directory);

        await(Model.sync(first, 1));
        await(Model.sync(second, 1));
        reader(node(amongReaders())).assertSyncs(1);

        assertThat(served(trainer)).isBetween(MODEL.bytes(), MODEL.bytes() + FEW_BYTES);
        long overTcp = medium.transport().equals("tcp") ? 2 * MODEL.bytes() : 0;
        assertThat(served(first) + served(second)).isBetween(overTcp, overTcp + overTcp / 100);
    }

    @Test
    void aFrozenReplicaFailsNothing() {
        NodeProcess frozen = rank(0, 1, Setup.DEFAULTS);
        NodeProcess live = rank(0, 1, Setup.DEFAULTS);
        Reader earlier = reader(client());
        Model.commit(1, frozen, live);
        earlier.assertSyncs(1);
        Model.commit(2, frozen, live);

        frozen.jvm().freeze();

        Viceroy newcomer = client();
        CompletableFuture<Void> later = inBackground(() -> reader(newcomer).assertSyncs(2));
        earlier.assertSyncs(2);
        await(later);
        Model.commit(3, live);
        earlier.assertSyncs(3);
    }

    @Test
    void aFrozenDirectoryFailsNothing() {
        NodeProcess keeper = owner();
        directory = keeper.address();
        NodeProcess[] ranks = {rank(0, 2, Setup.DEFAULTS), rank(1, 2, Setup.DEFAULTS)};
        Follower follower =
                closing(Follower.of(node(Setup.LISTENING), NAME, directory).start());
        Reader reader = reader(client());
        Model.commit(1, ranks);
        LocalVersion first = follower.latest(PATIENCE);
        reader.assertSyncs(1);

        keeper.jvm().freeze();

        Model.commit(2, ranks);
        reader.assertSyncs(2);
        LocalVersion second = follower.after(first, PATIENCE);
        Model.assertIs(second, 2);
        keeper.jvm().thaw();
        Model.commit(3, ranks);
        reader.assertSyncs(3);
        Model.assertIs(follower.after(second, PATIENCE), 3);
    }

    @Test
    void aFrozenIdleFollowerHoldsUpNeitherTheTrainerNorAReader() {
        NodeProcess trainer = rank(0, 1, Setup.DEFAULTS);
        Model.commit(1, trainer);
        NodeProcess follower = owner();
        String address = directory;
        String trainerAddress = trainer.address();
        follower.run(host -> {
            host.keep(
                    "first",
                    host.keep(NAME, Follower.of(host.node(), NAME, address).start())
                            .latest(PATIENCE));
            // The answer shows that the release of the version has left this process.
            host.node().peer(trainerAddress).stats();
        });

        follower.jvm().freeze();

        Reader reader = reader(client());
        reader.assertSyncs(1);
        LongStream.rangeClosed(2, 5).forEach(number -> Model.commit(number, trainer));
        reader.assertSyncs(5);
        follower.jvm().thaw();
        follower.run(host -> {
            LocalVersion first = host.kept("first", LocalVersion.class);
            Model.assertIs(first, 1);
            Model.assertIs(host.kept(NAME, Follower.class).after(first, PATIENCE), 5);
        });
    }

    @Test
    void aRankThatIsKilledIsUsedOnceItIsBackAtAnotherAddress() {
        NodeProcess survivor = rank(0, 2, Setup.DEFAULTS);
        NodeProcess killed = rank(1, 2, Setup.DEFAULTS);
        Follower follower = closing(Follower.of(client(), NAME, directory).start());
        Reader reader = reader(client());
        Model.commit(1, survivor, killed);
        LocalVersion first = follower.latest(PATIENCE);
        reader.assertSyncs(1);

        killed.jvm().kill();
        CompletableFuture<Void> waiting = reader.syncInBackground(2);
        Model.commit(2, rank(1, 2, Setup.DEFAULTS), survivor);

        await(waiting);
        Model.assertIs(follower.after(first, PATIENCE), 2);
    }

    @Test
    void aFollowerLeavesATrainerThatFreezesInTheMiddleOfAFetch() {
        Proxied trainer = heldTrainer();
        Follower follower =
                closing(Follower.of(node(amongReaders()), NAME, directory).start());
        LocalVersion first = follower.latest(PATIENCE);
        stopVersion2Halfway(trainer, () -> {});

        trainer.owner().jvm().freeze();
        Model.commit(3, rank(0, 1, Setup.DEFAULTS));

        Model.assertIs(follower.after(first, PATIENCE), 3);
    }

    @Test
    void aFollowerIsClosedInTheMiddleOfAFetch() {
        Proxied trainer = heldTrainer();
        Viceroy node = node(Setup.LISTENING.and(amongReaders()));
        Follower follower = closing(Follower.of(node, NAME, directory).start());
        LocalVersion first = follower.latest(PATIENCE);
        stopVersion2Halfway(trainer, () -> {});

        await(inBackground(follower::close));

        assertFails(Kind.CLOSED, () -> follower.after(first, FOREVER));
        assertHoldsNothing(node);
        assertReaderIsForgotten(trainer);
    }

    @Test
    void aFollowersNodeIsClosedInTheMiddleOfAFetch() {
        Proxied trainer = heldTrainer();
        Viceroy node = node(Setup.LISTENING.and(amongReaders()));
        Follower follower = closing(Follower.of(node, NAME, directory).start());
        LocalVersion first = follower.latest(PATIENCE);
        stopVersion2Halfway(trainer, () -> {});

        await(inBackground(node::close));

        assertFails(Kind.CLOSED, () -> follower.after(first, PATIENCE));
        assertReaderIsForgotten(trainer);
    }

    @Test
    void shardsAreClosedInTheMiddleOfASync() {
        Reader reader = endHalfway(Kind.CLOSED, (halfway, _) -> halfway.shards.close());

        assertHoldsNothing(reader.node);
    }

    @Test
    void aNodeIsClosedInTheMiddleOfASync() {
        endHalfway(Kind.CLOSED, (halfway, _) -> halfway.node.close());
    }

    @Test
    void aSyncIsInterruptedInTheMiddle() {
        Reader reader = endHalfway(Kind.CANCELLED, (_, thread) -> thread.interrupt());

        reader.assertSyncs(4);
        reader.shards.close();
        assertHoldsNothing(reader.node);
    }

    /** Ends a relay's sync that would never end by itself. The trainer is then at version 4, and held no more. */
    private Reader endHalfway(Kind expected, BiConsumer<Reader, Thread> end) {
        Proxied trainer = heldTrainer();
        Reader reader = reader(node(Setup.LISTENING.and(amongReaders())));
        reader.shards.relay();
        reader.assertSyncs(1);
        CompletableFuture<ViceroyException> failure = new CompletableFuture<>();
        Thread thread = Thread.ofPlatform()
                .daemon()
                .unstarted(() ->
                        failure.completeAsync(() -> failureOf(() -> reader.sync.at(2, FOREVER)), Runnable::run));

        try (Hold _ = stopVersion2Halfway(trainer, thread::start)) {
            await(inBackground(() -> end.accept(reader, thread)));

            assertThat(await(failure).kind()).as(await(failure).getMessage()).isEqualTo(expected);
            assertThat(reader.sync.version()).isEmpty();
            assertReaderIsForgotten(trainer);
        }
        return reader;
    }

    private Hold stopVersion2Halfway(Proxied trainer, Runnable startReading) {
        Hold hold = closing(trainer.proxy().holdAfter(HALF, Flow.DATA_TO_CLIENT));
        Model.commit(2, trainer.owner());
        startReading.run();
        hold.awaitBytes(1);
        return hold;
    }

    /** Version 4 needs the slot of version 2, for whose readers the trainer would wait for ever. */
    private void assertReaderIsForgotten(Proxied trainer) {
        eventually(() ->
                assertThat(observer.peer(directory).sets().getFirst().relays()).isEmpty());
        Model.commit(3, trainer.owner());
        Model.commit(4, trainer.owner());
        eventually(() -> assertThat(Thread.getAllStackTraces().keySet())
                .noneMatch(thread -> thread.getName().startsWith("viceroy-follower")));
    }

    private static void assertHoldsNothing(Viceroy node) {
        eventually(() -> assertThat(node.stats())
                .containsEntry("exports", 0L)
                .containsEntry("open_tensors", 0L)
                .containsEntry("allocated_bytes", 0L));
    }

    private Setup amongReaders() {
        return medium.transport().equals("tcp") ? ONE_STREAM : ONE_STREAM.and(ANY_TRANSPORT);
    }

    NodeProcess rank(int rank, int ranks, Setup setup) {
        return MODEL.openOn(
                process(Setup.LISTENING.and(Setup.of("directory", directory)).and(setup)), rank, ranks);
    }

    /** Returns a trainer that can be held, and has committed version 1. */
    Proxied heldTrainer() {
        Proxied trainer = ownerBehind(
                closing(new Proxy()), Setup.of("directory", directory).and(ONLY_TCP));
        Model.commit(1, MODEL.openOn(trainer.owner(), 0, 1));
        return trainer;
    }

    Reader reader(Viceroy node) {
        LocalShards shards = LocalShards.allocate(node, MODEL.sharding());
        return new Reader(node, shards, VersionSync.plan(NAME, directory, shards));
    }

    private static long served(NodeProcess process) {
        return process.stats().get("bytes_served");
    }
}
