package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Batch;
import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Proxy;
import io.viceroy.rig.Setup;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Phaser;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Peers die, restart, freeze and meet, and links break. */
abstract class Peers extends Stage {
    private static final int EXIT_BY_SIGKILL = 128 + 9;
    private static final int EXIT_BY_SIGTERM = 128 + 15;

    Peers(Medium medium) {
        super(medium);
    }

    @Test
    void killingTheOwnerInABatchFailsExactlyWhatWasNotDone() {
        int pages = 4096;
        NodeProcess owner = owner();
        Viceroy client = client();
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        Tensor filler = client.read(handle);
        Tensor witnesses = client.allocate((long) pages * 64);
        // Parts whose memory has yet to be registered would be passed by the others.
        client.read(handle.bytes(pages, 64), witnesses.bytes(0, 64));
        Batch batch = client.batch();
        for (long page = 0; page < pages; page++) {
            batch.read(handle.bytes(page, 64), witnesses.bytes(page * 64, 64)).read(handle, filler);
        }
        Transfer transfer = batch.submit();
        awaitTraffic(client::stats);

        assertThat(owner.jvm().kill()).isEqualTo(EXIT_BY_SIGKILL);

        ViceroyException failure = assertFails(Kind.PEER_LOST, transfer::await);
        assertThat(failure.peer()).contains(handle.owner());
        assertThat(failure.failedParts()).containsKey(2 * pages - 1).doesNotContainKey(0);
        IntStream.range(0, pages)
                .filter(page -> !failure.failedParts().containsKey(2 * page))
                .forEach(page -> FIRST.from(page).assertIn(witnesses.bytes(page * 64L, 64)));
    }

    @Test
    void anOwnerRestartedOnItsPortIsANewOwner() {
        String address = Proxy.freeAddress();
        Setup onThePort = builder -> builder.listen(address);
        NodeProcess first = process(onThePort);
        Viceroy client = client();
        RemoteTensor old = first.publish("w", PAGE, FIRST);
        Tensor local = client.read(old);

        assertThat(first.jvm().terminate()).isEqualTo(EXIT_BY_SIGTERM);
        assertFails(Kind.PEER_LOST, () -> client.read(old, local));
        NodeProcess second = process(onThePort);
        second.publish("w", PAGE, SECOND);

        assertThat(assertFails(Kind.STALE_HANDLE, () -> client.read(old, local)))
                .hasMessageContaining("restarted");
        assertFails(Kind.STALE_HANDLE, () -> client.write(local, old));
        assertReads(client, client.peer(address).lookup("w"), SECOND);
    }

    @Test
    void afterALinkIsCutAndRestoredTheNextTransferWorks() {
        Proxied link = proxiedOwner();
        Viceroy client = client();
        RemoteTensor handle = link.owner().publish("w", PAGE, FIRST);
        Tensor local = client.read(handle);
        for (int round = 0; round < 3; round++) {
            assertThat(link.proxy().cut()).isPositive();
            eventually(() -> assertThat(client.stats()).containsEntry("peers", 0L));
            // A channel that does not pass the proxy works until one side has ended it.
            eventually(() -> assertThat(link.owner().stats()).containsEntry("channels", 0L));
            assertFails(Kind.PEER_LOST, () -> client.read(handle, local));

            link.proxy().restore();

            client.write(SECOND.from(round).fill(local), handle);
            assertReads(client, handle, SECOND.from(round));
        }
        eventually(() ->
                assertThat(link.owner().stats()).containsEntry("peers", 1L).containsEntry("channels", 1L));
    }

    @Test
    void anOwnerFreesWhatASilentPeerHeld() {
        Setup impatient = Setup.of("silence", medium.shortWait().toMillis() + "ms");
        NodeProcess owner = process(Setup.LISTENING.and(impatient));
        NodeProcess reader = process(impatient);
        RemoteTensor handle = owner.publish("w", PAGE, FIRST);
        reader.run(host -> assertReads(host.node(), handle, FIRST));
        assertThat(owner.stats()).containsEntry("peers", 1L).containsEntry("channels", 1L);

        reader.jvm().freeze();

        eventually(() -> assertThat(owner.stats()).containsEntry("peers", 0L).containsEntry("channels", 0L));
        reader.jvm().thaw();
        reader.run(host -> assertReads(host.node(), handle, FIRST));
    }

    @Test
    void twoNodesThatMeetFromManyThreadsAtOnceOpenOneChannelEachWay() {
        int threadsEach = 8;
        Setup listening = medium.setup().and(Setup.LISTENING);
        for (int round = 0; round < medium.scaled(10); round++) {
            try (Viceroy left = listening.start();
                    Viceroy right = listening.start()) {
                RemoteTensor lefts =
                        left.export(FIRST.fill(left.allocate(PAGE))).handle();
                RemoteTensor rights =
                        right.export(SECOND.fill(right.allocate(PAGE))).handle();
                Phaser start = new Phaser(2 * threadsEach);

                List<CompletableFuture<Boolean>> reads = IntStream.range(0, 2 * threadsEach)
                        .mapToObj(thread -> supplyInBackground(() -> {
                            start.arriveAndAwaitAdvance();
                            return thread % 2 == 0 ? SECOND.isIn(left.read(rights)) : FIRST.isIn(right.read(lefts));
                        }))
                        .toList();

                assertThat(reads).allMatch(read -> await(read));
                assertThat(List.of(left, right))
                        .allSatisfy(node -> assertThat(node.stats())
                                .containsEntry("peers", 2L)
                                .containsEntry("channels", 2L)
                                .containsEntry("channels_broken", 0L));
            }
        }
    }
}
