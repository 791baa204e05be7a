package io.viceroy.accelerator;

import static io.viceroy.accelerator.Pair.assertFails;
import static io.viceroy.accelerator.Pair.assertSame;
import static io.viceroy.accelerator.Pair.scrambled;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Viceroy beside an application's own kernels, allocators, contexts and graphs, on real GPUs as on the mock. */
class ApplicationCases {
    private static final Device GPU = Device.cuda(0);
    private static final long BYTES = Allocator.BYTES;
    private static final long GLOBAL_CAPTURE = 0;

    static Stream<Arguments> allocatorsAndTransports() {
        return Stream.of(Allocator.values())
                .flatMap(allocator -> VersionCases.transports().map(transport -> Arguments.of(allocator, transport)));
    }

    @ParameterizedTest
    @MethodSource("allocatorsAndTransports")
    void aKernelOfAPointersLastTenantDoesNotOverwriteARead(Allocator allocator, String transport) {
        long stream = Cuda.newStream();
        allocator.lend(pointer -> {
            try (Pair pair = Pair.on(transport)) {
                Tensor remote = scrambled(pair.owner().allocate(BYTES));
                RemoteTensor handle = pair.export(remote);
                Cuda.call("cuCtxSynchronize");
                Cuda.inPrimary(() -> Cuda.fillLate(pointer, 7, BYTES, stream));

                Tensor mine = pair.client().wrapPointer(pointer, DType.U8, BYTES);
                pair.client().read(handle, mine);

                Cuda.call("cuStreamSynchronize", stream);
                assertSame(mine, remote);
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void memoryOfEachAllocatorIsExportedWholeAndInShortRanges(Allocator allocator) {
        allocator.lend(pointer -> {
            try (Pair pair = Pair.on("auto")) {
                for (long[] range : new long[][] {{0, BYTES}, {512, 100}}) {
                    pair.assertMoves(
                            pair.client().allocate(GPU, DType.U8, range[1]),
                            pair.owner().wrapPointer(pointer + range[0], DType.U8, range[1]));
                }
            }
        });
    }

    @Test
    void aShapeThatReachesBeyondWhatIsMappedIsRefused() {
        Allocator.VIRTUAL.lend(pointer -> {
            try (Viceroy node = Viceroy.start()) {
                assertFails(Kind.MISUSE, "no memory is mapped", () -> node.wrapPointer(pointer, DType.U8, BYTES + 1));
            }
        });
    }

    @Test
    void anEmptyTensorNeedsNoAddress() {
        try (Pair pair = Pair.on("auto")) {
            Tensor declared = pair.client().wrapPointer(GPU, 0, DType.F32, 0, 8);
            Tensor found = pair.owner().wrapPointer(0, DType.F32, 0, 8);

            pair.client().read(pair.export(found), declared);
            pair.client().read(pair.export(pair.owner().wrapPointer(GPU, 0, DType.F32, 0, 8)), declared);
            found.copyFrom(declared);

            assertThat(List.of(declared.device(), found.device())).containsExactly(GPU, Device.HOST);
            assertFails(Kind.MISUSE, "is not memory of", () -> pair.client().wrapPointer(GPU, 0, DType.F32, 1));
        }
    }

    @Test
    void theStreamsOfAnotherContextAreWaitedFor() {
        Cuda.withOwnContext(context -> {
            long pointer = VendorLibrary.result(made -> Cuda.callIn(context, "cuMemAlloc_v2", made, BYTES));
            long stream = VendorLibrary.result(made -> Cuda.callIn(context, "cuStreamCreate", made, 1));
            try (Pair pair = Pair.on("auto")) {
                Cuda.in(context, () -> Cuda.fillLate(pointer, 1, BYTES, stream));
                Tensor theirs = pair.owner().wrapPointer(pointer, DType.U8, BYTES);
                assertThat(theirs.getLong(BYTES - 1)).isEqualTo(1);

                Cuda.in(context, () -> Cuda.fillLate(pointer, 2, BYTES, 0));
                theirs.awaitStream(0);
                assertThat(theirs.getLong(BYTES - 1)).isEqualTo(2);

                Cuda.in(context, () -> Cuda.fillLate(pointer, 3, BYTES, stream));
                theirs.awaitStream(stream);
                assertThat(theirs.getLong(BYTES - 1)).isEqualTo(3);

                pair.assertMoves(pair.client().allocate(GPU, DType.U8, BYTES), theirs);
            }
            Cuda.callIn(context, "cuMemFree_v2", pointer);
        });
    }

    @Test
    void theDefaultStreamOfTheCallersContextIsWaitedForIfTheMemoryHasNone() {
        Allocator.VIRTUAL.lend(pointer -> Cuda.withOwnContext(context -> {
            try (Viceroy node = Viceroy.start()) {
                Tensor tensor = node.wrapPointer(pointer, DType.U8, BYTES);
                Cuda.in(context, () -> {
                    Cuda.fillLate(pointer, 4, BYTES, 0);
                    tensor.awaitStream(0);
                });
                assertThat(tensor.getLong(BYTES - 1)).isEqualTo(4);
            }
        }));
    }

    @ParameterizedTest
    @MethodSource("io.viceroy.accelerator.VersionCases#transports")
    void aGraphIsCapturedWhileTransfersRun(String transport) {
        long captured = Cuda.newStream();
        long other = Cuda.newStream();
        long pointer = Cuda.allocate(BYTES);
        byte[] sent = new byte[(int) BYTES];
        byte[] received = new byte[(int) BYTES];

        Cuda.call("cuStreamBeginCapture_v2", captured, GLOBAL_CAPTURE);
        try (Pair pair = Pair.on(transport)) {
            Cuda.call("cuMemsetD8Async", pointer, 7, BYTES, captured);
            Tensor remote = scrambled(pair.owner().allocate(GPU, DType.U8, BYTES));
            Tensor mine = pair.client().wrapPointerOnStream(pointer, other, DType.U8, BYTES);
            pair.client().read(pair.export(remote), mine);
            mine.acquire();
            remote.copyTo(sent);
            mine.copyTo(received);
            assertFails(Kind.MISUSE, "being captured", () -> mine.awaitStream(captured));
        } finally {
            Cuda.call(
                    "cuGraphDestroy", VendorLibrary.result(graph -> Cuda.call("cuStreamEndCapture", captured, graph)));
            Cuda.call("cuMemFree_v2", pointer);
        }

        assertThat(Arrays.mismatch(sent, received)).isEqualTo(-1);
    }

    @ParameterizedTest
    @CsvSource({"host, cuda:0", "cuda:0, host", "cuda:0, cuda:0"})
    void columnsAreCopiedAsByCuMemcpy2d(String from, String to) {
        try (Viceroy node = Viceroy.start()) {
            Tensor source = scrambled(node.allocate(Device.of(from), DType.BF16, 300, 1024))
                    .slice("::2, 256:384");
            Tensor ours = node.allocate(Device.of(to), DType.BF16, 150, 512);
            Tensor theirs = node.allocate(Device.of(to), DType.BF16, 150, 512);

            ours.slice(":, 8:136").copyFrom(source);
            Cuda.copyRows(theirs.slice(":, 8:136"), source);

            assertSame(ours, theirs);
        }
    }
}
