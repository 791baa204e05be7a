package io.viceroy;

import static io.viceroy.Expect.eventually;
import static io.viceroy.Expect.failure;
import static io.viceroy.wire.DType.I64;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Needs;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Versions in the publisher's own tensors. */
class LendingTest {
    private static final Duration LONG = Duration.ofMinutes(1);
    private static final Duration BRIEF = Duration.ofMillis(50);

    @AutoClose
    private final Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();

    @AutoClose
    private Viceroy client = Viceroy.start();

    private final Tensor first = owner.allocate(I64, 4, 2);
    private final Tensor second = owner.allocate(I64, 3);

    private Versions.Builder lending(Duration patience) {
        return owner.versions("w")
                .lending(Map.of("first", first, "second", second))
                .patience(patience);
    }

    private void use(String transport) {
        if (transport.equals("shm")) {
            Needs.linux();
        }
        client.close();
        client = Viceroy.builder().transport(transport).start();
    }

    private RemoteVersions remote() {
        return client.peer(owner.address().orElseThrow()).versions("w");
    }

    /** Sets every element to the number. */
    private void step(Versions versions, long number) {
        versions.reclaim();
        for (Tensor tensor : List.of(first, second)) {
            tensor.copyFrom(LongStream.generate(() -> number)
                    .limit(tensor.layout().elementCount())
                    .toArray());
        }
        versions.lend(number);
    }

    private static long[] longs(Tensor tensor) {
        long[] values = new long[(int) tensor.layout().elementCount()];
        tensor.copyTo(values);
        return values;
    }

    private long stat(String name) {
        return owner.stats().get(name);
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "shm"})
    void everyStepIsReadFromTheSameExports(String transport) {
        use(transport);
        Versions versions = lending(LONG).open();
        RemoteVersions remote = remote();
        failure(Kind.NOT_FOUND, "no version has been committed", remote::latest);
        Tensor column = client.allocate(I64, 4);
        Tensor rows = client.allocate(I64, 2, 2);
        SnapshotBatch batch = client.snapshotBatch().read(remote.tensor("first").select(1, 1), column);

        for (long number = 0; number < 4; number++) {
            step(versions, number);
            try (Snapshot snapshot = remote.after(number - 1, LONG)) {
                batch.run(snapshot);
                snapshot.gather(remote.tensor("first"), new long[] {3, 0}, rows);
                assertThat(longs(column)).containsOnly(number);
                assertThat(longs(rows)).containsOnly(number);
                assertThat(longs(snapshot.read("second"))).containsOnly(number);
            }
            assertThat(remote.numbers()).containsExactly(number);
            assertThat(stat("exports")).isEqualTo(3);
            assertThat(stat("registered_bytes")).isEqualTo(first.byteSize() + second.byteSize() + Long.BYTES);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "shm"})
    void aReclaimOvertakesReadersOnceThePatienceIsOver(String transport) {
        use(transport);
        Versions versions = lending(BRIEF).open();
        step(versions, 1);
        RemoteVersions remote = remote();
        Snapshot snapshot = remote.latest();
        Snapshot forBatch = remote.latest();
        assertThat(longs(snapshot.read("first"))).containsOnly(1);

        versions.reclaim();

        failure(Kind.OVERTAKEN, "version 1 was overtaken", () -> snapshot.read("second"));
        SnapshotBatch batch = client.snapshotBatch().read(remote.tensor("second"), client.allocate(I64, 3));
        failure(Kind.OVERTAKEN, "version 1 was overtaken", () -> batch.run(forBatch));
        failure(Kind.OVERTAKEN, "past version 1", () -> remote.at(1));
        assertThat(versions.numbers()).isEmpty();
        assertThat(stat("readers_overtaken")).isEqualTo(2);
    }

    @Test
    void aReclaimWaitsForItsReadersAndNewOnesWaitForTheNextVersion() {
        Versions versions = lending(LONG).open();
        step(versions, 1);
        RemoteVersions remote = remote();
        Snapshot snapshot = remote.latest();

        CompletableFuture<?> next = CompletableFuture.runAsync(() -> step(versions, 2), Thread::startVirtualThread);
        eventually("the reclaim to wait", () -> remote.numbers().isEmpty());
        CompletableFuture<Snapshot> late = CompletableFuture.supplyAsync(remote::latest, Thread::startVirtualThread);
        assertThat(longs(snapshot.read("first"))).containsOnly(1);
        assertThat(next).isNotDone();
        snapshot.close();

        assertThat(longs(late.join().read("first"))).containsOnly(2);
    }

    @Test
    void aReclaimThatIsCutShortLeavesTheVersionLent() {
        Versions versions = lending(LONG).open();
        step(versions, 1);
        Snapshot snapshot = remote().latest();

        failure(
                Kind.TIMEOUT,
                "the reclaim of 'w' was still waiting",
                () -> Deadline.in(BRIEF).run(versions::reclaim));
        Thread.currentThread().interrupt();
        failure(Kind.CANCELLED, "interrupted", versions::reclaim);
        assertThat(Thread.interrupted()).isTrue();

        assertThat(versions.numbers()).containsExactly(1L);
        assertThat(longs(snapshot.read("first"))).containsOnly(1);
        snapshot.close();
        step(versions, 2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "shm"})
    void aReaderThatRacesAnImpatientLenderNeverGetsAMixture(String transport) {
        use(transport);
        Versions versions = lending(Duration.ZERO).open();
        RemoteVersions remote = remote();
        Tensor one = client.allocate(I64, 4, 2);
        Tensor other = client.allocate(I64, 3);
        SnapshotBatch batch =
                client.snapshotBatch().read(remote.tensor("first"), one).read(remote.tensor("second"), other);
        long last = 300;
        CompletableFuture<?> lender = CompletableFuture.runAsync(
                () -> LongStream.rangeClosed(1, last).forEach(number -> step(versions, number)),
                Thread::startVirtualThread);

        for (long seen = 0; seen < last; ) {
            try (Snapshot snapshot = remote.after(seen, LONG)) {
                batch.run(snapshot);
                seen = snapshot.number();
                assertThat(longs(one)).containsOnly(seen);
                assertThat(longs(other)).containsOnly(seen);
            } catch (ViceroyException e) {
                assertThat(e.kind()).isEqualTo(Kind.OVERTAKEN);
            }
        }
        lender.join();
    }

    @Test
    void viewsOfOneStorageShareExportsThatExposeNoGap() {
        byte[] bytes = new byte[20_000];
        new Random(1).nextBytes(bytes);
        Tensor storage = owner.wrap(MemorySegment.ofArray(bytes));
        Map<String, Tensor> tensors = new LinkedHashMap<>();
        for (int index = 2999; index >= 0; index--) {
            tensors.put("t" + index, storage.bytes(4L * index, 4).reshape(DType.F16, 2));
        }
        tensors.put("tied", tensors.get("t7"));
        tensors.put("overlapping", storage.bytes(11_992, 16).reshape(I64, 2));
        tensors.put("odd", storage.bytes(15_001, 7));
        tensors.put("after the odd", storage.bytes(15_008, 8).reshape(I64));
        tensors.put("packed", storage.bytes(18_000, 6).reshape(DType.F6_E2M3, 2, 4));
        tensors.put("empty", owner.allocate(DType.F32, 0, 4));
        Versions versions = owner.versions("w").lending(tensors).open();
        versions.lend(1);

        assertThat(stat("exports")).isEqualTo(5);
        assertThat(stat("registered_bytes")).isEqualTo(12_008 + 7 + 8 + 6 + Long.BYTES);
        RemoteVersions remote = remote();
        assertThat(remote.tensors().keySet())
                .containsExactlyElementsOf(tensors.keySet())
                .isEqualTo(versions.tensorNames());
        SnapshotBatch batch = client.snapshotBatch();
        Map<String, Tensor> copies = new HashMap<>();
        remote.tensors().forEach((name, tensor) -> {
            copies.put(name, client.allocate(tensor.dtype(), tensor.shape()));
            batch.read(tensor, copies.get(name));
        });
        batch.run(remote.latest());
        tensors.forEach((name, tensor) -> {
            assertThat(copies.get(name).shape()).isEqualTo(tensor.shape());
            assertThat(copies.get(name).byteBuffer()).as(name).isEqualTo(tensor.byteBuffer());
        });
    }

    @Test
    void misuseLosesNoVersion() {
        Versions versions = lending(Duration.ZERO).open();
        versions.reclaim();
        failure(Kind.MISUSE, "cannot be negative", () -> versions.lend(-1));
        step(versions, 5);

        failure(Kind.MISUSE, "version 5 of 'w' is still lent", () -> versions.lend(6));
        failure(Kind.MISUSE, "are lent, and have no slot", versions::begin);
        failure(Kind.MISUSE, "are lent, and have no slot", () -> versions.publish(6, Map.of("first", first)));
        failure(Kind.MISUSE, "there are versions of 'w' already", lending(LONG)::open);
        assertThat(longs(remote().at(5).read("first"))).containsOnly(5);

        versions.reclaim();
        versions.reclaim();
        failure(Kind.MISUSE, "version 5 is not after version 5", () -> versions.lend(5));
        step(versions, 6);
        assertThat(longs(remote().at(6).read("first"))).containsOnly(6);

        Versions inSlots = owner.versions("other").tensor("t", I64).open();
        failure(Kind.MISUSE, "have slots of their own", () -> inSlots.lend(1));
        failure(Kind.MISUSE, "have slots of their own", inSlots::reclaim);
    }

    @Test
    void aSetThatCannotBeLentLeavesNothingBehind() {
        failure(Kind.MISUSE, "'t' is a view", () -> lending(LONG).lending(Map.of("t", first.transpose(0, 1))));
        failure(Kind.MISUSE, "another node", () -> lending(LONG).lending(Map.of("t", client.allocate(8))));
        failure(Kind.MISUSE, "declared twice", () -> lending(LONG).lending(Map.of("first", second)));
        failure(Kind.MISUSE, "has no slots", lending(LONG).slots(2)::open);
        failure(Kind.MISUSE, "has no slots", lending(LONG).device(Device.HOST)::open);
        failure(Kind.MISUSE, "has no slots", lending(LONG).tensor("t", I64)::open);
        second.close();
        failure(Kind.CLOSED, "'second' is closed", lending(LONG)::open);

        assertThat(stat("exports")).isZero();
        owner.versions("w").lending(Map.of("first", first)).open().lend(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "shm"})
    void closingTheSetGivesTheTensorsBack(String transport) {
        use(transport);
        Versions versions = lending(LONG).open();
        step(versions, 1);
        Snapshot snapshot = remote().latest();
        snapshot.read("first").close();

        versions.close();

        assertThat(stat("exports")).isZero();
        failure(Kind.STALE_HANDLE, "dropped", () -> snapshot.read("first"));
        failure(Kind.CLOSED, "are closed", versions::reclaim);
        step(lending(LONG).open(), 1);
        assertThat(longs(remote().latest().read("first"))).containsOnly(1);
    }

    @Test
    void closingALentTensorClosesTheSet() {
        Versions versions = lending(LONG).open();
        step(versions, 1);
        RemoteVersions remote = remote();
        Snapshot snapshot = remote.latest();
        snapshot.read("second").close();

        second.close();

        failure(Kind.CLOSED, "the lent tensor 'second'", versions::reclaim);
        failure(Kind.STALE_HANDLE, "closed these versions", remote::latest);
        first.setLong(2, 0, 0);
        assertThatThrownBy(() -> snapshot.read("first"))
                .isInstanceOfSatisfying(
                        ViceroyException.class, e -> assertThat(e.kind()).isIn(Kind.STALE_HANDLE, Kind.OVERTAKEN));
        eventually("the other exports to end", () -> stat("exports") == 0);
        versions.close();
    }

    @Test
    void closingTheSetEndsAReclaimThatWaits() {
        Versions versions = lending(LONG).open();
        step(versions, 1);
        Snapshot _ = remote().latest();
        CompletableFuture<?> reclaim = CompletableFuture.runAsync(
                () -> failure(Kind.CLOSED, "closed", versions::reclaim), Thread::startVirtualThread);
        eventually("the reclaim to wait", () -> versions.numbers().isEmpty());

        versions.close();

        reclaim.join();
    }

    @Test
    void closingTheNodeEndsTheLoan() {
        Versions versions = lending(LONG).open();
        step(versions, 1);
        Snapshot snapshot = remote().latest();
        Tensor copy = snapshot.read("first");

        owner.close();

        assertThatThrownBy(() -> snapshot.read(snapshot.source().tensor("first"), copy))
                .isInstanceOf(ViceroyException.class);
        failure(Kind.CLOSED, "closed", versions::reclaim);
        versions.close();
    }
}
