package io.viceroy.accelerator;

import static io.viceroy.accelerator.Pair.assertFails;
import static io.viceroy.accelerator.Pair.assertSame;
import static io.viceroy.accelerator.Pair.scrambled;
import static io.viceroy.rig.Eventually.eventually;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Export;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.rig.ChildJvm;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.DeviceDoubles;
import io.viceroy.testing.DeviceDoubles.Feature;
import io.viceroy.testing.DeviceDoubles.Tally;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What only doubles can be made to lack or to count: each rung of the fallback, and each outcome of the settings. */
class FallbackCases {
    private static final Device GPU = Device.cuda(0);
    private static final int BYTES = 600_000;
    private static final Feature[] EVERY_RUNG = {Feature.DATA_DIRECT, Feature.DMABUF, Feature.PEER_MEMORY};

    @AfterEach
    void nothingIsLeft() {
        eventually(DeviceDoubles::assertAllReturned);
    }

    private static Tensor on(Viceroy node, Device device) {
        return node.allocate(device, DType.U8, BYTES);
    }

    static Stream<Arguments> rungs() {
        return Stream.of(
                Arguments.of(List.of(), Tally.DATA_DIRECT_REGIONS, "by Data Direct"),
                Arguments.of(List.of(Feature.PCIE_MAPPING), Tally.DMABUF_REGIONS, "by dmabuf (no Data Direct: "),
                Arguments.of(List.of(Feature.DATA_DIRECT), Tally.DMABUF_REGIONS, "by dmabuf (no Data Direct: "),
                Arguments.of(
                        List.of(Feature.DATA_DIRECT, Feature.DMABUF),
                        Tally.PEER_REGIONS,
                        "by peer memory (no Data Direct: "));
    }

    @ParameterizedTest
    @MethodSource("rungs")
    void theBestWayThatWorksRegistersBothSides(List<Feature> lacking, Tally regions, String words) {
        DeviceDoubles.lack(lacking.toArray(Feature[]::new));
        long before = regions.get();
        long staged = Tally.PINNED_COPIES.get();
        try (Pair pair = Pair.on("verbs", "required")) {
            assertThat(pair.assertMoves(
                            on(pair.client(), GPU).bytes(0, 9000),
                            on(pair.owner(), GPU).bytes(4096, 9000)))
                    .contains(
                            "the owner's cuda:0 memory is registered with double0 " + words,
                            "the local cuda:0 memory is registered with double0 " + words);
        }
        assertThat(regions.get() - before).isEqualTo(2);
        assertThat(Tally.PINNED_COPIES.get()).isEqualTo(staged);
    }

    @Test
    void aLargeTransferTakesAsManyQueuePairsAsAreSet() {
        try (Viceroy owner =
                        Pair.builder("verbs", "enabled").listen("127.0.0.1:0").start();
                Viceroy client =
                        Pair.builder("verbs", "enabled").set("verbs.streams", 3).start()) {
            new Pair(owner, client).assertMoves(client.allocate(9 << 20), owner.allocate(9 << 20));
            assertThat(client.stats()).containsEntry("channels", 3L);
        }
    }

    @Test
    void dataDirectWidensALocalRangeToItsPageButNoExport() {
        long pointer = DeviceDoubles.allocate("cuda", 0, BYTES);
        try (Pair pair = Pair.on("verbs", "required")) {
            assertThat(pair.assertMoves(
                            pair.client().wrapPointer(pointer + 512, DType.U8, 9000),
                            on(pair.owner(), GPU).bytes(4099, 9000)))
                    .contains(
                            "the local cuda:0 memory is registered with double0 by Data Direct",
                            "by dmabuf (no Data Direct: the export does not begin at a page)");
        }
        DeviceDoubles.free(pointer);
    }

    @Test
    void dataDirectIsNotUsedForAGpuBelowAnotherBridge() {
        try (Pair pair = Pair.on("verbs", "required")) {
            assertThat(pair.assertMoves(on(pair.client(), Device.cuda(1)), on(pair.owner(), Device.HOST)))
                    .contains("by dmabuf (no Data Direct: the NIC's path leads to another GPU)");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"rocm", "rocm-virtual"})
    void rocmMemoryIsFoundAndRegisteredByDmabuf(String kind) {
        long pointer = DeviceDoubles.allocate(kind, 1, BYTES);
        try (Pair pair = Pair.on("auto")) {
            Tensor source = scrambled(pair.client().allocate(9000));
            Tensor local = pair.client().wrapPointer(pointer + 100, DType.U8, 9000);
            RemoteTensor handle = pair.export(pair.owner().wrapPointer(pointer + 20_001, DType.U8, 9000));

            pair.client().write(source, handle);
            pair.client().read(handle, local);

            assertSame(source, DeviceDoubles.backing(pointer + 100, 9000).toArray(JAVA_BYTE));
            assertThat(pair.client().explain(handle, local).reason())
                    .contains("the local rocm:1 memory is registered with double0 by dmabuf");
            assertFails(Kind.REFUSED, "or through verbs", () -> local.copyTo(new byte[9000]));
            assertFails(
                    Kind.MISUSE,
                    "only CUDA streams can be waited for, and this is rocm:1 memory",
                    () -> pair.client().wrapPointerOnStream(pointer, 0, DType.U8, 8));
            assertFails(
                    Kind.MISUSE,
                    "outside their allocation",
                    () -> pair.client().wrapPointer(pointer + 1, DType.U8, BYTES));
        }
        DeviceDoubles.free(pointer);
    }

    @ParameterizedTest
    @ValueSource(strings = {"enabled", "preferred"})
    void withNoWayTheLocalSideIsStagedThroughPinnedBuffers(String setting) {
        DeviceDoubles.lack(EVERY_RUNG);
        long before = Tally.PINNED_COPIES.get();
        try (Pair pair = Pair.on("verbs", setting)) {
            // A new channel's requests are short until it has seen how fast the link is.
            pair.assertMoves(on(pair.client(), Device.HOST), on(pair.owner(), Device.HOST));
            assertThat(pair.assertMoves(on(pair.client(), GPU), on(pair.owner(), Device.HOST)))
                    .contains(
                            "is staged through pinned buffers, as double0 cannot register",
                            "no dmabuf",
                            "no peer memory");
            assertThat(Tally.PINS.get()).isOne();
            assertFails(Kind.REFUSED, "nvidia_peermem", () -> pair.client().read(pair.export(on(pair.owner(), GPU))));
        }
        assertThat(Tally.PINNED_COPIES.get() - before)
                .as("three buffers each way")
                .isEqualTo(6);
    }

    @Test
    void anExportThatNeitherIpcNorTheCardReachesIsStagedOverTcp() {
        try (Pair pair = Pair.on("auto")) {
            long managed = DeviceDoubles.allocate("managed", 0, BYTES);
            try (Tensor remote = pair.owner().wrapPointer(managed, DType.U8, BYTES)) {
                assertThat(pair.assertMoves(on(pair.client(), GPU), remote))
                        .startsWith("tcp")
                        .contains(
                                "cuIpcGetMemHandle", "managed memory may move", "the owner's cuda:0 memory is staged");
            }
            DeviceDoubles.free(managed);
        }
    }

    @Test
    void anExportThatTheCardHasNoRoomForIsStagedOverTcp() {
        DeviceDoubles.lack(Feature.DATA_DIRECT, Feature.DMABUF, Feature.ROOM, Feature.IPC_HANDLES);
        try (Pair pair = Pair.on("auto")) {
            assertThat(pair.assertMoves(on(pair.client(), Device.HOST), on(pair.owner(), GPU)))
                    .startsWith("tcp")
                    .contains("double0 cannot register");
        }
    }

    @Test
    void aProcessThatCannotOpenTheHandleTakesTheNextTransport() {
        DeviceDoubles.lack(EVERY_RUNG);
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
                ChildJvm other = new ChildJvm(List.of(), List.of())) {
            Tensor tensor = scrambled(on(owner, Device.cuda(1)));
            RemoteTensor handle = owner.export(tensor).handle();
            int expected = Arrays.hashCode(Cuda.bytesOf(tensor));
            assertThat(other.submit(() -> {
                                DeviceDoubles.lack(Feature.IPC);
                                try (Viceroy client = Viceroy.start()) {
                                    return Arrays.hashCode(Cuda.bytesOf(client.read(handle))) + " "
                                            + client.explain(handle);
                                }
                            })
                            .join())
                    .startsWith(expected + " tcp")
                    .contains("cuIpcOpenMemHandle_v2: CUDA_ERROR_NOT_SUPPORTED");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "enabled, cuda:0, 64, too small to be worth registering",
        "preferred, cuda:0, 64, by Data Direct",
        "disabled, cuda:0, 600000, peer-to-peer is disabled",
        "enabled, cuda:2, 600000, the GPU has no GPUDirect RDMA"
    })
    void theSettingTheSizeAndTheDeviceChooseTheWay(String setting, String device, long bytes, String words) {
        try (Pair pair = Pair.on("verbs", setting)) {
            assertThat(pair.assertMoves(
                            pair.client().allocate(Device.of(device), DType.U8, bytes),
                            pair.owner().allocate(bytes)))
                    .contains(words);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"verbs", "tcp"})
    void requiredForbidsStagingOnEitherSide(String transport) {
        DeviceDoubles.lack(EVERY_RUNG);
        try (Pair pair = Pair.on(transport, "required")) {
            assertFails(
                    Kind.REFUSED,
                    "peer-to-peer is required",
                    () -> pair.client().read(pair.export(on(pair.owner(), Device.HOST)), on(pair.client(), GPU)));
            assertFails(
                    Kind.REFUSED,
                    "no transport reaches it",
                    () -> pair.client().read(pair.export(on(pair.owner(), GPU))));
        }
    }

    @Test
    void aRegistrationIsSharedWithinAnAllocationAndNotWithTheNextAtItsAddress() {
        long pointer = DeviceDoubles.allocate("cuda", 0, BYTES);
        try (Pair pair = Pair.on("verbs")) {
            Tensor remote = scrambled(on(pair.owner(), Device.HOST));
            RemoteTensor handle = pair.export(remote);
            Tensor old = pair.client().wrapPointer(pointer, DType.U8, BYTES);
            pair.client().read(handle, old);
            pair.client().read(handle, pair.client().wrapPointer(pointer, DType.U8, BYTES));
            assertThat(pair.client().stats()).containsEntry("cache_misses", 1L);
            DeviceDoubles.reallocate(pointer);
            assertFails(
                    Kind.MISUSE,
                    "was freed while a tensor wrapped it",
                    () -> pair.client().read(handle, old));
            Tensor fresh = pair.client().wrapPointer(pointer, DType.U8, BYTES);
            pair.client().read(handle, fresh);
            assertSame(fresh, remote);
        }
        DeviceDoubles.free(pointer);
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "shm"})
    void aRequestToFreedMemoryIsRefusedAndTheNextIsServed(String transport) {
        long pointer = DeviceDoubles.allocate("cuda", 0, BYTES);
        try (Pair pair = Pair.on(transport)) {
            RemoteTensor handle = pair.export(pair.owner().wrapPointer(pointer, DType.U8, BYTES));
            RemoteTensor unused = pair.export(pair.owner().wrapPointer(pointer, DType.U8, BYTES));
            Tensor local = pair.client().read(handle);
            DeviceDoubles.reallocate(pointer);
            assertFails(Kind.STALE_HANDLE, "has freed", () -> pair.client().read(unused, local));
            assertFails(Kind.STALE_HANDLE, "refused", () -> pair.client().read(handle, local));
            assertFails(Kind.STALE_HANDLE, "refused", () -> pair.client().write(local, handle));
            pair.assertMoves(local, on(pair.owner(), GPU));
            assertThat(pair.client().stats()).containsEntry("channels_broken", 0L);
        }
        DeviceDoubles.free(pointer);
    }

    @ParameterizedTest
    @CsvSource({"true, true, 3072, true", "true, true, 3073, false", "false, true, 8, false", "true, false, 8, false"})
    void shortCopiesGoThroughGdrCopy(boolean setting, boolean pins, long bytes, boolean used) {
        if (!pins) {
            DeviceDoubles.lack(Feature.GDR_PINNING);
        }
        long before = Tally.GDR_COPIES.get();
        try (Viceroy node =
                Viceroy.builder().set("accelerators.gdrcopy", setting).start()) {
            Tensor part = on(node, GPU).bytes(70_001, bytes);
            Tensor source = scrambled(node.allocate(bytes));
            Tensor back = node.allocate(bytes);
            part.copyFrom(source);
            back.copyFrom(part);
            assertSame(part, source);
            assertSame(back, source);
        }
        assertThat(Tally.GDR_COPIES.get() > before).isEqualTo(used);
    }

    @Test
    void aWaitForNotificationsAcquires() {
        try (Pair pair = Pair.on("verbs")) {
            Export export = pair.owner().export(on(pair.owner(), GPU), Access.READ_WRITE);
            long before = Tally.FLUSHES.get();
            pair.client()
                    .batch()
                    .write(on(pair.client(), GPU), export.handle())
                    .thenNotify(export.handle(), 1)
                    .thenNotify(export.handle(), 2)
                    .run();
            export.awaitNotifications(1, 1, Duration.ofMinutes(1));
            assertThat(Tally.FLUSHES.get() - before).isOne();
            export.awaitNotificationsAsync(2, 1, Duration.ofMinutes(1))
                    .toCompletableFuture()
                    .join();
            assertThat(Tally.FLUSHES.get() - before).isEqualTo(2);
        }
    }

    @Test
    void aLoanAcquiresOnceForEachDevice() {
        try (Pair pair = Pair.on("verbs")) {
            Versions versions = pair.owner()
                    .versions("w")
                    .lending(Map.of("a", on(pair.owner(), GPU), "b", on(pair.owner(), GPU)))
                    .open();
            long before = Tally.FLUSHES.get();
            versions.lend(1);
            assertThat(Tally.FLUSHES.get() - before).isOne();
        }
    }

    @Test
    void aStreamThatNeverEndsIsATimeout() {
        DeviceDoubles.lack(Feature.IDLE_STREAMS);
        try (Viceroy node = Viceroy.builder().timeout(Duration.ofMillis(50)).start()) {
            Tensor tensor = on(node, GPU);
            assertFails(Kind.TIMEOUT, "did not end within 50 ms", () -> tensor.awaitStream(0));
            assertFails(
                    Kind.TIMEOUT, "did not end within 50 ms", () -> node.wrapPointer(tensor.address(), DType.U8, 8));
            DeviceDoubles.lack();
        }
    }

    @ParameterizedTest
    @CsvSource({"level-zero:65536, true", "neuron:3, false", "synapse-ai:2, false"})
    void theOtherKindsAreFoundOrDeclaredAndRefusedButByFabric(String name, boolean detected) {
        Device device = Device.of(name);
        long pointer = DeviceDoubles.allocate(device.kind(), device.index(), BYTES);
        try (Pair pair = Pair.on("auto");
                Viceroy disabled = Pair.builder("tcp", "disabled").start()) {
            if (detected) {
                assertThat(pair.client().wrapPointer(pointer + 8, DType.U8, 8).device())
                        .isEqualTo(device);
                assertFails(
                        Kind.MISUSE,
                        "outside their allocation",
                        () -> pair.client().wrapPointer(pointer + 1, DType.U8, BYTES));
            } else {
                assertFails(
                        Kind.MISUSE, "declare the device", () -> pair.client().wrapPointer(pointer, DType.U8, 8));
            }
            Tensor local = pair.client().wrapPointer(device, pointer, DType.U8, BYTES);
            String words = name + " memory can only be registered through the transport fabric";
            assertFails(Kind.REFUSED, words, () -> local.copyTo(new byte[BYTES]));
            assertFails(
                    Kind.REFUSED, words, () -> pair.client().read(pair.export(on(pair.owner(), Device.HOST)), local));
            assertFails(
                    Kind.REFUSED,
                    words,
                    () -> pair.client().read(pair.export(pair.owner().wrapPointer(device, pointer, DType.U8, BYTES))));
            assertFails(Kind.REFUSED, "does not allocate", () -> on(pair.client(), device));
            assertFails(
                    Kind.REFUSED, "peer-to-peer is disabled", () -> disabled.wrapPointer(device, pointer, DType.U8, 8));
        }
        DeviceDoubles.free(pointer);
    }
}
