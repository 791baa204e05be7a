package io.viceroy;

import static io.viceroy.Expect.failure;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Needs;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** The API's ordinary work, and its answers to wrong calls. */
@ParameterizedClass
@ValueSource(strings = {"tcp", "shm"})
class TransfersTest {
    private final String transport;

    @AutoClose
    private Viceroy owner;

    @AutoClose
    private Viceroy client;

    TransfersTest(String transport) {
        this.transport = transport;
    }

    @BeforeEach
    void start() {
        if (transport.equals("shm")) {
            Needs.linux();
        }
        owner = Viceroy.builder().listen("127.0.0.1:0").start();
        client = Viceroy.builder().transport(transport).start();
    }

    private static Tensor counting(Viceroy node, long... shape) {
        Tensor tensor = node.allocate(DType.I32, shape);
        tensor.copyFrom(IntStream.range(0, (int) tensor.layout().elementCount()).toArray());
        return tensor;
    }

    private static int[] ints(Tensor tensor) {
        int[] values = new int[(int) tensor.layout().elementCount()];
        tensor.copyTo(values);
        return values;
    }

    private Peer peer() {
        return client.peer(owner.address().orElseThrow());
    }

    @Test
    void publishesListsReadsWritesAndDrops() {
        Tensor weights = counting(owner, 3, 4);
        Export export = owner.publish("w", weights, Access.READ_WRITE);
        owner.publish("a", owner.allocate(DType.F32, 0, 5));
        owner.export(owner.allocate(8));
        assertThat(peer().list()).extracting(RemoteTensor::name).containsExactly("a", "w");
        assertThat(client.read(peer().lookup("a")).shape()).containsExactly(0, 5);

        RemoteTensor handle = peer().lookup("w");
        assertThat(handle).isEqualTo(export.handle());
        assertThat(client.explain(handle).transport()).isEqualTo(transport);
        assertThat(ints(client.read(handle.slice("1:, ::-2")))).containsExactly(7, 5, 11, 9);
        client.write(counting(client, 3), handle.select(1, 1));
        client.write(client.wrap(MemorySegment.ofArray(new int[] {-1})), handle.bytes(44, 4));
        assertThat(ints(weights)).containsExactly(0, 0, 2, 3, 4, 1, 6, 7, 8, 2, 10, -1);

        export.drop();
        failure(Kind.STALE_HANDLE, "'w' on " + peer(), () -> client.read(handle));
        failure(Kind.NOT_FOUND, "'w' on " + peer(), () -> peer().lookup("w"));
        owner.publish("w", weights);
        assertThat(ints(client.read(peer().lookup("w")))).isEqualTo(ints(weights));
    }

    @Test
    void aWrongCallIsNamedAndChangesNothing() {
        Tensor remote = counting(owner, 3, 4);
        RemoteTensor writable = owner.export(remote, Access.READ_WRITE).handle();
        RemoteTensor readOnly = owner.publish("r", remote).handle();
        Tensor zeros = client.allocate(DType.I32, 3, 4);

        failure(Kind.MISUSE, "I32[4, 3]", () -> client.write(zeros.reshape(DType.I32, 4, 3), writable));
        failure(Kind.MISUSE, "F32[3, 4]", () -> client.write(zeros.reshape(DType.F32, 3, 4), writable));
        failure(Kind.MISUSE, "47 bytes", () -> client.read(writable, zeros.bytes(0, 47)));
        failure(Kind.MISUSE, "2:5", () -> writable.slice(0, 2, 5));
        failure(Kind.MISUSE, "index 3, at position 2", () -> client.scatter(zeros, writable, new long[] {0, 1, 3}));
        failure(Kind.MISUSE, "index -1", () -> client.gather(writable, new long[] {0, -1, 2}, zeros));
        RemoteTensor vast = new RemoteTensor(
                writable.owner(),
                writable.incarnation(),
                writable.id(),
                null,
                1L << 59,
                Access.READ,
                Layout.of(DType.U8, 1, 1L << 59));
        failure(Kind.MISUSE, "too large to address", () -> client.gather(vast, new long[16], zeros));
        failure(Kind.MISUSE, "another node", () -> client.read(writable, remote));
        failure(Kind.MISUSE, "HOST:PORT", () -> client.peer("nowhere"));
        failure(Kind.MISUSE, "does not listen", () -> client.export(zeros));
        failure(Kind.MISUSE, "published already", () -> owner.publish("r", remote));
        failure(Kind.MISUSE, "gaps", () -> owner.export(remote.slice(1, 0, 2)));
        assertThat(failure(Kind.REFUSED, "read-only", () -> client.write(zeros, readOnly))
                        .outcomeUnknown())
                .isFalse();

        assertThat(ints(remote)).isEqualTo(IntStream.range(0, 12).toArray());
        assertThat(ints(zeros)).containsOnly(0);
    }

    @Test
    void gathersAndScattersRowsOfEverySize() {
        Random random = new Random(1);
        for (int width : new int[] {1, 128, 1025, 20_000, 300_000}) {
            int count = 3_000_000 / Math.max(width, 100);
            try (Tensor table = counting(owner, count, width);
                    Tensor out = client.allocate(DType.I32, count, width)) {
                RemoteTensor handle = owner.export(table, Access.READ_WRITE).handle();
                long[] rows = random.longs(count, 0, count).toArray();
                int[] expected = Arrays.stream(rows)
                        .mapToInt(row -> (int) row * width)
                        .flatMap(first -> IntStream.range(first, first + width))
                        .toArray();
                int[] array = new int[expected.length];
                client.gather(handle, rows, client.wrap(MemorySegment.ofArray(array), DType.I32, count, width));
                assertThat(Arrays.mismatch(array, expected)).isNegative();

                long[] reversed = IntStream.range(0, count)
                        .mapToLong(row -> count - 1 - row)
                        .toArray();
                client.batch().read(handle, rows, out, reversed).run();
                client.scatter(out, handle, reversed);
                assertThat(Arrays.mismatch(ints(table), expected)).isNegative();
            }
        }
    }

    @Test
    void aBatchSpansPeersRunsAgainAndSaysWhichPartsFailed() {
        try (Viceroy other = Viceroy.builder().listen("127.0.0.1:0").start()) {
            Tensor first = counting(owner, 2);
            Export second = other.export(counting(other, 2));
            Tensor out = client.allocate(DType.I32, 2, 2);
            long[] rows = {1, 1};
            Batch batch = client.batch()
                    .gather(owner.export(first).handle(), rows, out.select(0, 0))
                    .read(second.handle(), out.select(0, 1));
            rows[0] = 99;
            batch.run();
            assertThat(ints(out)).containsExactly(1, 1, 0, 1);

            first.setLong(7, 1);
            second.drop();
            ViceroyException failure = failure(Kind.STALE_HANDLE, "dropped", batch.submit()::await);
            assertThat(failure.failedParts()).containsOnlyKeys(1);
            assertThat(ints(out)).startsWith(7, 7);
            client.batch().submit().await();
        }
    }

    @Test
    void aCallbackRunsOnNoThreadOfTheNodes() throws Exception {
        RemoteTensor handle = owner.export(counting(owner, 1 << 20)).handle();
        Tensor out = client.allocate(DType.I32, 1 << 20);
        CompletableFuture<String> thread = client.readAsync(handle, out)
                .completion()
                .thenApply(_ -> {
                    client.read(handle, out);
                    return Thread.currentThread().getName();
                })
                .toCompletableFuture();
        assertThat(thread.get()).doesNotStartWith("viceroy");
    }

    @Test
    void aWarmBlockingTransferAllocatesNothing() {
        RemoteTensor handle =
                owner.export(counting(owner, 64, 16), Access.READ_WRITE).handle();
        RemoteTensor columns = handle.slice(1, 0, 8);
        Tensor whole = client.allocate(DType.I32, 64, 16);
        Tensor half = client.allocate(DType.I32, 64, 8);
        long[] rows = new Random(2).longs(64, 0, 64).toArray();
        Batch batch = client.batch().gather(handle, rows, whole).read(columns, half);
        RemoteTensor large = owner.export(owner.allocate(8 << 20)).handle();
        Tensor striped = client.allocate(8 << 20);
        RemoteTensor word =
                owner.export(owner.allocate(DType.I64), Access.READ_WRITE).handle();
        Batch notifying = client.batch().write(half, columns).thenNotify(handle, 1);
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        Expect.eventually("a round without allocation", () -> {
            long before = threads.getCurrentThreadAllocatedBytes();
            for (int round = 0; round < 200; round++) {
                client.read(handle, whole);
                client.write(half, columns);
                client.gather(handle, rows, whole);
                batch.run();
                client.fetchAndAdd(word, 1);
                // With shm alone, a notification takes the control link.
                if (transport.equals("tcp")) {
                    notifying.run();
                }
            }
            client.read(large, striped);
            return threads.getCurrentThreadAllocatedBytes() == before;
        });
    }

    @Test
    void aClosedNodeSaysSo() {
        RemoteTensor handle = owner.export(counting(owner, 2)).handle();
        Tensor out = client.read(handle);
        MemorySegment view = out.segment();
        client.close();
        failure(Kind.CLOSED, "closed", () -> client.read(handle, out));
        failure(Kind.CLOSED, "closed", () -> client.allocate(1));
        failure(Kind.CLOSED, "closed", () -> peer().list());
        assertThat(view.scope().isAlive()).isFalse();
    }
}
