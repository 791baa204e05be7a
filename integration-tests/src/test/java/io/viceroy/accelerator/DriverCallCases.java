package io.viceroy.accelerator;

import static io.viceroy.accelerator.Pair.assertFails;
import static io.viceroy.accelerator.Pair.assertSame;
import static io.viceroy.accelerator.Pair.scrambled;
import static io.viceroy.rig.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.rig.ChildJvm;
import io.viceroy.rig.Hold;
import io.viceroy.rig.Proxy;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.DeviceDoubles;
import io.viceroy.testing.DeviceDoubles.Feature;
import io.viceroy.testing.DeviceDoubles.Tally;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Which calls the driver gets, and who waits for them. Only the mock can tell. */
class DriverCallCases {
    private static final Device GPU = Device.cuda(0);
    private static final long BYTES = 100_000;
    private static final long CU_CTX_SYNC_MEMOPS = 0x80;

    /** In the other process, where it outlives a call and so holds its keys. */
    private static Viceroy client;

    @AfterEach
    void nothingIsLeft() {
        eventually(DeviceDoubles::assertAllReturned);
    }

    private static long count(Tally tally, Runnable work) {
        long before = tally.get();
        work.run();
        return tally.get() - before;
    }

    static Stream<Arguments> views() {
        return Stream.of(
                Arguments.of(":, 10:30", List.of(), 1),
                Arguments.of("::2, 1:41:2", List.of(), 100),
                Arguments.of("::-1, 10:30", List.of(), 1),
                Arguments.of(":, 10:30", List.of(Feature.ANY_PITCH), 1),
                Arguments.of(":, 10:30", List.of(Feature.ANY_PITCH, Feature.NEW_CALLS), 200));
    }

    @ParameterizedTest
    @MethodSource("views")
    void aStridedCopyTakesFewCalls(String view, List<Feature> lacking, long calls) {
        DeviceDoubles.lack(lacking.toArray(Feature[]::new));
        try (Viceroy node = Viceroy.start()) {
            Tensor host = scrambled(node.allocate(DType.F32, 200, 50));
            Tensor device = node.allocate(GPU, DType.F32, 200, 50);
            device.copyFrom(host);
            Tensor expected = node.allocate(DType.F32, host.slice(view).shape());
            expected.copyFrom(host.slice(view));
            Tensor copy = node.allocate(GPU, DType.F32, expected.shape());

            assertThat(count(Tally.COPY_CALLS, () -> copy.copyFrom(device.slice(view))))
                    .isEqualTo(calls);
            assertSame(copy, expected);
        }
    }

    @Test
    void viewsOfAnyStridesAreCopiedAsOnTheHost() {
        List<String> views = List.of(":24, :18", "::2, ::2", "47:0:-2, 3:21", "5:29, 35:0:-2", ":48:2, 18:");
        try (Viceroy node = Viceroy.start()) {
            for (String from : views) {
                for (String to : views) {
                    Tensor source = scrambled(node.allocate(GPU, DType.F32, 48, 36));
                    Tensor onHost = node.allocate(DType.F32, 48, 36);
                    onHost.copyFrom(source);
                    Tensor copy = node.allocate(GPU, DType.F32, 48, 36);
                    Tensor expected = node.allocate(DType.F32, 48, 36);

                    copy.slice(to).copyFrom(source.slice(from));
                    expected.slice(to).copyFrom(onHost.slice(from));

                    assertSame(copy, expected);
                }
            }
        }
    }

    @Test
    void rowsAreGatheredInOneCallAndScatteredInTheirOrder() {
        try (Pair pair = Pair.on("shm")) {
            Tensor table = scrambled(pair.owner().allocate(GPU, DType.F32, 500, 16));
            RemoteTensor handle = pair.export(table);
            long[] rows = new SplittableRandom(1).longs(300, 0, 500).toArray();
            Tensor picked = pair.client().allocate(GPU, DType.F32, rows.length, 16);
            Tensor expected = pair.client().allocate(DType.F32, 500, 16);
            expected.copyFrom(table);

            assertThat(count(Tally.COPY_CALLS, () -> pair.client().gather(handle, rows, picked)))
                    .isOne();
            for (int row = 0; row < rows.length; row++) {
                assertSame(picked.select(0, row), table.select(0, rows[row]));
            }

            pair.client().scatter(scrambled(picked), handle, rows);
            for (int row = 0; row < rows.length; row++) {
                expected.select(0, rows[row]).copyFrom(picked.select(0, row));
            }
            assertSame(table, expected);
        }
    }

    @Test
    void copiesBetweenGpusStayOffTheHost() {
        try (Pair pair = Pair.on("shm")) {
            Tensor first = scrambled(pair.client().allocate(GPU, DType.U8, BYTES));
            Tensor second = pair.client().allocate(Device.cuda(1), DType.U8, BYTES);
            Tensor third = pair.owner().allocate(Device.cuda(2), DType.U8, BYTES);

            assertThat(count(Tally.COPIES_THROUGH_HOST, () -> {
                        second.copyFrom(first);
                        assertSame(second, first);
                        pair.assertMoves(second, third);
                    }))
                    .isZero();
        }
    }

    @ParameterizedTest
    @EnumSource
    void memoryOfEachAllocatorIsCopiedToAndFromAnotherGpu(Allocator allocator) {
        allocator.lend(pointer -> {
            try (Pair pair = Pair.on("shm")) {
                Tensor lent = scrambled(pair.client().wrapPointer(pointer, DType.U8, 20, 500));
                Tensor other = pair.client().allocate(Device.cuda(1), DType.U8, 20, 500);

                other.copyFrom(lent);
                assertSame(other, lent);

                lent.slice(":, :100").copyFrom(other.slice(":, 400:"));
                assertSame(lent.slice("19:, :100"), other.slice("19:, 400:"));

                pair.assertMoves(lent, pair.owner().allocate(Device.cuda(2), DType.U8, 20, 500));
            }
        });
    }

    @ParameterizedTest
    @CsvSource({"true, 1, 0", "false, 2, 1"})
    void aReaderOpensAHandleOnItsOwnGpuIfThatIsAPeer(boolean peers, long contexts, long anyThroughHost) {
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
                ChildJvm other = new ChildJvm(List.of(), List.of())) {
            Tensor tensor = scrambled(owner.allocate(GPU, DType.U8, 2, BYTES));
            RemoteTensor handle = owner.export(tensor, Access.READ_WRITE).handle();

            List<Long> tallies = other.submit(() -> {
                        if (!peers) {
                            DeviceDoubles.lack(Feature.PEER_ACCESS);
                        }
                        try (Viceroy reader = Viceroy.builder().transport("shm").start()) {
                            Tensor mine = reader.allocate(Device.cuda(1), DType.U8, BYTES);
                            reader.read(handle.select(0, 0), mine);
                            reader.write(mine, handle.select(0, 1));
                        }
                        return List.of(Tally.PRIMARY_CONTEXTS.get(), Math.min(1, Tally.COPIES_THROUGH_HOST.get()));
                    })
                    .join();

            assertThat(tallies).containsExactly(contexts, anyThroughHost);
            assertSame(tensor.select(0, 1), tensor.select(0, 0));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aDropWaitsForAHandleThatClosesBehindKernels(boolean readerLeaves) throws Exception {
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
                ChildJvm other = new ChildJvm(List.of(), List.of())) {
            Export export = exportReadBy(owner, other);
            other.submit(() -> {
                        long stalls = Tally.STALLS.get();
                        DeviceDoubles.lack(Feature.IDLE_STREAMS);
                        if (readerLeaves) {
                            Thread.startVirtualThread(client::close);
                            eventually(() -> assertThat(Tally.STALLS.get()).isGreaterThan(stalls));
                        }
                        return true;
                    })
                    .join();

            assertDropWaitsUntil(export, other, () -> mendDriver(other));
        }
    }

    @Test
    void aDropWaitsForTheHandleOfAReaderThatHearsOfItLate() throws Exception {
        String direct = Proxy.freeAddress();
        try (Proxy proxy = new Proxy();
                Viceroy owner = Viceroy.builder()
                        .set("drain-time", "60s")
                        .listen(direct)
                        .advertise(proxy.address())
                        .start();
                ChildJvm other = new ChildJvm(List.of(), List.of())) {
            proxy.leadTo(direct);
            Export export = exportReadBy(owner, other);
            Hold hold = proxy.hold(Proxy.Flow.CONTROL_TO_CLIENT);

            assertDropWaitsUntil(export, other, hold::close);
        }
    }

    @Test
    void aDropWaitsForAHandleThatIsStillOpening() throws Exception {
        try (Viceroy owner = Viceroy.builder()
                        .set("drain-time", "60s")
                        .listen("127.0.0.1:0")
                        .start();
                ChildJvm other = new ChildJvm(List.of(), List.of())) {
            Export export = owner.export(owner.allocate(GPU, DType.U8, BYTES));
            RemoteTensor handle = export.handle();
            other.submit(() -> {
                        client = Viceroy.builder().transport("shm").start();
                        DeviceDoubles.lack(Feature.QUICK_OPENS);
                        var _ = CompletableFuture.runAsync(() -> client.read(handle), Thread::startVirtualThread);
                        eventually(() -> assertThat(Tally.STALLS.get()).isPositive());
                        return true;
                    })
                    .join();

            assertDropWaitsUntil(export, other, () -> mendDriver(other));
        }
    }

    @Test
    void aDropPassesAFrozenReaderWhichClosesAllItsHandlesOnceItWakes() {
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
                ChildJvm other = new ChildJvm(List.of(), List.of())) {
            Export dropped = exportReadBy(owner, other);
            RemoteTensor kept =
                    owner.export(owner.allocate(GPU, DType.U8, BYTES)).handle();
            other.submit(() -> {
                        client.read(kept).close();
                        return true;
                    })
                    .join();
            assertThat(openAllocationsOf(other)).isEqualTo(2);

            other.freeze();
            dropped.drop();
            other.thaw();

            eventually(() -> assertThat(openAllocationsOf(other)).isZero());
        }
    }

    private static void assertDropWaitsUntil(Export export, ChildJvm reader, Runnable letReaderGoOn) throws Exception {
        Future<?> drop = CompletableFuture.runAsync(export::drop, Thread::startVirtualThread);
        assertThatThrownBy(() -> drop.get(1, TimeUnit.SECONDS)).isInstanceOf(TimeoutException.class);
        letReaderGoOn.run();

        drop.get();
        assertThat(openAllocationsOf(reader)).isZero();
    }

    private static void mendDriver(ChildJvm reader) {
        reader.submit(() -> {
                    DeviceDoubles.lack();
                    return true;
                })
                .join();
    }

    private static long openAllocationsOf(ChildJvm reader) {
        return reader.submit(() -> Tally.ALLOCATIONS.get()).join();
    }

    private static Export exportReadBy(Viceroy owner, ChildJvm reader) {
        Export export = owner.export(owner.allocate(GPU, DType.U8, BYTES));
        RemoteTensor handle = export.handle();
        reader.submit(() -> {
                    client = Viceroy.builder().transport("shm").start();
                    client.read(handle).close();
                    return true;
                })
                .join();
        return export;
    }

    @Test
    void anOwnerServesOthersWhileItUnpinsBehindKernels() {
        try (Viceroy owner = Pair.builder("tcp", "enabled")
                        .set("progress-threads", 1)
                        .listen("127.0.0.1:0")
                        .start();
                Viceroy staying = Pair.builder("tcp", "enabled").start()) {
            Tensor tensor = scrambled(owner.allocate(GPU, DType.U8, BYTES));
            RemoteTensor handle = owner.export(tensor).handle();
            long stalls = Tally.STALLS.get();
            try {
                try (Viceroy leaving = Pair.builder("tcp", "enabled").start()) {
                    leaving.read(handle);
                    DeviceDoubles.lack(Feature.IDLE_STREAMS);
                }
                eventually(() -> assertThat(Tally.STALLS.get()).isGreaterThan(stalls));

                assertSame(staying.read(handle), tensor);
            } finally {
                DeviceDoubles.lack();
            }
        }
    }

    @Test
    void anOldDriverWaitsForAllStreamsToo() {
        DeviceDoubles.lack(Feature.NEW_CALLS);
        Allocator.PLAIN.lend(pointer -> {
            long stream = Cuda.newStream();
            Cuda.inPrimary(() -> Cuda.fillLate(pointer, 7, BYTES, stream));
            try (Viceroy node = Viceroy.start()) {
                assertThat(node.wrapPointer(pointer, DType.U8, BYTES).getLong(0))
                        .isEqualTo(7);
            }
        });
    }

    @Test
    void aWaitForAllStreamsDuringACaptureNamesTheCallToUse() {
        long stream = Cuda.newStream();
        try (Viceroy node = Viceroy.start()) {
            long pointer = node.allocate(GPU, DType.U8, BYTES).address();
            Cuda.call("cuStreamBeginCapture_v2", stream, 0);

            assertFails(Kind.MISUSE, "use wrapPointerOnStream", () -> node.wrapPointer(pointer, DType.U8, BYTES));

            assertThatThrownBy(() -> VendorLibrary.result(graph -> Cuda.call("cuStreamEndCapture", stream, graph)))
                    .hasMessageContaining("cuStreamEndCapture");
        }
    }

    @Test
    void virtualMemoryHasItsContextKeepCopiesInOrder() {
        Allocator.VIRTUAL.lend(pointer -> {
            try (Viceroy node = Viceroy.start()) {
                node.wrapPointer(pointer, DType.U8, BYTES).close();
            }
        });

        assertThat(VendorLibrary.result(flags -> Cuda.call("cuCtxGetFlags", flags)))
                .isEqualTo(CU_CTX_SYNC_MEMOPS);
    }
}
