package io.viceroy.scenario;

import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Batch;
import io.viceroy.Viceroy;
import io.viceroy.rig.Eventually;
import io.viceroy.rig.Hold;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Proxy.Flow;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Notifications and atomics, and their order with the transport's transfers. */
abstract class Signals extends Stage {
    private static final int WRITES = 4;

    Signals(Medium medium) {
        super(medium);
    }

    @Test
    void notificationsArriveAfterTheirBytes() {
        NodeProcess owner = owner();
        Viceroy client = client();
        long share = bulkBytes() / WRITES;
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        Tensor local = client.allocate(bulkBytes());

        for (int round = 1; round <= medium.scaled(10); round++) {
            long tag = round;
            SECOND.from(tag).fill(local);
            CompletableFuture<Boolean> inPlace = owner.submit(host -> {
                host.export("w").awaitNotifications(tag, WRITES, Eventually.PATIENCE);
                // From the end, which is the last to arrive.
                Tensor tail = host.tensor("w").bytes(WRITES * share - PAGE, PAGE);
                return SECOND.from(tag + WRITES * share - PAGE).isIn(tail)
                        && SECOND.from(tag).isIn(host.tensor("w"));
            });
            for (int part = 0; part < WRITES; part++) {
                Batch write = client.batch().write(local.bytes(part * share, share), handle.bytes(part * share, share));
                write.thenNotify(handle, tag).submit();
            }
            assertThat(await(inPlace)).isTrue();
        }
    }

    @Test
    void atomicsSeeWritesAndReadsSeeAtomicsUntilTheDrop() {
        NodeProcess owner = owner();
        Viceroy client = client();
        RemoteTensor word = owner.publish("w", PAGE, FIRST).bytes(64, 8).reshape(DType.I64);
        Tensor local = client.allocate(DType.I64);
        local.setLong(40);

        client.write(local, word);
        assertThat(client.fetchAndAdd(word, 2)).isEqualTo(40);
        assertThat(client.compareAndSwap(word, 40, 0)).isEqualTo(42);
        assertThat(client.compareAndSwap(word, 42, -1)).isEqualTo(42);
        assertThat(client.read(word).getLong()).isEqualTo(-1);

        owner.dropAndMark("w");
        assertFails(Kind.STALE_HANDLE, () -> client.fetchAndAdd(word, 1));
        assertFails(Kind.STALE_HANDLE, () -> client.sendNotification(word, 1));
        owner.assertMarked("w");
    }

    @Test
    void anAtomicThatIsLostOnTheControlLinkIsNotRepeatedAndCannotLandAfterALaterTransfer() {
        Proxied link = proxiedOwner();
        Viceroy client = client();
        // An export's first signal takes the control link, so each step has an export of its own, of the same word.
        List<RemoteTensor> exports = link.owner().call(host -> {
            Tensor counter = host.node().allocate(DType.I64);
            host.publish("n", counter, Access.READ);
            return Stream.generate(
                            () -> host.node().export(counter, Access.READ_WRITE).handle())
                    .limit(4)
                    .toList();
        });
        RemoteTensor word = exports.getFirst();
        Tensor local = client.read(word);
        client.fetchAndAdd(exports.get(1), 1);

        Hold answer = link.proxy().hold(Flow.CONTROL_TO_CLIENT);
        CompletableFuture<Long> unanswered = supplyInBackground(() -> client.fetchAndAdd(exports.get(2), 10));
        Eventually.eventually(() -> assertThat(
                        link.owner().<Long>call(host -> host.tensor("n").getLong()))
                .isEqualTo(11));
        link.proxy().flap();
        answer.close();
        assertThat(assertFails(Kind.PEER_LOST, () -> await(unanswered))).matches(ViceroyException::outcomeUnknown);
        assertThat(client.fetchAndAdd(exports.get(2), 0)).isEqualTo(11);

        client.read(word, local);
        Duration brief = Duration.ofMillis(200L * Math.min(5, medium.slowness()));
        Hold request = link.proxy().hold(Flow.CONTROL_TO_OWNER);
        CompletableFuture<Long> late = new CompletableFuture<>();
        Thread caller = Thread.ofPlatform().start(() -> {
            try {
                late.complete(client.fetchAndAdd(exports.get(3), 100));
            } catch (ViceroyException e) {
                late.completeExceptionally(e);
            }
        });
        // More than a heartbeat.
        request.awaitBytes(48);
        caller.interrupt();
        assertThat(assertFails(Kind.CANCELLED, () -> await(late))).matches(ViceroyException::outcomeUnknown);
        assertFails(Kind.TIMEOUT, () -> client.read(word, local, brief));
        request.close();
        client.read(word, local);
        assertThat(local.getLong()).isEqualTo(111);
    }
}
