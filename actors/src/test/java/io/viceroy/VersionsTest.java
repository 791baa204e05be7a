package io.viceroy;

import static io.viceroy.Expect.eventually;
import static io.viceroy.Expect.failure;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Versions as their owner and a reader use them. The scenario suite has the faults, on every transport. */
class VersionsTest {
    private static final Duration LONG = Duration.ofMinutes(1);
    private static final Duration BRIEF = Duration.ofMillis(50);

    private final Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
    private final Viceroy client = Viceroy.start();
    private final Peer peer = client.peer(owner.address().orElseThrow());

    @AfterEach
    void close() {
        client.close();
        owner.close();
    }

    private Versions.Builder table(String name) {
        return owner.versions(name).tensor("rows", DType.I64, 4, 2).patience(Duration.ZERO);
    }

    /** Element {@code i} of version {@code n} is {@code 100 n + i}. */
    private static void commit(Versions versions, long number) {
        try (Draft draft = versions.begin(number)) {
            draft.tensor("rows")
                    .copyFrom(LongStream.range(0, 8).map(i -> 100 * number + i).toArray());
            draft.commit();
        }
    }

    private static long[] longs(Tensor tensor) {
        long[] values = new long[(int) tensor.layout().elementCount()];
        tensor.copyTo(values);
        return values;
    }

    private static Thread blockedIn(Runnable call) {
        Thread thread = Thread.ofPlatform().start(call);
        eventually("the thread to wait", () -> thread.getState().name().endsWith("WAITING"));
        return thread;
    }

    @Test
    void aSnapshotReadsSlicesAndGathersItsOwnVersion() {
        Versions versions = table("t").open();
        RemoteVersions remote = peer.versions("t");
        VersionedTensor rows = remote.tensor("rows");
        failure(Kind.NOT_FOUND, "no version has been committed", remote::latest);
        commit(versions, 0);
        Snapshot first = remote.latest();
        commit(versions, 7);

        assertThat(remote.numbers()).containsExactly(0L, 7L).isEqualTo(versions.numbers());
        assertThat(longs(first.read("rows"))).containsExactly(0, 1, 2, 3, 4, 5, 6, 7);
        try (Snapshot second = remote.latest()) {
            assertThat(second.number()).isEqualTo(7);
            assertThat(longs(second.read(rows.slice("1:3, 1")))).containsExactly(703, 705);
            Tensor picked = client.allocate(DType.I64, 2, 2);
            second.gather(rows, new long[] {3, 0}, picked);
            assertThat(longs(picked)).containsExactly(706, 707, 700, 701);
        }
        assertThat(remote.at(0).number()).isZero();
        failure(Kind.OVERTAKEN, "past version 3, and holds [0, 7]", () -> remote.at(3));
        failure(Kind.NOT_FOUND, "the latest is 7", () -> remote.at(8));
        first.close();
        failure(Kind.CLOSED, "is closed", () -> first.read("rows"));
    }

    @Test
    void tensorsOfEveryDtypeAndOfNoSizeShareASlot() {
        Map<String, Tensor> tensors = new TreeMap<>();
        for (DType dtype : DType.values()) {
            Tensor tensor = owner.allocate(dtype, 3, 4);
            tensor.segment().fill((byte) (1 + tensors.size()));
            tensors.put(dtype.name(), tensor);
        }
        tensors.put("empty", owner.allocate(DType.F32, 0, 4));
        tensors.put("scalar", owner.allocate(DType.I64));
        assertThat(owner.versions("all").tensorsLike(tensors).open().publish(tensors))
                .isEqualTo(1);

        try (Snapshot snapshot = peer.versions("all").latest()) {
            assertThat(snapshot.source().tensors().keySet()).containsExactlyElementsOf(tensors.keySet());
            tensors.forEach((name, tensor) -> {
                Tensor copy = snapshot.read(name);
                assertThat(copy.layout()).isEqualTo(tensor.layout());
                assertThat(copy.byteBuffer()).isEqualTo(tensor.byteBuffer());
            });
        }
    }

    @Test
    void aReaderWaitsForTheNextVersionOrForANumber() {
        Versions versions = table("t").slots(3).open();
        RemoteVersions remote = peer.versions("t");
        commit(versions, 1);
        failure(Kind.TIMEOUT, "no version 2 or later within 50 ms", () -> remote.after(1, BRIEF));

        // More than a link's window of requests, which waiting must not fill.
        List<CompletableFuture<Snapshot>> waits = IntStream.range(0, 300)
                .mapToObj(_ -> CompletableFuture.supplyAsync(() -> remote.at(3, LONG), Thread::startVirtualThread))
                .toList();
        CompletableFuture<Snapshot> next =
                CompletableFuture.supplyAsync(() -> remote.after(1, LONG), Thread::startVirtualThread);
        CompletableFuture<ViceroyException> skipped = CompletableFuture.supplyAsync(
                () -> failure(Kind.OVERTAKEN, "past version 2", () -> remote.at(2, LONG)), Thread::startVirtualThread);
        assertThat(remote.numbers()).containsExactly(1L);
        commit(versions, 3);

        assertThat(waits).allMatch(wait -> wait.join().number() == 3);
        assertThat(next.join().number()).isEqualTo(3);
        assertThat(skipped).succeedsWithin(LONG);
    }

    @Test
    void theVersionsOfAnOwnerThatResumesAtALowerNumberAreNewer() {
        try (Versions before = table("t").open()) {
            commit(before, 100);
            peer.versions("t").latest().close();
        }
        Versions versions = table("t").open();
        commit(versions, 51);
        RemoteVersions remote = peer.versions("t");
        failure(Kind.TIMEOUT, "no version 102 or later", () -> remote.after(101, BRIEF));

        assertThat(remote.after(100, LONG).number()).isEqualTo(51);
        // As nothing was read from that snapshot, the caller is still at 100.
        Snapshot retry = remote.after(100, LONG);
        retry.read(remote.tensors().values().iterator().next());

        failure(Kind.TIMEOUT, "no version 101 or later", () -> remote.after(100, BRIEF));
        failure(Kind.TIMEOUT, "no version 61 or later", () -> peer.versions("t").after(60, BRIEF));
        failure(Kind.TIMEOUT, "no version 71 or later", () -> remote.after(70, BRIEF));
        failure(Kind.TIMEOUT, "no version 52 or later", () -> peer.versions("t").after(51, BRIEF));
    }

    @Test
    void theReadersThatHoldAPublisherUpAreLoggedButNotAtEveryStep() {
        Versions versions =
                table("held").slots(1).patience(Duration.ofMillis(1)).open();
        RemoteVersions remote = peer.versions("held");
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        PrintStream console = System.err;
        System.setErr(new PrintStream(log, true, UTF_8));
        try {
            for (long number = 1; number <= 5; number++) {
                commit(versions, number);
                remote.latest();
            }
        } finally {
            System.setErr(console);
        }

        assertThat(log.toString(UTF_8).lines().filter(line -> line.contains("overtakes")))
                .singleElement()
                .asString()
                .endsWith("Version 2 of 'held' overtakes the readers of version 1: process %d at 127.0.0.1"
                        .formatted(ProcessHandle.current().pid()));
    }

    @Test
    void aWaitThatWasGivenUpHoldsNothing() throws InterruptedException {
        Versions versions = table("t").slots(1).open();
        RemoteVersions remote = peer.versions("t");
        failure(Kind.TIMEOUT, "no version 1 within", () -> remote.at(1, BRIEF));
        CompletableFuture<ViceroyException> cancelled = new CompletableFuture<>();
        Thread reader =
                blockedIn(() -> cancelled.complete(failure(Kind.CANCELLED, "interrupted", () -> remote.at(1, LONG))));
        reader.interrupt();
        reader.join();
        assertThat(cancelled).isCompleted();
        assertThat(remote.numbers()).isEmpty();

        commit(versions, 1);
        commit(versions, 2);

        assertThat(owner.stats()).containsEntry("readers_overtaken", 0L);
    }

    @Test
    void theOwnerWaitsForAReaderAndLetsNoOtherIn() throws InterruptedException {
        Versions versions = table("t").patience(LONG).open();
        RemoteVersions remote = peer.versions("t");
        commit(versions, 1);
        Snapshot held = remote.latest();
        commit(versions, 2);

        Thread trainer = blockedIn(() -> commit(versions, 3));
        eventually("the slot to be wanted", () -> versions.numbers().equals(List.of(2L)));
        failure(Kind.OVERTAKEN, "holds [2]", () -> remote.at(1));
        assertThat(longs(held.read("rows"))).startsWith(100);
        held.close();
        trainer.join();

        assertThat(remote.numbers()).containsExactly(2L, 3L);
        assertThat(owner.stats()).containsEntry("readers_overtaken", 0L);
    }

    @Test
    void aSlotThatNobodyReadsGoesFirst() {
        Versions versions = table("t").slots(3).open();
        commit(versions, 1);
        Snapshot slow = peer.versions("t").latest();
        LongStream.rangeClosed(2, 9).forEach(number -> commit(versions, number));

        assertThat(versions.numbers()).containsExactly(1L, 8L, 9L);
        assertThat(longs(slow.read("rows"))).startsWith(100);
    }

    @Test
    void aReaderIsOvertakenWhenTheDraftBeginsEvenIfItIsAbandoned() {
        Versions versions = table("t").slots(1).open();
        RemoteVersions remote = peer.versions("t");
        commit(versions, 1);
        Snapshot slow = remote.latest();

        versions.begin().close();

        failure(Kind.OVERTAKEN, "the destination is undefined", () -> slow.read("rows"));
        assertThat(owner.stats()).containsEntry("readers_overtaken", 1L).containsEntry("open_snapshots", 0L);
        CompletableFuture<Snapshot> latest = CompletableFuture.supplyAsync(remote::latest, Thread::startVirtualThread);
        commit(versions, 2);
        assertThat(latest.join().number()).isEqualTo(2);
    }

    @Test
    void aDraftCanStartFromTheLatestVersion() {
        Versions versions = table("t").open();
        try (Draft draft = versions.begin()) {
            failure(Kind.MISUSE, "no other slot", draft::copyLatest);
        }
        commit(versions, 1);
        Draft draft = versions.begin().copyLatest();
        draft.tensor("rows").setLong(-1, 0, 1);
        draft.commit();

        assertThat(longs(peer.versions("t").at(2).read("rows"))).startsWith(100, -1, 102);
        failure(Kind.CLOSED, "has ended", () -> draft.tensor("rows"));
    }

    @Test
    void oneBatchRunsAgainstEverySnapshotOfSeveralSets() {
        Versions two = table("two").open();
        Versions three = table("three").slots(3).open();
        RemoteVersions left = peer.versions("two");
        RemoteVersions right = peer.versions("three");
        Tensor out = client.allocate(DType.I64, 2, 2);
        long[] picked = {3};
        SnapshotBatch batch = client.snapshotBatch()
                .read(left.tensor("rows").select(0, 1), out.select(0, 0))
                .read(right.tensor("rows"), picked, out, new long[] {1});
        Arrays.fill(picked, 0);

        for (long step = 1; step <= 14; step++) {
            commit(two, step);
            commit(three, step);
            try (Snapshot one = left.at(step);
                    Snapshot other = right.at(step)) {
                if (step % 2 == 0) {
                    batch.run(one, other);
                } else {
                    batch.submit(List.of(other, one), LONG).await();
                }
            }
            assertThat(longs(out)).containsExactly(100 * step + 2, 100 * step + 3, 100 * step + 6, 100 * step + 7);
        }

        List<Snapshot> both = List.of(left.latest(), right.latest());
        failure(Kind.MISUSE, "no snapshot of it", () -> batch.run(both.getFirst()));
        failure(Kind.MISUSE, "two snapshots", () -> batch.run(both.getFirst(), left.at(13), both.getLast()));
        failure(Kind.MISUSE, "this snapshot has no", () -> both.getFirst().read(right.tensor("rows")));
        commit(two, 15);
        commit(two, 16);
        failure(Kind.OVERTAKEN, "'two' on", batch.submit(both)::await);
        List<Snapshot> fresh = List.of(left.latest(), right.latest());
        three.close();
        assertThat(failure(Kind.STALE_HANDLE, "dropped", () -> batch.run(fresh)).failedParts())
                .isEmpty();
    }

    @Test
    void aHundredThousandTensorsCostOneExportASlot() {
        int count = 100_000;
        Versions.Builder builder = owner.versions("many");
        IntStream.range(0, count).forEach(index -> builder.tensor("t" + index, DType.I64));
        Versions versions = builder.open();
        RemoteVersions remote = peer.versions("many");
        Tensor out = client.allocate(DType.I64, count);
        SnapshotBatch batch = client.snapshotBatch();
        IntStream.range(0, count).forEach(index -> batch.read(remote.tensor("t" + index), out.select(0, index)));

        for (long step = 1; step <= 3; step++) {
            long[] values = LongStream.range(step, step + count).toArray();
            try (Draft draft = versions.begin(step)) {
                IntStream.range(0, count)
                        .forEach(index -> draft.tensor("t" + index).setLong(values[index]));
                draft.commit();
            }
            try (Snapshot snapshot = remote.latest()) {
                batch.run(snapshot);
            }
            assertThat(longs(out)).isEqualTo(values);
        }
        assertThat(owner.stats()).containsEntry("exports", 3L);
    }

    @Test
    void aWrongCallCostsNoVersion() {
        Versions versions = table("t").slots(1).open();
        commit(versions, 5);
        Tensor rows = owner.allocate(DType.I64, 4, 2);
        Tensor closed = owner.allocate(DType.I64, 4, 2);
        closed.close();

        failure(Kind.MISUSE, "5 is not after version 5", () -> versions.begin(5));
        failure(Kind.MISUSE, "negative", () -> versions.begin(-1));
        failure(Kind.MISUSE, "lacks 'rows'", () -> versions.publish(Map.of()));
        failure(Kind.MISUSE, "'x' is not a tensor of 't'", () -> versions.publish(Map.of("rows", rows, "x", rows)));
        failure(Kind.MISUSE, "declared as I64[4, 2]", () -> versions.publish(Map.of("rows", rows.transpose(0, 1))));
        failure(Kind.CLOSED, "closed", () -> versions.publish(Map.of("rows", closed)));
        failure(Kind.MISUSE, "versions of 't' already", table("t")::open);
        failure(Kind.MISUSE, "declared twice", () -> table("u").tensor("rows", DType.U8));
        failure(Kind.MISUSE, "1 to 64 slots", () -> table("u").slots(0));
        failure(Kind.MISUSE, "does not listen", client.versions("u")::open);
        failure(Kind.OUT_OF_RESOURCES, "", table("u").tensor("huge", DType.U8, 1L << 55)::open);
        failure(Kind.NOT_FOUND, "no versions", () -> peer.versions("u"));
        failure(Kind.NOT_FOUND, "no tensor 'x'", () -> peer.versions("t").tensor("x"));

        assertThat(longs(peer.versions("t").at(5).read("rows"))).startsWith(500);
        try (Draft _ = versions.begin()) {
            failure(Kind.MISUSE, "a draft is open", versions::begin);
        }
    }

    @Test
    void closingEndsEveryWaitAndFreesTheName() {
        Versions versions = table("t").slots(1).patience(LONG).open();
        RemoteVersions remote = peer.versions("t");
        commit(versions, 1);
        Snapshot snapshot = remote.latest();
        CompletableFuture<?> reader = CompletableFuture.runAsync(
                () -> failure(Kind.STALE_HANDLE, "closed these versions", () -> remote.after(1, LONG)),
                Thread::startVirtualThread);
        CompletableFuture<?> trainer = CompletableFuture.runAsync(
                () -> failure(Kind.CLOSED, "closed", versions::begin), Thread::startVirtualThread);
        eventually("the trainer to wait", () -> versions.numbers().isEmpty());

        versions.close();

        assertThat(CompletableFuture.allOf(reader, trainer)).succeedsWithin(LONG);
        assertThat(owner.stats()).containsEntry("exports", 0L).containsEntry("allocated_bytes", 0L);
        commit(table("t").open(), 1);
        versions.close();
        failure(Kind.STALE_HANDLE, "dropped", () -> snapshot.read("rows"));
        failure(Kind.STALE_HANDLE, "closed these versions", remote::latest);
        assertThat(peer.versions("t").numbers()).containsExactly(1L);
    }
}
