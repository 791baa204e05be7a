package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.Direction.READ;
import static io.viceroy.internal.transport.Direction.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.ThreadMXBean;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Responder;
import io.viceroy.internal.transport.contract.Buffer;
import io.viceroy.internal.transport.contract.Bytes;
import io.viceroy.internal.transport.contract.Driver;
import io.viceroy.internal.transport.contract.Exposed;
import io.viceroy.internal.transport.contract.Link;
import io.viceroy.internal.transport.contract.Part;
import io.viceroy.internal.transport.contract.Rig;
import io.viceroy.testing.Command;
import io.viceroy.testing.GuestTests;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.management.ManagementFactory;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What is particular to verbs, on one Soft-RoCE device. */
public class OneHostCases {
    @AutoClose
    private final Rig rig = new Rig(new VerbsTransport(), TestSettings::environment, false);

    OneHostCases() throws IOException {}

    @Test
    void opensWithoutNativeAccessWhenNamed() {
        assertThat(VerbsTransportTest.Opener.run("/sys/class/infiniband", "verbs"))
                .contains("verbs on rxe0, RoCE v2");
    }

    @Test
    void namesTheDevicesWhenAskedForAnother() {
        try (Environment environment = VerbsTransportTest.environment(Settings.AUTO, "mlx5_9")) {
            assertThatThrownBy(() -> new VerbsTransport().open(environment, null))
                    .hasMessageContaining("names mlx5_9, but the devices are [rxe0]");
        }
    }

    @Test
    void keepsTheLimitOnLockedMemoryAsAnOrdinaryUser() {
        // The one capability that stays lets this user read the class path.
        Command.of("prlimit", "--memlock=" + LockedMemoryCases.LIMIT_BYTES)
                .with(List.of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"))
                .with(List.of("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"))
                .with(GuestTests.command(LockedMemoryCases.class).words())
                .run();
    }

    @Test
    void movesOneByteMoreThanTheLargestMessage() throws IOException {
        long bytes = (8 << 20) + 1;
        Link link = rig.connect();
        Exposed exposed = rig.expose(bytes, Access.READ);
        Buffer buffer = rig.buffer(bytes);
        // Past the driver, which would cut it to the channel's limits.
        Repeater repeater = new Repeater(link, Part.of(READ, buffer, link.attach(exposed), 0, bytes));
        repeater.run(1);
        Bytes.assertSame("both sides", buffer.memory(), exposed.bytes());
    }

    @Test
    void transfersAndSleepsWithoutAllocating() throws IOException {
        Link link = rig.connect();
        Exposed exposed = rig.expose(1024, Access.READ_WRITE);
        Repeater repeater = new Repeater(
                link,
                new Part(
                        WRITE,
                        rig.buffer(512),
                        Bytes.run(0, 512),
                        link.attach(exposed),
                        Bytes.grid(0, 8, 64, 16),
                        0,
                        512,
                        64));
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        // Method handles allocate while they are linked and tailored.
        Link.await("transfers that allocate nothing", () -> {
            long before = threads.getCurrentThreadAllocatedBytes();
            repeater.run(100);
            return threads.getCurrentThreadAllocatedBytes() == before;
        });
    }

    @Test
    void aStaleKeyThatMeetsALaterRegionFailsItsBoundsCheck() throws IOException {
        Exposed old = rig.expose(4096, Access.READ);
        long oldAddress = key(old).address();
        old.exposure().close();
        Exposed later = rig.expose(old.region(), old.offset(), old.length(), Access.READ);
        RemoteKey revived = new RemoteKey.Verbs(oldAddress, key(later).rkey());
        Driver driver = rig.connect().driver();
        assertThat(driver.run(Part.of(READ, rig.buffer(8), driver.channel().importKey(revived, 4096), 0, 8)))
                .isEqualTo(Outcome.REFUSED);
    }

    @Test
    void aMappedFileIsStagedAndExposedOnlyIfTheKernelPinsIt(@TempDir Path folder) throws IOException {
        try (FileChannel file = FileChannel.open(Files.write(folder.resolve("weights"), new byte[8192]))) {
            Region region = rig.owner().wrap(file.map(FileChannel.MapMode.READ_ONLY, 0, 8192, Arena.ofAuto()));
            assertThat(rig.owner().domain().reach(region)).isEqualTo(Domain.Reach.STAGED);
            try {
                rig.assertCopies(rig.connect(), READ, rig.expose(region, 0, 8192, Access.READ));
            } catch (ViceroyException e) {
                assertThat(e.kind()).isEqualTo(Kind.REFUSED);
                assertThat(e).hasMessageContainingAll("ibv_reg_mr_iova2(", "will not pin");
            }
        }
    }

    /** Neither rests on a queue pair's rights, which some drivers ignore. */
    @Test
    void aReadOnlyTokenGetsNoKeyThatWritesAndCanUseNone() throws IOException {
        Exposed exposed = rig.expose(4096, Access.READ_WRITE);
        Link reader = rig.connect(Access.READ);
        Link writer = rig.connect();
        assertThat(writer.driver().run(Part.of(WRITE, rig.buffer(8), reader.attach(exposed), 0, 8)))
                .isEqualTo(Outcome.REFUSED);
        rig.assertCopies(reader, READ, exposed);
        assertThat(reader.driver().run(Part.of(READ, rig.buffer(8), writer.attach(exposed), 0, 8)))
                .isEqualTo(Outcome.REFUSED);
    }

    @Test
    void connectingProvesThePath() {
        try (Channel channel = rig.client().domain().open(rig.owner().address())) {
            Responder responder = rig.owner().domain().accept(channel.info(), Access.READ);
            ConnectionInfo gone = responder.info();
            responder.close();
            assertThatThrownBy(() -> channel.connect(gone))
                    .isInstanceOf(IOException.class)
                    .hasMessageContainingAll("no RDMA path from rxe0", "retry counter exceeded");
        }
    }

    @Test
    void channelsAndExportsComeAndGoWithoutATrace() throws IOException {
        Region region = rig.owner().allocate(4096);
        Buffer buffer = rig.buffer(4096);
        String before = kernelResources();
        for (int round = 0; round < 500; round++) {
            boolean failing = round % 10 == 0;
            Channel channel = rig.client().domain().open(rig.owner().address());
            try (Driver driver = new Driver(channel, rig.client().domain().newPoller());
                    Responder responder = rig.owner().domain().accept(channel.info(), Access.READ);
                    Exposure exposure = rig.owner().domain().expose(region, 0, 4096, Access.READ)) {
                channel.connect(responder.info());
                assertThat(driver.run(Part.of(
                                failing ? WRITE : READ,
                                buffer,
                                channel.importKey(exposure.keyFor(responder), 4096),
                                0,
                                64)))
                        .isEqualTo(failing ? Outcome.REFUSED : Outcome.DONE);
            }
        }
        assertThat(kernelResources()).contains(" qp ").isEqualTo(before);
    }

    private static String kernelResources() {
        return Command.of("rdma", "resource", "show").run();
    }

    private static RemoteKey.Verbs key(Exposed exposed) {
        return (RemoteKey.Verbs) exposed.exposure().key();
    }
}
