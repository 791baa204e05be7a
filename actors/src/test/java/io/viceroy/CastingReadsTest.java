package io.viceroy;

import static io.viceroy.Expect.failure;
import static io.viceroy.testing.Tensors.bytesOf;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A read into a casting view gives what a read and a local cast give, and ends as any transfer does. */
class CastingReadsTest {
    private static final Duration ENDLESS = Duration.ofHours(1);
    private static final long MEBIBYTE = 1 << 20;

    @AutoClose
    private final Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();

    @AutoClose
    private final Viceroy client = Viceroy.builder().timeout(ENDLESS).start();

    @AutoClose
    private final ServerSocket mute = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());

    CastingReadsTest() throws IOException {}

    private RemoteTensor random(DType dtype, long... shape) {
        Tensor tensor = owner.allocate(dtype, shape);
        byte[] bytes = new byte[(int) tensor.byteSize()];
        new Random(bytes.length).nextBytes(bytes);
        tensor.copyFrom(bytes);
        return owner.export(tensor).handle();
    }

    /** Returns a tensor of several buffers, whose owner never answers. */
    private RemoteTensor unreachable() {
        RemoteTensor real = random(DType.F32, 4 * MEBIBYTE);
        return new RemoteTensor(
                "127.0.0.1:" + mute.getLocalPort(),
                real.incarnation(),
                real.id(),
                "w",
                real.byteSize(),
                Access.READ,
                real.layout());
    }

    private void assertCastOf(RemoteTensor source, Tensor result) {
        try (Tensor plain = client.read(source);
                Tensor expected = client.allocate(result.dtype(), source.shape())) {
            expected.casting().copyFrom(plain);
            assertThat(Arrays.mismatch(bytesOf(result), bytesOf(expected)))
                    .as("the first wrong byte")
                    .isNegative();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "tcp"})
    void readsOfAnySizeAndStridesAreCast(String transport) {
        RemoteTensor table = random(DType.F32, 3, 700, 1001);
        try (Viceroy reader = Viceroy.builder().transport(transport).start()) {
            for (String part : List.of("...", "::-1, 1:, 3:900", "1, 2, 3", "1, 5:5", "2, :9, ::7")) {
                RemoteTensor source = table.slice(part);
                Tensor result = reader.allocate(DType.BF16, source.shape());
                reader.read(source, result.casting());
                assertCastOf(source, result);
                Tensor later = reader.allocate(DType.F64, source.shape());
                reader.readAsync(source, later.casting()).await();
                assertCastOf(source, later);
            }
        }
    }

    @Test
    void rowsOfBf16AreGatheredIntoAFloatArray() {
        Tensor table = owner.allocate(DType.BF16, 3, 2);
        table.copyFrom(new float[] {1, 2, 3, 4, 5, -0.5f});
        RemoteTensor handle = owner.export(table).handle();
        float[] rows = new float[6];
        Tensor out = client.wrap(MemorySegment.ofArray(rows), DType.F32, 3, 2);

        failure(Kind.MISUSE, "destination.casting()", () -> client.gather(handle, new long[] {2, 0, 2}, out));
        failure(Kind.MISUSE, "F32[3, 2]", () -> client.gather(handle, new long[] {2, 0}, out.casting()));
        failure(Kind.MISUSE, "not a row", () -> client.gather(handle, new long[] {2, 0, 3}, out.casting()));
        assertThat(rows).containsOnly(0);

        client.gather(handle, new long[] {2, 0, 2}, out.casting());
        assertThat(rows).containsExactly(5, -0.5f, 1, 2, 5, -0.5f);
    }

    @Test
    void aCastThatDoesNotExistIsRefusedEvenIfTheBytesWouldFit() {
        RemoteTensor table = random(DType.BF16, 3, 2);
        float[] floats = new float[3];
        Tensor untyped = client.wrap(MemorySegment.ofArray(floats)).casting();
        Tensor integers = client.allocate(DType.I32, 3, 2).casting();

        failure(Kind.MISUSE, "floating-point", () -> client.read(table, untyped));
        failure(Kind.MISUSE, "floating-point", () -> client.gather(table, new long[] {2, 0, 2}, untyped));
        failure(Kind.MISUSE, "floating-point", () -> client.read(random(DType.I64, 3, 2), integers));
        failure(Kind.MISUSE, "floating-point", () -> integers.copyFrom(client.allocate(DType.F32, 3, 2)));
        assertThat(floats).containsOnly(0);
    }

    @ParameterizedTest
    @ValueSource(longs = {5, 400_000, 1_100_000})
    void rowsArePickedOnBothSides(long columns) {
        RemoteTensor table = random(DType.BF16, 4, columns);
        Tensor out = client.allocate(DType.F32, 5, columns);
        long[] from = {3, 0, 3};
        long[] to = {1, 4, 2};
        Batch batch = client.batch().read(table, from, out.casting(), to);
        from[0] = 1;
        batch.run();
        assertCastOf(table.select(0, 3), out.select(0, 1));
        assertCastOf(table.select(0, 0), out.select(0, 4));
        assertCastOf(table.select(0, 3), out.select(0, 2));
        assertThat(Arrays.equals(bytesOf(out.slice("::3")), new byte[(int) (2 * columns * Float.BYTES)]))
                .isTrue();
    }

    @Test
    void theBuffersAreSmallWhateverTheSizeOfTheRead() {
        RemoteTensor source = random(DType.F32, 8 * MEBIBYTE);
        Tensor out = client.allocate(DType.BF16, 8 * MEBIBYTE);
        long before = client.stats().get("allocated_bytes");
        client.read(source, out.casting());
        client.read(source, out.casting());
        assertThat(client.stats().get("allocated_bytes") - before).isBetween(1L, 4 * MEBIBYTE);
    }

    @Test
    void aBatchSaysWhichPartsFailedAndTheOthersSucceed() {
        Export dropped = owner.export(owner.allocate(DType.F32, MEBIBYTE));
        dropped.drop();
        RemoteTensor good = random(DType.F32, MEBIBYTE);
        Tensor cast = client.allocate(DType.F16, MEBIBYTE);
        Tensor plain = client.allocate(DType.F32, MEBIBYTE);
        Batch batch = client.batch()
                .read(good, plain)
                .read(dropped.handle(), client.allocate(DType.F16, MEBIBYTE).casting())
                .read(good, cast.casting())
                .read(dropped.handle(), client.allocate(DType.F32, MEBIBYTE));

        assertThat(failure(Kind.STALE_HANDLE, good.owner(), batch::run).failedParts())
                .containsOnlyKeys(1, 3);

        assertCastOf(good, cast);
        assertCastOf(good, plain);
    }

    @Test
    void aDeadlineACancelAnInterruptOrACloseEndsIt() {
        RemoteTensor source = unreachable();
        Tensor out = client.allocate(DType.BF16, source.shape());
        ViceroyException late =
                failure(Kind.TIMEOUT, source.owner(), () -> client.read(source, out.casting(), Duration.ofMillis(50)));
        assertThat(late.failedParts()).isEmpty();

        Transfer cancelled = client.readAsync(source, out.casting());
        cancelled.cancel();
        failure(Kind.CANCELLED, "cancelled", cancelled::await);

        Thread.currentThread().interrupt();
        failure(Kind.CANCELLED, "interrupt", () -> client.read(source, out.casting()));
        assertThat(Thread.interrupted()).isTrue();

        Transfer intoClosed = client.readAsync(source, out.casting());
        out.close();
        failure(Kind.CLOSED, "closed", intoClosed::await);
        failure(Kind.CLOSED, "closed", () -> client.read(source, out.casting()));

        Transfer ofClosedNode = client.readAsync(
                source, client.allocate(DType.BF16, source.shape()).casting());
        client.close();
        failure(Kind.CLOSED, "closed", ofClosedNode::await);
    }

    @Test
    void aDraftCannotBeCommittedWhileItRuns() {
        RemoteTensor source = unreachable();
        try (Draft draft = owner.versions("v")
                .tensor("w", DType.BF16, source.shape())
                .open()
                .begin(1)) {
            Transfer transfer = owner.readAsync(source, draft.tensor("w").casting());
            failure(Kind.MISUSE, "draft", draft::commit);
            transfer.cancel();
            failure(Kind.CANCELLED, "cancelled", transfer::await);
            draft.commit();
        }
    }

    @Test
    void itMayNotOverwriteItsOwnSource() {
        Tensor wide = owner.allocate(DType.F32, 8);
        RemoteTensor narrow = owner.export(wide).handle().bytes(0, 16).reshape(DType.BF16, 8);
        failure(Kind.MISUSE, "overlaps", () -> owner.read(narrow, wide.casting()));
    }

    @Test
    void aWriteIsNeverCast() {
        RemoteTensor target =
                owner.export(owner.allocate(DType.F16, 4), Access.READ_WRITE).handle();
        failure(
                Kind.MISUSE,
                "BF16",
                () -> client.write(client.allocate(DType.BF16, 4).casting(), target));
    }

    @Test
    void aSnapshotThatIsOvertakenFailsItsCast() {
        Versions versions = owner.versions("v")
                .tensor("w", DType.BF16, 2, 1)
                .slots(1)
                .patience(Duration.ZERO)
                .open();
        Tensor weights = owner.allocate(DType.BF16, 2, 1);
        weights.copyFrom(new float[] {1, 2});
        versions.publish(1, Map.of("w", weights));
        RemoteVersions remote = client.peer(owner.address().orElseThrow()).versions("v");
        Tensor out = client.allocate(DType.F32, 1, 1).casting();
        try (Snapshot snapshot = remote.latest()) {
            snapshot.gather(remote.tensor("w"), new long[] {1}, out);
            assertThat(out.getDouble(0, 0)).isEqualTo(2);
            versions.publish(2, Map.of("w", weights));
            failure(Kind.OVERTAKEN, "overtaken", () -> snapshot.gather(remote.tensor("w"), new long[] {1}, out));
        }
    }
}
