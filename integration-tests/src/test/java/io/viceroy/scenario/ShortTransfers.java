package io.viceroy.scenario;

import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Short blocking transfers on a warm route, which some transports let the caller copy by itself. */
abstract class ShortTransfers extends Stage {
    private static final int BYTES = 64 << 10;

    ShortTransfers(Medium medium) {
        super(medium);
    }

    @Test
    void aDropStopsManyThreadsBeforeItCompletes() {
        NodeProcess owner = owner();
        Viceroy client = client();
        for (int round = 0; round < medium.scaled(20); round++) {
            String name = "w" + round;
            RemoteTensor handle = owner.publish(name, BYTES, FIRST);
            List<CompletableFuture<ViceroyException>> ends = IntStream.range(0, 4)
                    .mapToObj(_ -> FIRST.fill(client.allocate(BYTES)))
                    .map(local -> supplyInBackground(() -> failureOf(() -> echoForever(client, local, handle))))
                    .toList();
            awaitTraffic(client::stats);

            owner.dropAndMark(name);

            ends.forEach(end -> assertThat(await(end).kind()).isIn(Kind.STALE_HANDLE, Kind.PEER_LOST));
            owner.assertMarked(name);
        }
    }

    private static void echoForever(Viceroy client, Tensor local, RemoteTensor handle) {
        for (int echoes = 0; ; echoes++) {
            client.write(local, handle);
            client.read(handle, local);
            // A marker that is read comes back as a write, so it need not be looked for each time.
            if (echoes % 64 == 0) {
                FIRST.assertIn(local);
            }
        }
    }

    @Test
    void areCheckedAndCountedLikeAnyOther() {
        NodeProcess owner = owner();
        Viceroy client = client();
        RemoteTensor handle = owner.publish("w", PAGE, FIRST);
        Tensor local = client.read(handle);
        Tensor closed = client.allocate(PAGE);
        closed.close();
        Tensor readOnly = client.wrap(Arena.ofAuto().allocate(PAGE).asReadOnly());

        assertFails(
                Kind.MISUSE,
                () -> client.write(local.reshape(DType.F32, PAGE / 4), handle.reshape(DType.I32, PAGE / 4)));
        assertFails(Kind.MISUSE, () -> client.read(handle, readOnly));
        assertFails(Kind.CLOSED, () -> client.write(closed, handle));
        Thread.currentThread().interrupt();
        assertFails(Kind.CANCELLED, () -> client.write(SECOND.fill(local), handle));
        assertThat(Thread.interrupted()).isTrue();
        owner.assertHolds("w", FIRST);

        client.write(local, handle);
        client.read(handle.bytes(8, 8), local.bytes(8, 8));

        SECOND.assertIn(local);
        assertThat(client.stats()).containsEntry("bytes_read", PAGE + 8L).containsEntry("bytes_written", (long) PAGE);
    }
}
