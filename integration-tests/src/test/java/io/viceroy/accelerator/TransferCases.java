package io.viceroy.accelerator;

import static io.viceroy.accelerator.Pair.assertFails;
import static io.viceroy.accelerator.Pair.assertSame;
import static io.viceroy.accelerator.Pair.scrambled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.viceroy.Export;
import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The contract of transfers in every pairing, on real GPUs as on the double. {@code TRANSPORTS} names those to try. */
class TransferCases {
    private static final Device GPU = Device.cuda(0);
    private static final int ROWS = 700;
    private static final int COLUMNS = 1031;

    static Stream<Arguments> pairings() {
        return Stream.of(System.getenv().getOrDefault("TRANSPORTS", "shm,tcp").split(","))
                .flatMap(transport -> {
                    Arguments toHost = Arguments.of(transport, GPU, Device.HOST);
                    // libfabric's sockets have no FI_HMEM, so no owner's device memory is reached through them.
                    return transport.equals("fabric:tcp")
                            ? Stream.of(toHost)
                            : Stream.of(
                                    toHost,
                                    Arguments.of(transport, Device.HOST, GPU),
                                    Arguments.of(transport, GPU, GPU));
                });
    }

    @ParameterizedTest
    @MethodSource("pairings")
    void theContractHolds(String transport, Device here, Device there) {
        try (Pair pair = Pair.on(transport, "preferred")) {
            for (long bytes : new long[] {1, 64, 3073, (10 << 20) + 3}) {
                try (Tensor local = pair.client().allocate(here, DType.U8, bytes);
                        Tensor remote = pair.owner().allocate(there, DType.U8, bytes)) {
                    assertThat(pair.assertMoves(local, remote)).contains("cuda:0 memory is ");
                }
            }
            pair.client()
                    .read(
                            pair.export(pair.owner().allocate(there, DType.U8, 0)),
                            pair.client().allocate(here, DType.U8, 0));
            Tensor local = scrambled(pair.client().allocate(here, DType.F32, ROWS, COLUMNS));
            Tensor remote = scrambled(pair.owner().allocate(there, DType.F32, ROWS, COLUMNS));
            viewsAndRowsTouchOnlyTheirBytes(pair, local, remote);
            anArrayIsALocalSideToo(pair, remote);
            virtualThreadsShareTheDevice(pair, local, remote);
            anEndedTransferTouchesNothing(pair, local, remote);
            rightsAndDropsHold(pair, local, remote);
        }
    }

    private static Tensor onHost(Viceroy node, Tensor tensor) {
        return node.wrap(MemorySegment.ofArray(Cuda.bytesOf(tensor)), tensor.dtype(), tensor.shape());
    }

    private static void viewsAndRowsTouchOnlyTheirBytes(Pair pair, Tensor local, Tensor remote) {
        Tensor expectedHere = onHost(pair.client(), local);
        Tensor expectedThere = onHost(pair.client(), remote);
        RemoteTensor handle = pair.export(remote.slice(0, 3, ROWS));
        Tensor exported = expectedThere.slice(0, 3, ROWS);
        pair.client().read(handle.slice("1:601:2, 5:905"), local.slice("300:0:-1, 100:1000"));
        expectedHere.slice("300:0:-1, 100:1000").copyFrom(exported.slice("1:601:2, 5:905"));
        pair.client().write(local.slice("400:410, :40:2"), handle.slice("650:660, 7:27"));
        exported.slice("650:660, 7:27").copyFrom(expectedHere.slice("400:410, :40:2"));
        long[] rows = {696, 0, 17, 18, 5};
        pair.client().gather(handle, rows, local.slice(0, 500, 505));
        pair.client().scatter(local.slice(0, 600, 605), handle, rows);
        for (int row = 0; row < rows.length; row++) {
            expectedHere.select(0, 500 + row).copyFrom(exported.select(0, rows[row]));
            exported.select(0, rows[row]).copyFrom(expectedHere.select(0, 600 + row));
        }
        assertSame(local, expectedHere);
        assertSame(remote, expectedThere);
    }

    private static void anArrayIsALocalSideToo(Pair pair, Tensor remote) {
        pair.assertMoves(pair.client().wrap(MemorySegment.ofArray(new byte[(int) remote.byteSize()])), remote);
    }

    private static void virtualThreadsShareTheDevice(Pair pair, Tensor local, Tensor remote) {
        RemoteTensor handle = pair.export(scrambled(remote));
        CompletableFuture.allOf(IntStream.range(0, ROWS / 7)
                        .mapToObj(part -> CompletableFuture.runAsync(
                                () -> pair.client()
                                        .read(
                                                handle.slice(0, 7L * part, 7L * part + 7),
                                                local.slice(0, 7L * part, 7L * part + 7)),
                                Thread::startVirtualThread))
                        .toArray(CompletableFuture<?>[]::new))
                .join();
        assertSame(local, remote);
    }

    private static void anEndedTransferTouchesNothing(Pair pair, Tensor local, Tensor remote) {
        RemoteTensor handle = pair.export(remote);
        pair.client().read(handle, local);
        Transfer transfer = pair.client().readAsync(handle, local);
        transfer.cancel();
        pair.assertReadIsOver(
                catchThrowableOfType(ViceroyException.class, transfer::await), Kind.CANCELLED, handle, local);
    }

    private static void rightsAndDropsHold(Pair pair, Tensor local, Tensor remote) {
        byte[] before = Cuda.bytesOf(remote);
        Export export = pair.owner().export(remote);
        pair.client().read(export.handle(), local);
        scrambled(local);
        assertFails(Kind.REFUSED, "read-only", () -> pair.client().write(local, export.handle()));
        export.drop();
        assertFails(Kind.STALE_HANDLE, "dropped", () -> pair.client().read(export.handle(), local));
        assertSame(remote, before);
        RemoteTensor handle = pair.export(remote);
        pair.client().write(local, handle);
        remote.close();
        assertFails(Kind.STALE_HANDLE, "dropped", () -> pair.client().write(local, handle));
    }
}
