package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.rig.ChildJvm;
import io.viceroy.rig.Hold;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Proxy;
import io.viceroy.rig.Proxy.Flow;
import io.viceroy.rig.Setup;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What shm can share, and what is left when it has. */
abstract class Sharing extends Stage {
    Sharing() {
        super(Medium.SHM);
    }

    private static RemoteTensor publishArray(NodeProcess owner) {
        return owner.call(host -> host.publish(
                "array", SECOND.fill(host.node().wrap(MemorySegment.ofArray(new byte[PAGE]))), Access.READ));
    }

    private static RemoteTensor publishWrapped(NodeProcess owner) {
        return owner.call(host -> host.publish(
                "wrapped", SECOND.fill(host.node().wrap(Arena.ofAuto().allocate(PAGE))), Access.READ_WRITE));
    }

    @Test
    void wrappedMemoryIsReadThroughTheKernelAndWrittenByTcp() {
        NodeProcess owner = process(Setup.LISTENING.and(ANY_TRANSPORT));
        Viceroy client = node(ANY_TRANSPORT);
        int bytes = bulkBytes();
        RemoteTensor wrapped = owner.call(host -> host.publish(
                "wrapped", FIRST.fill(host.node().wrap(Arena.ofAuto().allocate(bytes))), Access.READ_WRITE));

        assertReads(client, wrapped, FIRST);
        client.write(SECOND.fill(client.allocate(bytes)), wrapped);
        assertReads(client, wrapped, SECOND);

        assertThat(client.explain(wrapped).transport()).isEqualTo("shm");
        assertThat(client.explain(wrapped).reason()).contains("through the kernel", "wrapped memory");
        assertThat(owner.stats()).containsEntry("bytes_served", 0L).containsEntry("bytes_accepted", (long) bytes);
        owner.dropAndMark("wrapped");
        assertFails(Kind.STALE_HANDLE, () -> client.read(wrapped));
        assertFails(Kind.STALE_HANDLE, () -> client.write(client.allocate(bytes), wrapped));
    }

    @Test
    void aLargeReadOfAFrozenOwnerDoesWithoutItsOtherStripesChannel() {
        NodeProcess owner = owner();
        Viceroy client = node(Setup.of("progress-threads", 2).and(Setup.of("timeout", "8s")));
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        client.read(handle.bytes(0, PAGE)).close();
        owner.jvm().freeze();

        assertReads(client, handle, FIRST);

        owner.jvm().thaw();
    }

    @Test
    void aFrozenOwnersWordIsAddedTo() {
        NodeProcess owner = owner();
        Viceroy client = client();
        RemoteTensor counter =
                owner.call(host -> host.publish("n", host.node().allocate(DType.I64), Access.READ_WRITE));
        client.read(counter).close();
        owner.jvm().freeze();

        assertThat(client.fetchAndAdd(counter, 3)).isZero();
        assertThat(client.compareAndSwap(counter, 3, 4)).isEqualTo(3);

        owner.jvm().kill();
        assertFails(Kind.PEER_LOST, () -> client.fetchAndAdd(counter, 1));
    }

    @Test
    void memoryThatCannotBeSharedGoesByTcpBesideMemoryThatCan() {
        NodeProcess owner = process(Setup.LISTENING.and(ANY_TRANSPORT));
        Viceroy client = node(ANY_TRANSPORT);
        RemoteTensor allocated = owner.publish("allocated", PAGE, FIRST);
        RemoteTensor wrapped = publishArray(owner);
        Tensor one = client.allocate(PAGE);
        Tensor other = client.allocate(PAGE);

        client.batch().read(wrapped, other).read(allocated, one).run();

        FIRST.assertIn(one);
        SECOND.assertIn(other);
        assertThat(client.explain(allocated).transport()).isEqualTo("shm");
        assertThat(client.explain(wrapped).transport()).isEqualTo("tcp");
        assertThat(client.explain(wrapped).reason()).contains("an array");
        eventually(() -> assertThat(owner.stats()).containsEntry("bytes_served", (long) PAGE));
    }

    @Test
    void aWriteLostOnTcpHoldsShmBackUntilTheOwnerSaysThatItCannotLand() {
        Proxied link = ownerBehind(closing(new Proxy()), ANY_TRANSPORT);
        Viceroy client = node(ANY_TRANSPORT);
        RemoteTensor allocated = link.owner().publish("allocated", PAGE, FIRST);
        RemoteTensor wrapped = publishWrapped(link.owner());
        Tensor local = client.read(allocated);
        client.write(SECOND.fill(client.allocate(PAGE)), wrapped);
        Duration brief = Duration.ofMillis(300);
        Hold data = link.proxy().hold(Flow.DATA_TO_OWNER);
        Hold word = link.proxy().hold(Flow.CONTROL_TO_OWNER);
        assertFails(Kind.TIMEOUT, () -> client.write(local, wrapped, brief));
        data.awaitBytes(PAGE);

        assertFails(Kind.TIMEOUT, () -> client.write(THIRD.fill(local), allocated, brief));
        link.owner().assertHolds("allocated", FIRST);

        word.close();
        client.write(local, allocated);
        data.releaseToTheEnd();
        link.owner().assertHolds("allocated", THIRD);
        link.owner().assertHolds("wrapped", SECOND);
    }

    @Test
    void peersOnTcpAndShmShareACounterWithItsOwner() {
        int each = 500;
        NodeProcess owner = process(Setup.LISTENING.and(ANY_TRANSPORT));
        RemoteTensor counter =
                owner.call(host -> host.publish("n", host.node().allocate(DType.I64), Access.READ_WRITE));
        Viceroy overShm = client();
        Viceroy overTcp = node(builder -> builder.transport("tcp"));
        assertThat(overShm.explain(counter).transport()).isEqualTo("shm");
        assertThat(overTcp.explain(counter).transport()).isEqualTo("tcp");

        // The owner's own thread counts in the upper half, for as long as the peers do in the lower.
        CompletableFuture<Long> owners = owner.submit(host -> {
            MemorySegment word = host.tensor("n").segment();
            long added = 1;
            while ((int) (long) ValueLayout.JAVA_LONG.varHandle().getAndAdd(word, 0L, 1L << 32) < 4 * each) {
                added++;
            }
            return added;
        });
        List<CompletableFuture<List<Integer>>> tickets = Stream.of(overShm, overTcp, overShm, overTcp)
                .map(peer -> supplyInBackground(() -> Stream.generate(() -> (int) peer.fetchAndAdd(counter, 1))
                        .limit(each)
                        .toList()))
                .toList();

        assertThat(tickets.stream()
                        .flatMap(some -> await(some).stream())
                        .sorted()
                        .toList())
                .isEqualTo(IntStream.range(0, 4 * each).boxed().toList());
        long total = (await(owners) << 32) + 4L * each;
        assertThat(List.of(overShm, overTcp))
                .allMatch(peer -> peer.read(counter).getLong() == total);
    }

    @Test
    void aKilledReaderOfVersionsCostsTheirOwnerNoPatience() {
        Viceroy owner = node(Setup.LISTENING);
        Map<String, Tensor> weights = Map.of("w", owner.allocate(MIB));
        Versions versions = owner.versions("v")
                .tensorsLike(weights)
                .slots(1)
                .patience(Duration.ofHours(1))
                .open();
        versions.publish(weights);
        String address = owner.address().orElseThrow();
        NodeProcess reader = process(Setup.DEFAULTS);
        reader.run(host -> host.node().peer(address).versions("v").latest().read("w"));
        CompletableFuture<Long> next = supplyInBackground(() -> versions.publish(weights));
        eventually(() -> assertThat(versions.numbers()).isEmpty());
        assertThat(next).isNotDone();

        reader.jvm().kill();

        assertThat(await(next)).isEqualTo(2);
        versions.close();
        assertThat(owner.stats()).containsEntry("exports", 0L).containsEntry("readers_overtaken", 0L);
    }

    @Test
    void namedShmNeverFallsBack() {
        NodeProcess owner = process(Setup.LISTENING.and(ANY_TRANSPORT));
        RemoteTensor wrapped = publishWrapped(owner);
        Viceroy client = client();

        assertThat(assertFails(Kind.REFUSED, () -> client.read(publishArray(owner))))
                .hasMessageContaining("an array");
        assertThat(assertFails(Kind.REFUSED, () -> client.write(client.read(wrapped), wrapped)))
                .hasMessageContaining("no writes");
    }

    @Test
    void aKilledOwnerLeavesNoFileAndNoMapping(@TempDir Path temporary) {
        ChildJvm jvm = new ChildJvm(List.of(), List.of("-Djava.io.tmpdir=" + temporary));
        NodeProcess owner = closing(NodeProcess.startIn(jvm, medium.setup().and(Setup.LISTENING)));
        assertReads(client(), owner.publish("w", MIB, FIRST), FIRST);
        List<String> owners = sharedFiles(jvm.pid());
        long self = ProcessHandle.current().pid();
        assertThat(sharedFiles(self)).containsAnyElementsOf(owners);

        jvm.kill();

        assertThat(owners).allMatch(file -> file.startsWith("/memfd:"));
        assertThat(temporary).isEmptyDirectory();
        eventually(() -> assertThat(sharedFiles(self)).doesNotContainAnyElementsOf(owners));
    }

    /** Returns the files that a process has mapped to write to. */
    private static List<String> sharedFiles(long pid) {
        try {
            return Files.readAllLines(Path.of("/proc/" + pid + "/maps")).stream()
                    .filter(line -> line.contains(" rw-s ") && line.contains("/"))
                    .map(line -> line.substring(line.indexOf('/')))
                    .toList();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
