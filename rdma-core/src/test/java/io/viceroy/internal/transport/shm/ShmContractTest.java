package io.viceroy.internal.transport.shm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import com.sun.management.ThreadMXBean;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.signal.SignalDeclined;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.DirectAccess;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.contract.Buffer;
import io.viceroy.internal.transport.contract.Bytes;
import io.viceroy.internal.transport.contract.Driver;
import io.viceroy.internal.transport.contract.Exposed;
import io.viceroy.internal.transport.contract.Link;
import io.viceroy.internal.transport.contract.Part;
import io.viceroy.internal.transport.contract.TransportContract;
import io.viceroy.testing.Needs;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;

/** The contract, and what shm promises beyond it. */
class ShmContractTest extends TransportContract {
    @Override
    protected Transport transport() {
        Needs.linux();
        return new ShmTransport();
    }

    @Override
    public RemoteKey forge(RemoteKey key) {
        RemoteKey.Shm real = (RemoteKey.Shm) key;
        return new RemoteKey.Shm(real.descriptor(), UUID.randomUUID(), real.offset(), real.access());
    }

    @Override
    protected boolean needsPort() {
        return false;
    }

    @Test
    void refusesAClientWhoseFlagItCannotSee() throws IOException {
        var real = (ConnectionInfo.Shm) rig().connect().driver().channel().info();
        for (ConnectionInfo client : List.of(
                new ConnectionInfo.Shm(real.pid(), real.descriptor(), UUID.randomUUID(), real.index(), real.ticket()),
                new ConnectionInfo.Shm(Integer.MAX_VALUE, real.descriptor(), real.mark(), real.index(), real.ticket()),
                new ConnectionInfo.Shm(real.pid(), 0, real.mark(), real.index(), real.ticket()),
                new ConnectionInfo.Shm(real.pid(), real.descriptor(), real.mark(), Integer.MAX_VALUE, real.ticket()),
                new ConnectionInfo.Shm(real.pid(), real.descriptor(), real.mark(), real.index(), real.ticket() + 2),
                new ConnectionInfo.Tcp(UUID.randomUUID()))) {
            assertThatThrownBy(() -> rig().owner().domain().accept(client, Access.READ_WRITE))
                    .isInstanceOfSatisfying(
                            ViceroyException.class, e -> assertThat(e.kind()).isEqualTo(Kind.REFUSED));
        }
    }

    @Test
    void refusesAKeyThatReachesOutsideItsSlab() throws IOException {
        Channel channel = rig().connect().driver().channel();
        RemoteKey key = rig().expose(8, Access.READ).exposure().key();
        assertThatThrownBy(() -> channel.importKey(key, Long.MAX_VALUE)).hasMessageContaining("outside");
    }

    @Test
    void aFenceInACopyWaitsForItAndStopsTheNext() throws IOException {
        Link link = rig().connect();
        Part write = small(Direction.WRITE, link);
        assertThat(MidCopy.run(
                        link.driver().channel(),
                        write,
                        () -> assertThat(link.responder().fence()).isFalse()))
                .isEqualTo(Outcome.DONE);
        assertThat(link.responder().fence()).isTrue();
        assertThat(link.driver().run(write)).isEqualTo(Outcome.UNSENT);
    }

    @Test
    void aCopyThatTheOwnerDidNotWaitForIsNotDone() throws IOException {
        Link link = rig().connect();
        assertThat(MidCopy.run(link.driver().channel(), small(Direction.READ, link), link.responder()::close))
                .isEqualTo(Outcome.UNSENT);
    }

    @Test
    void aDirectCopyKeepsToBoundsRightsKeysAndFences() throws IOException {
        Link link = rig().connect();
        RemoteRegion writable = link.attach(rig().expose(8, Access.READ_WRITE));
        RemoteRegion readOnly = link.attach(rig().expose(8, Access.READ));
        MemorySegment local = MemorySegment.ofArray(new byte[8]);

        assertThat(writable.directAccess().copy(Direction.WRITE, local, 0, 0, 8))
                .isEqualTo(Outcome.DONE);
        assertThat(writable.directAccess().copy(Direction.WRITE, local, 0, 1, 8))
                .isEqualTo(Outcome.UNSENT);
        assertThat(writable.directAccess().copy(Direction.WRITE, local, 0, -1, 8))
                .isEqualTo(Outcome.UNSENT);
        assertThat(readOnly.directAccess().copy(Direction.WRITE, local, 0, 0, 8))
                .isEqualTo(Outcome.UNSENT);
        assertThat(readOnly.directAccess().copy(Direction.READ, local, 0, 0, 8)).isEqualTo(Outcome.DONE);

        readOnly.close();
        assertThat(readOnly.directAccess().copy(Direction.READ, local, 0, 0, 8)).isEqualTo(Outcome.UNSENT);
        assertThat(link.responder().fence()).isTrue();
        assertThat(writable.directAccess().copy(Direction.WRITE, local, 0, 0, 8))
                .isEqualTo(Outcome.UNSENT);
    }

    @Test
    void aClosedRespondersSlotDoesNotLetItsClientBackIn() throws IOException {
        Link old = rig().connect();
        Part write = small(Direction.WRITE, old);
        old.responder().close();
        Link later = rig().connect();
        assertThat(((ConnectionInfo.Shm) later.responder().info()).index())
                .isEqualTo(((ConnectionInfo.Shm) old.responder().info()).index());
        assertThat(old.driver().run(write)).isEqualTo(Outcome.UNSENT);
    }

    @Test
    @SuppressWarnings("MustBeClosedChecker") // It is closed too early on purpose.
    void aWrappedArenaThatClosesUnderALongCopyCrashesNothing() throws IOException {
        Link link = rig().connect();
        Arena arena = Arena.ofShared();
        Buffer buffer = new Buffer(arena.allocate(1 << 20), Registration.NONE);
        Part read = Part.of(Direction.READ, buffer, link.attach(rig().expose(1 << 20, Access.READ)), 0, 1 << 20);
        assertThat(MidCopy.run(link.driver().channel(), read, arena::close)).isEqualTo(Outcome.UNSENT);
        assertThat(link.responder().fence()).isTrue();
    }

    @Test
    void mapsASlabOnceForAllChannelsAndUnmapsItWithTheLastKey() throws IOException {
        List<RemoteRegion> targets = new ArrayList<>();
        Exposed first = rig().expose(100, Access.READ);
        String slab = first.region().sharedPlace().slab().toString();
        for (int i = 0; i < 3; i++) {
            targets.add(rig().connect().attach(rig().expose(100, Access.READ)));
        }
        for (RemoteRegion target : targets) {
            assertThat(mappings(slab)).as("the owner's and the client's").isEqualTo(2);
            target.close();
        }
        assertThat(mappings(slab)).isOne();
    }

    private static long mappings(String name) throws IOException {
        return Files.readAllLines(Path.of("/proc/self/maps")).stream()
                .filter(line -> line.contains(name))
                .count();
    }

    @Test
    void aFlushWakesTheChannelsWatcher() throws IOException {
        Link link = rig().connect();
        Driver driver = link.driver();
        driver.poller().watch(driver.channel());
        assertThat(driver.poll()).isFalse();
        driver.start(List.of(small(Direction.READ, link)));
        assertTimeoutPreemptively(Driver.PATIENCE, () -> driver.poller().sleep(FOREVER_MILLIS));
    }

    @Test
    void aWarmChannelAllocatesNothing() throws IOException {
        Link link = rig().connect();
        Channel channel = link.driver().channel();
        Buffer buffer = rig().buffer(200_000);
        RemoteRegion target = link.attach(rig().expose(200_000, Access.READ_WRITE));
        Part[] parts = {
            Part.of(Direction.READ, buffer, target, 0, 8),
            Part.of(Direction.WRITE, buffer, target, 0, 200_000),
            new Part(Direction.READ, buffer, Bytes.run(0, 64), target, Bytes.grid(0, 8, 8, 100), 0, 64, 8)
        };
        Channel.Completions ignore = (_, _) -> {};
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        Link.await(
                "a round without allocation",
                () -> assertDoesNotThrow(() -> {
                    long before = threads.getCurrentThreadAllocatedBytes();
                    for (int i = 0; i < 300; i++) {
                        channel.post(parts[i % parts.length]);
                        channel.flush();
                        channel.poll(ignore);
                    }
                    return threads.getCurrentThreadAllocatedBytes() == before;
                }));
    }

    private Exposed privateMemory(long bytes) {
        MemorySegment memory = Arena.ofAuto().allocate(bytes + 16);
        Bytes.scramble(memory);
        return rig().expose(rig().owner().wrap(memory), 8, bytes, Access.READ);
    }

    @Test
    void readsPrivateMemoryInAnyShapeIntoNativeMemoryOrAnArray() throws IOException {
        // More spans than one system call takes, and more bytes than the buffer that stands in for an array.
        List<Pieces> shapes = List.of(
                Bytes.run(7, 600_000),
                Bytes.grid(3, 200, 3000, 231),
                Bytes.grid(690_000, 120, 5000, -130),
                Bytes.rows(Bytes.run(0, 150_000), 160_000, 3, 0, 1, 2));
        Link link = rig().connect();
        Exposed exposed = privateMemory(700_000);
        for (MemorySegment memory :
                List.of(Arena.ofAuto().allocate(700_000), MemorySegment.ofArray(new byte[700_000]))) {
            for (Pieces local : shapes) {
                for (Pieces remote : shapes) {
                    Bytes.scramble(memory);
                    rig().assertCopies(
                                    link,
                                    Direction.READ,
                                    rig().buffer(rig().client().wrap(memory)),
                                    local,
                                    exposed,
                                    remote,
                                    500_001);
                }
            }
        }
    }

    @Test
    void aReadOfPrivateMemoryKeepsToItsBoundsAndDoesNotOutlastAFence() throws IOException {
        Link link = rig().connect();
        RemoteRegion target = link.attach(privateMemory(8));
        for (long offset : new long[] {-1, 1}) {
            assertThat(link.driver().run(Part.of(Direction.READ, rig().buffer(8), target, offset, 8)))
                    .isEqualTo(Outcome.REFUSED);
        }

        assertThat(MidCopy.run(
                        link.driver().channel(),
                        Part.of(Direction.READ, rig().buffer(8), target, 0, 8),
                        () -> assertThat(link.responder().fence()).isFalse()))
                .isEqualTo(Outcome.UNSENT);
    }

    @Test
    void privateMemoryThatTheKernelWillNotReadIsRefusedWithItsReason() throws IOException {
        Channel channel = rig().connect().driver().channel();

        assertThatThrownBy(() -> channel.importKey(new RemoteKey.ProcessMemory(8), 8))
                .isInstanceOfSatisfying(
                        ViceroyException.class, e -> assertThat(e.kind()).isEqualTo(Kind.REFUSED))
                .hasMessageContaining("Bad address");
    }

    @Test
    void aDirectAtomicKeepsToBoundsRightsKeysAndFences() throws Exception {
        Link link = rig().connect();
        Region words = rig().owner().allocate(24);
        RemoteRegion dropped = link.attach(rig().expose(words, 8, 8, Access.READ_WRITE));
        DirectAccess writable =
                link.attach(rig().expose(words, 8, 12, Access.READ_WRITE)).directAccess();
        DirectAccess readOnly =
                link.attach(rig().expose(words, 8, 8, Access.READ)).directAccess();
        dropped.close();

        assertThat(writable.applyAtomic(SignalKind.FETCH_AND_ADD, 0, 5, 0)).isZero();
        assertThat(writable.applyAtomic(SignalKind.COMPARE_AND_SWAP, 0, 5, 7)).isEqualTo(5);
        for (long offset : new long[] {-8, 4, 8}) {
            assertDeclines(writable, offset);
        }
        assertDeclines(readOnly, 0);
        assertDeclines(dropped.directAccess(), 0);
        link.fenceAtOwner();
        assertDeclines(writable, 0);
        assertThat(words.segment().toArray(ValueLayout.JAVA_LONG)).containsExactly(0, 7, 0);
    }

    private static void assertDeclines(DirectAccess export, long offset) {
        assertThatThrownBy(() -> export.applyAtomic(SignalKind.FETCH_AND_ADD, offset, 1, 0))
                .isInstanceOf(SignalDeclined.class);
    }

    private Part small(Direction direction, Link link) throws IOException {
        return Part.of(direction, rig().buffer(8), link.attach(rig().expose(8, Access.READ_WRITE)), 0, 8);
    }
}
