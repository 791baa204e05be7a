package io.viceroy.accelerator;

import static io.viceroy.accelerator.Pair.assertFails;
import static io.viceroy.accelerator.Pair.assertSame;
import static io.viceroy.accelerator.Pair.scrambled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.rig.ChildJvm;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tensors on a GPU, real or the double's, within one node and between two processes. */
class TensorCases {
    private static final Device GPU = Device.cuda(0);

    /** In the other process, where it outlives a call and so holds its keys. */
    private static Viceroy client;

    @AutoClose
    private final Viceroy node = Viceroy.builder().listen("127.0.0.1:0").start();

    @Test
    void aNewTensorIsZeroedAndClosedToTheHost() {
        Tensor tensor = node.allocate(GPU, DType.F32, 3, 5);
        assertThat(tensor.select(0, 1).device()).isEqualTo(GPU);
        assertThat(tensor.select(0, 1).address()).isEqualTo(tensor.address() + 20);
        assertSame(tensor, new byte[60]);
        assertFails(Kind.MISUSE, "the host cannot touch cuda:0 memory", tensor::segment);
        assertFails(Kind.MISUSE, "no cuda:99", () -> node.allocate(Device.cuda(99), DType.U8, 1));
        assertFails(Kind.OUT_OF_RESOURCES, "on cuda:0", () -> node.allocate(GPU, DType.U8, 1L << 45));
        tensor.close();
        assertFails(Kind.CLOSED, "closed", () -> tensor.getDouble(0, 0));
    }

    @ParameterizedTest
    @ValueSource(strings = {"F4", "F6_E2M3", "BF16", "F32"})
    void elementsAndArraysAreAsOnTheHost(DType dtype) {
        Tensor host = node.allocate(dtype, 4, 8);
        Tensor device = node.allocate(GPU, dtype, 4, 8);
        for (Tensor tensor : List.of(host, device)) {
            tensor.slice(0, 1, 2).copyFrom(new float[] {1, 2, 3, 4, -1, -2, -3, -4});
            tensor.setDouble(1.5, 1, 5);
            tensor.setDouble(0.5, 3, 7);
        }
        assertSame(device, host);
        float[] row = new float[8];
        device.select(0, 1).copyTo(row);
        assertThat(row).containsExactly(1, 2, 3, 4, -1, 1.5f, -3, -4);
        assertThat(device.getDouble(1, 6)).isEqualTo(-3);
    }

    @Test
    void castsToFromAndOnTheDeviceAreAsOnTheHost() {
        Tensor single = scrambled(node.allocate(DType.F32, 300, 1001));
        Tensor half = node.allocate(DType.BF16, 300, 1000);
        half.casting().copyFrom(single.slice(":, 1:"));
        Tensor singleThere = node.allocate(GPU, DType.F32, 300, 1001);
        singleThere.copyFrom(single);
        for (Device from : List.of(Device.HOST, GPU)) {
            for (Device to : List.of(Device.HOST, GPU)) {
                Tensor source = from.equals(GPU) ? singleThere : single;
                Tensor copied = node.allocate(to, DType.BF16, 300, 1000);
                copied.casting().copyFrom(source.slice(":, 1:"));
                assertSame(copied, half);
                Tensor read = node.allocate(to, DType.BF16, 300, 1000);
                node.read(node.export(source).handle().slice(":, 1:"), read.casting());
                assertSame(read, half);
            }
        }
    }

    @Test
    void piecesOfMixedKindsAreJoinedAndSplitOrNotTouched() {
        Tensor strided = scrambled(node.allocate(GPU, DType.U8, 50, 40)).slice(":, 3:13");
        Tensor array = scrambled(node.wrap(MemorySegment.ofArray(new byte[1_500_000])));
        Tensor host = scrambled(node.allocate(100_000));
        Tensor whole = node.allocate(GPU, DType.U8, 1_600_500);
        assertFails(Kind.MISUSE, "the pieces have 1600000", () -> whole.copyFrom(List.of(array, host)));
        assertSame(whole, new byte[1_600_500]);
        whole.copyFrom(List.of(array, strided, host));
        byte[] middle = new byte[500];
        strided.copyTo(middle);
        assertSame(whole.bytes(0, 1_500_000), array);
        assertSame(whole.bytes(1_500_000, 500), middle);
        assertSame(whole.bytes(1_500_500, 100_000), host);
        Tensor first = node.allocate(500);
        Tensor closed = node.allocate(1_600_000);
        closed.close();
        assertFails(Kind.CLOSED, "closed", () -> whole.copyTo(List.of(first, closed)));
        assertSame(first, new byte[500]);
        Tensor rest = node.allocate(GPU, DType.U8, 1_600_000);
        whole.copyTo(List.of(first, rest));
        assertSame(first, whole.bytes(0, 500));
        assertSame(rest, whole.bytes(500, 1_600_000));
    }

    @Test
    void aForeignPointerIsDetectedAndOrderedAgainstItsStream() {
        long pointer = Cuda.allocate(4096);
        long stream = VendorLibrary.result(made -> Cuda.call("cuStreamCreate", made, 1));
        try (Tensor tensor = node.wrapPointer(pointer + 96, DType.U8, 4000)) {
            assertThat(tensor.device()).isEqualTo(GPU);
            Cuda.call("cuMemsetD8Async", pointer, 7, 4096, stream);
            tensor.awaitStream(stream);
            assertThat(tensor.getLong(3999)).isEqualTo(7);
        }
        assertFails(Kind.MISUSE, "outside their allocation", () -> node.wrapPointer(pointer, DType.U8, 1L << 30));
        assertFails(
                Kind.MISUSE, "is not memory of cuda:1", () -> node.wrapPointer(Device.cuda(1), pointer, DType.U8, 1));
        Cuda.call("cuMemFree_v2", pointer);
        Tensor host = scrambled(node.allocate(100));
        try (Tensor same = node.wrapPointer(host.address(), DType.U8, 100)) {
            assertThat(same.device()).isEqualTo(Device.HOST);
            assertSame(same, host);
        }
    }

    @Test
    void anotherProcessReachesItByIpcUntilTheDrop() {
        Tensor tensor = scrambled(node.allocate(GPU, DType.U8, 1 << 20));
        Export export = node.export(tensor.bytes(1000, 500_000), Access.READ_WRITE);
        RemoteTensor handle = export.handle();
        byte[] expected = Cuda.bytesOf(tensor);
        System.arraycopy(expected, 1000, expected, 251_000, 250_000);
        try (ChildJvm other = new ChildJvm(List.of(), List.of())) {
            String way = other.submit(() -> {
                        client = Viceroy.start();
                        Tensor half = client.allocate(Device.cuda(0), DType.U8, 250_000);
                        client.read(handle.bytes(0, 250_000), half);
                        client.write(half, handle.bytes(250_000, 250_000));
                        return client.explain(handle).reason();
                    })
                    .join();
            assertThat(way).startsWith("shm").contains("cuda:0 memory is shared by its driver's IPC");
            assertSame(tensor, expected);
            export.drop();
            assertThat(other.submit(() -> catchThrowableOfType(ViceroyException.class, () -> client.read(handle))
                                    .kind())
                            .join())
                    .isEqualTo(Kind.STALE_HANDLE);
        }
    }

    @Test
    void anAtomicIsRefused() {
        RemoteTensor word =
                node.export(node.allocate(GPU, DType.I64), Access.READ_WRITE).handle();
        assertFails(Kind.MISUSE, "cannot touch cuda:0 memory", () -> node.fetchAndAdd(word, 1));
    }
}
