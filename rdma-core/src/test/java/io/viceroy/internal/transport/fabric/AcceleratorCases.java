package io.viceroy.internal.transport.fabric;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.device.Devices;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.PeerToPeer;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.contract.Bytes;
import io.viceroy.internal.transport.contract.Exposed;
import io.viceroy.internal.transport.contract.Link;
import io.viceroy.internal.transport.contract.Rig;
import io.viceroy.internal.transport.contract.Side;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.DeviceDoubles;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every kind of memory on the mock's efa, which aborts unless it is named by its iface and device. */
class AcceleratorCases {
    private static final int BYTES = 300_000;
    private static final Layout LAYOUT = Layout.of(DType.U8, BYTES);

    @AutoClose
    private final Environment environment = Nodes.environment("fabric");

    @AutoClose
    private final Memory memory = new Memory(environment);

    private final Devices devices = new Devices(memory, new DevicePolicy(PeerToPeer.ENABLED, false));

    @ParameterizedTest
    @ValueSource(strings = {"cuda:1", "rocm:1", "level-zero:65536", "neuron:3", "synapse-ai:2"})
    void bytesMoveInEveryPairing(String name) throws IOException {
        Device device = Device.of(name);
        long there = DeviceDoubles.allocate(device.kind(), device.index(), BYTES);
        long here = DeviceDoubles.allocate(device.kind(), device.index(), BYTES);
        try (LocalTensor remote = devices.wrap(device, there, LAYOUT);
                LocalTensor local = devices.wrap(device, here, LAYOUT);
                LocalTensor remoteHost = memory.allocate(LAYOUT);
                LocalTensor localHost = memory.allocate(LAYOUT);
                Rig rig = new Rig(new FabricTransport(), () -> Nodes.environment("fabric:efa", "rdmap0"), false)) {
            assertThat(rig.client().domain().reach(local.region())).isEqualTo(Domain.Reach.REGISTERED);
            assertMoves(rig, local, remote);
            assertMoves(rig, localHost, remote);
            assertMoves(rig, local, remoteHost);
        }
        DeviceDoubles.free(there);
        DeviceDoubles.free(here);
    }

    @Test
    void virtualMemoryIsALocalSide() throws IOException {
        long pointer = DeviceDoubles.allocate("cuda-virtual", 0, BYTES);
        try (LocalTensor local = devices.wrap(pointer, LAYOUT);
                LocalTensor remote = memory.allocate(LAYOUT);
                Rig rig = new Rig(new FabricTransport(), () -> Nodes.environment("fabric:efa", "rdmap0"), false)) {
            assertMoves(rig, local, remote);
        }
        DeviceDoubles.free(pointer);
    }

    @ParameterizedTest
    @CsvSource({"-22, libcudart.so", "-95, has no GPUDirect RDMA"})
    void cudaMemoryIsRefusedWhereLibfabricCouldNotLeaveItToTheDevice(long answer, String words) throws IOException {
        Nodes.call("libfabric.so.1", "double_answer_cuda_option", answer);
        try (LocalTensor tensor = devices.allocate(Device.cuda(0), LAYOUT);
                Rig rig = new Rig(new FabricTransport(), () -> Nodes.environment("fabric:efa", "rdmap0"), false)) {
            assertThatThrownBy(() -> rig.client().domain().register(tensor.region()))
                    .hasMessageContaining(words);
            rig.assertStillWorks();
        } finally {
            Nodes.call("libfabric.so.1", "double_answer_cuda_option", 0);
        }
    }

    private static void assertMoves(Rig rig, LocalTensor local, LocalTensor remote) throws IOException {
        Link link = rig.connect();
        Exposed exposed = rig.expose(remote.region(), 0, BYTES, Access.READ_WRITE);
        for (Direction direction : Direction.values()) {
            Bytes.scramble(bytesOf(local));
            Bytes.scramble(bytesOf(remote));
            MemorySegment source = Bytes.snapshot(bytesOf(direction == Direction.READ ? remote : local));
            Pieces all = Bytes.run(0, BYTES);
            assertThat(link.driver()
                            .run(link.driver()
                                    .split(
                                            direction,
                                            rig.buffer(local.region()),
                                            all,
                                            link.attach(exposed),
                                            all,
                                            BYTES)))
                    .containsOnly(Outcome.DONE);
            Bytes.assertSame("the local side", bytesOf(local), source);
            Bytes.assertSame("the remote side", bytesOf(remote), source);
        }
    }

    private static MemorySegment bytesOf(Tensor tensor) {
        return tensor.device().equals(Device.HOST) ? tensor.segment() : DeviceDoubles.backing(tensor.address(), BYTES);
    }

    @Test
    void aProviderWithoutTheCapabilityIsNotGivenThePointer() throws IOException {
        try (LocalTensor tensor = devices.allocate(Device.cuda(0), LAYOUT);
                Side side = Nodes.client("fabric:cxi")) {
            assertThat(side.domain().reach(tensor.region())).isEqualTo(Domain.Reach.STAGED);
            assertThatThrownBy(() -> side.domain().expose(tensor.region(), 0, BYTES, Access.READ))
                    .hasMessageContaining("cxi does not offer FI_HMEM");
        }
    }
}
