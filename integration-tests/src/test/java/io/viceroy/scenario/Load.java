package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Batch;
import io.viceroy.Peer;
import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.rig.Setup;
import io.viceroy.rig.Usage;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Much work is all done, and waiting costs nothing. */
abstract class Load extends Stage {
    private static final double IDLE_SHARE_OF_A_CORE = 0.02;

    Load(Medium medium) {
        super(medium);
    }

    /** A queue that signals only some requests, or holds some back for the next, loses the tail of a batch. */
    @Test
    void everyBatchSizeUpToThreeQueuesCompletesWithNothingBehindIt() {
        int most = 3 * medium.queueDepth();
        Viceroy client = client();
        RemoteTensor handle = owner().publish("w", 8L * most, FIRST);
        Tensor destination = client.allocate(8L * most);
        Batch batch = client.batch();
        for (int size = 1; size <= most; size++) {
            long offset = 8L * (size - 1);
            batch.read(handle.bytes(offset, 8), destination.bytes(offset, 8));
            // A slow host takes the sizes around each multiple of the depth, and a sample of the others.
            if (size % medium.slowness() == 0 || (size + 2) % medium.queueDepth() <= 4) {
                Payload.mark(destination);
                batch.run();
                FIRST.assertIn(destination.bytes(0, offset + 8));
            }
        }
    }

    /** Work that grew with the square of the pieces would miss the node's timeout. */
    @Test
    void bothNodesKeepAnsweringUnderAHundredThousandPieces() {
        int pieces = medium.scaled(100_000);
        Viceroy client = client();
        RemoteTensor handle = owner().publish("w", 64L * pieces, FIRST);
        Peer peer = client.peer(handle.owner());
        Tensor destination = client.allocate(64L * pieces);
        Batch batch = client.batch();
        for (long piece = pieces - 1L; piece >= 0; piece--) {
            batch.read(handle.bytes(64 * piece, 64), destination.bytes(64 * piece, 64));
        }
        assertReads(client, handle.bytes(0, 64), FIRST);

        eventually(() -> {
            Transfer transfer = batch.submit();
            assertThat(peer.stats()).containsEntry("exports", 1L);
            boolean wasUnderWay = !transfer.isDone();
            transfer.await();
            assertThat(wasUnderWay).as("answered while the pieces moved").isTrue();
        });

        FIRST.assertIn(destination);
    }

    @Test
    void aSmallReadDoesNotWaitForALargeOne() {
        Viceroy client = client();
        RemoteTensor handle = owner().publish("w", bulkBytes(), FIRST);
        Transfer large = endlessRead(client, handle, client.read(handle)).submit();
        awaitTraffic(client::stats);

        assertReads(client, handle.bytes(8, 8), FIRST.from(8));

        assertThat(large.isDone()).isFalse();
    }

    @Test
    void aReaderThatStopsReadingCostsItsOwnerNothing() {
        NodeProcess owner = owner();
        NodeProcess reader = process(Setup.DEFAULTS);
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        Usage before = owner.call(_ -> Usage.now());
        CompletableFuture<Void> reading = reader.submit(host -> {
            endlessRead(host.node(), handle, host.node().read(handle)).run();
            return null;
        });
        awaitTraffic(reader::stats);

        reader.jvm().freeze();

        assertIdle(() -> owner.call(_ -> Usage.shareOfACore()));
        assertThat(owner.call(_ -> Usage.now()).memoryBytes()).isLessThan(before.memoryBytes() + 8 * MIB);
        assertReads(client(), handle, FIRST);
        assertThat(reading).isNotDone();
    }

    @Test
    void aThousandWaitersOnAStalledPeerSleepAndAllGetTheirBytes() {
        NodeProcess owner = owner();
        Viceroy client = client();
        assertReads(client, owner.publish("attached", PAGE, SECOND), SECOND);
        RemoteTensor handle = owner.publish("w", PAGE, FIRST);
        Usage before = Usage.now();
        owner.jvm().freeze();

        List<CompletableFuture<Tensor>> waiters = IntStream.range(0, medium.scaled(1000))
                .mapToObj(_ -> CompletableFuture.supplyAsync(() -> client.read(handle), Thread::startVirtualThread))
                .toList();

        assertIdle(Usage::shareOfACore);
        assertThat(Usage.now().memoryBytes()).isLessThan(before.memoryBytes() + 32 * MIB);
        assertThat(waiters).noneMatch(CompletableFuture::isDone);
        owner.jvm().thaw();
        waiters.forEach(waiter -> FIRST.assertIn(await(waiter)));
    }

    @Test
    void idleNodesSleep() {
        NodeProcess owner = owner();
        Viceroy client = client();
        RemoteTensor handle = owner.publish("w", MIB, FIRST);
        client.readAsync(handle, client.allocate(MIB)).await();

        assertIdle(Usage::shareOfACore);
        assertIdle(() -> owner.call(_ -> Usage.shareOfACore()));
    }

    private void assertIdle(DoubleSupplier shareOfACore) {
        // Even on a slow host, a thread that spins must stand out.
        double most = Math.min(IDLE_SHARE_OF_A_CORE * medium.slowness(), 0.25);
        eventually(() -> assertThat(shareOfACore.getAsDouble()).isLessThan(most));
    }

    @Test
    void aHundredThousandTensorsAreListedAndRead() {
        int count = medium.scaled(medium.scaled(100_000));
        NodeProcess owner = owner();
        Viceroy client = client();
        owner.run(host -> {
            Tensor all = FIRST.fill(host.node().allocate(8L * count));
            for (int index = 0; index < count; index++) {
                host.node().publish(nameOf(index), all.bytes(8L * index, 8));
            }
        });

        List<RemoteTensor> listed = client.peer(owner.address()).list();

        assertThat(listed.stream().map(RemoteTensor::name).toList())
                .isEqualTo(IntStream.range(0, count).mapToObj(Load::nameOf).toList());
        Tensor destination = client.allocate(8L * count);
        Batch batch = client.batch();
        for (int index = 0; index < count; index++) {
            batch.read(listed.get(index), destination.bytes(8L * index, 8));
        }
        batch.run();
        FIRST.assertIn(destination);
    }

    private static String nameOf(int index) {
        return "layers." + (1_000_000 + index) + ".weight";
    }
}
