package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Draft;
import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.SnapshotBatch;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.rig.Eventually;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Setup;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** A reader gets one version or an error, and never holds the owner up for longer than its patience. */
abstract class WholeVersions extends Stage {
    private static final List<String> TENSORS = List.of("a", "b", "c", "d");
    private static final int READERS = 3;

    WholeVersions(Medium medium) {
        super(medium);
    }

    private static Versions open(Viceroy owner, long tensorBytes, Duration patience) {
        Versions.Builder builder = owner.versions("w").patience(patience);
        TENSORS.forEach(name -> builder.tensor(name, DType.U8, tensorBytes));
        return builder.open();
    }

    /** No byte of a version is that of the version which had its slot before. */
    private static void commit(Versions versions, long number) {
        try (Draft draft = versions.begin(number)) {
            TENSORS.forEach(name -> draft.tensor(name).segment().fill((byte) number));
            draft.commit();
        }
    }

    private static SnapshotBatch readAll(Viceroy client, RemoteVersions remote, Tensor out, int times) {
        SnapshotBatch batch = client.snapshotBatch();
        for (int part = 0; part < times * TENSORS.size(); part++) {
            int index = part % TENSORS.size();
            batch.read(remote.tensor(TENSORS.get(index)), out.select(0, index));
        }
        return batch;
    }

    private static void assertWhole(Tensor out, long number) {
        assertThat(out.segment().get(ValueLayout.JAVA_BYTE, 0)).isEqualTo((byte) number);
        assertThat(MemorySegment.mismatch(out.segment(), 0, out.byteSize() - 1, out.segment(), 1, out.byteSize()))
                .as("the first byte that is not of version %d", number)
                .isEqualTo(-1);
    }

    @Test
    void noReaderSeesAMixtureOfAThousandVersions() {
        long last = medium.scaled(1000);
        long bytes = 16L * PAGE;
        NodeProcess owner = owner();
        owner.run(host -> commit(host.keep("w", open(host.node(), bytes, Duration.ZERO)), 0));
        Viceroy client = client();
        RemoteVersions remote = client.peer(owner.address()).versions("w");
        AtomicInteger whole = new AtomicInteger();
        List<CompletableFuture<Void>> readers = IntStream.range(0, READERS)
                .mapToObj(reader -> inBackground(() -> follow(client, remote, reader, last, whole)))
                .toList();

        // In bursts, so that readers are neither always overtaken nor never.
        for (long from = 1; from <= last; from += 5) {
            long first = from;
            owner.run(host -> LongStream.range(first, first + 5)
                    .forEach(number -> commit(host.kept("w", Versions.class), number)));
            int before = whole.get();
            while (whole.get() == before && readers.stream().noneMatch(CompletableFuture::isDone)) {
                LockSupport.parkNanos(100_000);
            }
        }

        readers.forEach(NodeProcess::await);
        assertThat(owner.stats().get("readers_overtaken")).isPositive();
    }

    /** Reads each snapshot again and again until it is overtaken, so that a read is under way when that happens. */
    private static void follow(Viceroy client, RemoteVersions remote, int style, long last, AtomicInteger whole) {
        Tensor out =
                client.allocate(DType.U8, TENSORS.size(), remote.tensor("a").byteSize());
        SnapshotBatch batch = readAll(client, remote, out, 1);
        for (long seen = -1; seen < last; ) {
            try (Snapshot snapshot = remote.after(seen, Eventually.PATIENCE)) {
                seen = snapshot.number();
                do {
                    switch (style) {
                        case 0 -> batch.run(snapshot);
                        case 1 -> batch.submit(List.of(snapshot)).await();
                        default ->
                            IntStream.range(0, TENSORS.size())
                                    .forEach(index ->
                                            snapshot.read(remote.tensor(TENSORS.get(index)), out.select(0, index)));
                    }
                    assertWhole(out, seen);
                    whole.incrementAndGet();
                } while (seen < last - 1);
            } catch (ViceroyException e) {
                assertThat(e.kind()).as(e.getMessage()).isEqualTo(Kind.OVERTAKEN);
            }
        }
    }

    @Test
    void aReaderFrozenInTheMiddleOfAReadIsOvertaken() {
        long bytes = bulkBytes() / TENSORS.size();
        // So many that the reader is nearly always in a copy, and not between two runs.
        int times = medium.scaled(20);
        Duration patience = Duration.ofMillis(100);
        Viceroy owner = node(Setup.LISTENING);
        Versions versions = open(owner, bytes, patience);
        String address = owner.address().orElseThrow();
        commit(versions, 1);
        NodeProcess reader = process(Setup.DEFAULTS);
        CompletableFuture<Void> reading = reader.submit(host -> {
            RemoteVersions remote = host.node().peer(address).versions("w");
            Tensor out = host.node().allocate(DType.U8, TENSORS.size(), bytes);
            SnapshotBatch batch = readAll(host.node(), remote, out, times);
            try (Snapshot snapshot = remote.latest()) {
                while (true) {
                    batch.run(snapshot);
                    assertWhole(out, 1);
                }
            }
        });
        awaitTraffic(reader::stats);
        reader.jvm().freeze();

        long startNanos = System.nanoTime();
        LongStream.rangeClosed(2, 5).forEach(number -> commit(versions, number));
        assertThat(Duration.ofNanos(System.nanoTime() - startNanos)).isGreaterThanOrEqualTo(patience);
        assertThat(owner.stats()).containsEntry("readers_overtaken", 1L);

        reader.jvm().thaw();
        assertThat(assertFails(Kind.OVERTAKEN, () -> await(reading))).hasMessageContaining("destination is undefined");
        reader.run(host ->
                assertWhole(host.node().peer(address).versions("w").latest().read("d"), 5));
    }

    @Test
    void aReaderThatIsCutOffHoldsNothingAndIsStillToldTheTruth() {
        Proxied link = proxiedOwner();
        link.owner().run(host -> commit(host.keep("w", open(host.node(), PAGE, Duration.ofHours(1))), 1));
        Viceroy client = client();
        Snapshot snapshot = client.peer(link.proxy().address()).versions("w").latest();
        assertWhole(snapshot.read("a"), 1);

        link.proxy().flap();
        link.owner().run(host -> commit(host.kept("w", Versions.class), 2));
        eventually(() -> assertThat(client.stats()).containsEntry("peers", 0L));
        assertWhole(snapshot.read("b"), 1);
        link.owner().run(host -> commit(host.kept("w", Versions.class), 3));

        assertFails(Kind.OVERTAKEN, () -> snapshot.read("c"));
    }
}
