package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Batch;
import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** However a transfer ends, it says why, and never touches its local memory again. */
abstract class Endings extends Stage {
    private NodeProcess owner;
    private Viceroy client;
    private RemoteTensor handle;
    private Tensor destination;

    Endings(Medium medium) {
        super(medium);
    }

    @BeforeEach
    void connect() {
        owner = owner();
        client = client();
        handle = owner.publish("w", bulkBytes(), FIRST);
        destination = client.read(handle);
    }

    private Transfer readUnderWay() {
        Transfer transfer = endlessRead(client, handle, destination).submit();
        awaitTraffic(client::stats);
        return transfer;
    }

    /** Whatever was still on its way would arrive before the answer to a later read. */
    private void assertNoLateByte() {
        Payload.mark(destination);
        assertReads(client, handle, FIRST);
        Payload.assertMarked(destination);
    }

    @Test
    void aCancelledReadLeavesItsDestinationAlone() {
        Transfer transfer = readUnderWay();

        transfer.cancel();

        assertFails(Kind.CANCELLED, transfer::await);
        assertNoLateByte();
    }

    @Test
    void aCancelledWriteLeavesItsSourceAloneAndLandsNothingLater() {
        Tensor source = SECOND.fill(client.allocate(bulkBytes()));
        Transfer transfer = endlessWrite(client, source, handle).submit();
        awaitTraffic(client::stats);

        transfer.cancel();

        assertFails(Kind.CANCELLED, transfer::await);
        Payload.mark(source);
        client.write(THIRD.fill(destination), handle);
        assertReads(client, handle, THIRD);
    }

    @Test
    void cancellingOneTransferSparesItsNeighbour() {
        Transfer cancelled = readUnderWay();
        Tensor other = client.allocate(bulkBytes());
        Transfer neighbour = client.readAsync(handle, other);

        cancelled.cancel();

        neighbour.await();
        FIRST.assertIn(other);
        assertFails(Kind.CANCELLED, cancelled::await);
    }

    @Test
    void aReadPastItsDeadlineLeavesItsDestinationAlone() {
        Batch batch = endlessRead(client, handle, destination);

        assertFails(Kind.TIMEOUT, () -> batch.run(Duration.ofMillis(200)));
        assertNoLateByte();
        assertFails(Kind.TIMEOUT, batch.submit(Duration.ofMillis(200))::await);
        assertNoLateByte();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anInterruptedReadKeepsTheFlagAndTheChannel(boolean isVirtual) {
        CompletableFuture<ViceroyException> end = new CompletableFuture<>();
        CompletableFuture<Boolean> flag = new CompletableFuture<>();
        Thread caller = (isVirtual ? Thread.ofVirtual() : Thread.ofPlatform()).start(() -> {
            end.complete(failureOf(endlessRead(client, handle, destination)::run));
            flag.complete(Thread.currentThread().isInterrupted());
        });
        awaitTraffic(client::stats);

        caller.interrupt();

        assertThat(await(end).kind()).isEqualTo(Kind.CANCELLED);
        assertThat(await(flag)).isTrue();
        assertNoLateByte();
    }

    @Test
    void aTransferThatWaitsForAFrozenOwnerEndsOnDemand() {
        RemoteTensor unattached = owner.publish("unattached", bulkBytes(), SECOND);
        owner.jvm().freeze();
        Transfer cancelled = client.readAsync(unattached, destination);

        assertFails(Kind.TIMEOUT, () -> client.read(unattached, destination, Duration.ofMillis(200)));
        assertThat(cancelled.isDone()).isFalse();
        cancelled.cancel();
        assertFails(Kind.CANCELLED, cancelled::await);

        Payload.mark(destination);
        owner.jvm().thaw();
        assertReads(client, unattached, SECOND);
        Payload.assertMarked(destination);
    }

    @Test
    void closingATensorFromTwoThreadsEndsItsTransfers() {
        Transfer submitted = readUnderWay();
        Batch batch = endlessRead(client, handle, destination);
        CompletableFuture<ViceroyException> blocked = supplyInBackground(() -> failureOf(batch::run));

        closeFromTwoThreads(destination::close);

        assertFails(Kind.CLOSED, submitted::await);
        assertThat(await(blocked).kind()).isEqualTo(Kind.CLOSED);
        assertFails(Kind.CLOSED, () -> client.read(handle, destination));
        assertReads(client, handle, FIRST);
    }

    @Test
    void wrappedMemoryIsTheCallersAgainOnceCloseReturns() {
        try (Arena arena = Arena.ofShared()) {
            var memory = arena.allocate(bulkBytes());
            destination = client.wrap(memory);
            Transfer transfer = readUnderWay();

            destination.close();

            memory.fill(Payload.MARKER);
            assertFails(Kind.CLOSED, transfer::await);
            assertReads(client, handle, FIRST);
            try (Tensor again = client.wrap(memory)) {
                Payload.assertMarked(again);
            }
        }
    }

    @Test
    void closingTheNodeFromTwoThreadsEndsItsTransfers() {
        Batch batch = endlessRead(client, handle, destination);
        CompletableFuture<ViceroyException> blocked = supplyInBackground(() -> failureOf(batch::run));
        Transfer submitted = readUnderWay();

        closeFromTwoThreads(client::close);

        assertFails(Kind.CLOSED, submitted::await);
        assertThat(await(blocked).kind()).isEqualTo(Kind.CLOSED);
        assertFails(Kind.CLOSED, () -> client.read(handle));
        assertFails(Kind.CLOSED, () -> client.peer(handle.owner()).list());
        eventually(() -> assertThat(owner.stats()).containsEntry("peers", 0L).containsEntry("channels", 0L));
    }

    private static void closeFromTwoThreads(Runnable close) {
        List.of(inBackground(close), inBackground(close)).forEach(NodeProcess::await);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCallbackMayCloseWhatOtherTransfersUse(boolean closesTheNode) {
        Transfer victim = readUnderWay();
        Transfer trigger = readUnderWay();
        Runnable close = closesTheNode ? client::close : destination::close;
        CompletableFuture<Thread> closer = trigger.completion()
                .handle((_, _) -> {
                    close.run();
                    return Thread.currentThread();
                })
                .toCompletableFuture();

        trigger.cancel();

        assertThat(await(closer).getName()).doesNotContain("progress");
        assertFails(Kind.CLOSED, victim::await);
    }

    @Test
    void anOwnerThatClosesItsTensorEndsTheReadsOfIt() {
        Transfer transfer = readUnderWay();

        owner.run(host -> host.tensor("w").close());

        assertFails(Kind.STALE_HANDLE, transfer::await);
        assertThat(owner.stats()).containsEntry("exports", 0L).containsEntry("allocated_bytes", 0L);
    }

    @Test
    void anOwnerThatClosesItsNodeEndsTheReadsOfIt() {
        Transfer transfer = readUnderWay();

        owner.run(host -> host.node().close());

        assertThat(failureOf(transfer::await).kind()).isIn(Kind.PEER_LOST, Kind.STALE_HANDLE);
    }
}
