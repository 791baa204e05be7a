package io.viceroy.accelerator;

import static io.viceroy.accelerator.Pair.assertFails;
import static io.viceroy.accelerator.Pair.assertSame;
import static io.viceroy.accelerator.Pair.scrambled;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Draft;
import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.LocalVersion;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedDraft;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Versions in device memory, on real GPUs as on the mock. {@code TRANSPORTS} names those to try. */
class VersionCases {
    private static final Device GPU = Device.cuda(0);
    private static final Duration LONG = Duration.ofMinutes(1);
    private static final int LARGE_BYTES = (2 << 20) + 5;

    /** libfabric's sockets have no FI_HMEM, so no owner's device memory is reached through them. */
    static Stream<String> transports() {
        return Stream.of(System.getenv().getOrDefault("TRANSPORTS", "shm,tcp").split(","))
                .filter(transport -> !transport.equals("fabric:tcp"));
    }

    private static String address(Pair pair) {
        return pair.owner().address().orElseThrow();
    }

    @ParameterizedTest
    @MethodSource("transports")
    void slotsOnADeviceStartAsZerosAndCarryTensorsOver(String transport) {
        try (Pair pair = Pair.on(transport)) {
            Versions versions = pair.owner()
                    .versions("w")
                    .tensor("small", DType.F32, 3, 5)
                    .tensor("large", DType.U8, LARGE_BYTES)
                    .device(GPU)
                    .patience(Duration.ZERO)
                    .open();
            RemoteVersions remote = pair.client().peer(address(pair)).versions("w");
            try (Draft abandoned = versions.begin(1)) {
                assertThat(scrambled(abandoned.tensor("large")).device()).isEqualTo(GPU);
            }
            Tensor small = scrambled(pair.owner().allocate(GPU, DType.F32, 3, 5));
            try (Draft draft = versions.begin(1)) {
                Cuda.copy(draft.tensor("small").address(), small.address(), small.byteSize());
                draft.commit();
            }
            Snapshot first = remote.latest();
            Tensor large = scrambled(pair.owner().allocate(LARGE_BYTES));
            versions.publish(2, Map.of("large", large));

            assertSame(first.read("large"), new byte[LARGE_BYTES]);
            Tensor onDevice = pair.client().allocate(GPU, DType.U8, LARGE_BYTES);
            try (Snapshot second = remote.latest()) {
                second.read(remote.tensor("large"), onDevice);
                assertSame(onDevice, large);
                assertSame(second.read("small"), small);
            }
            versions.publish(3, Map.of("small", scrambled(small)));
            assertFails(Kind.OVERTAKEN, "overtaken", () -> first.read("small"));
            assertSame(remote.latest().read("large"), large);
            versions.close();
        }
    }

    @ParameterizedTest
    @MethodSource("transports")
    void aCallersPointersAreLentBesideHostTensors(String transport) {
        try (Pair pair = Pair.on(transport)) {
            long pointer = Cuda.allocate(1 << 20);
            Tensor storage = pair.owner().wrapPointer(pointer, DType.F32, 1024, 256);
            Tensor tied = pair.owner().wrapPointer(pointer + 4096, DType.F32, 8, 256);
            Tensor onHost = pair.owner().allocate(100);
            Map<String, Tensor> tensors = Map.of(
                    "top",
                    storage.slice(0, 0, 500),
                    "bottom",
                    storage.slice(0, 500, 1024),
                    "tied",
                    tied,
                    "host",
                    onHost);
            Versions versions = pair.owner()
                    .versions("w")
                    .lending(tensors)
                    .patience(Duration.ZERO)
                    .open();
            RemoteVersions remote = pair.client().peer(address(pair)).versions("w");

            for (long step = 1; step <= 2; step++) {
                scrambled(storage);
                scrambled(onHost);
                versions.lend(step);
                Snapshot snapshot = remote.latest();
                tensors.forEach((name, tensor) -> {
                    Tensor copy = pair.client().allocate(GPU, tensor.dtype(), tensor.shape());
                    snapshot.read(remote.tensor(name), copy);
                    assertSame(copy, tensor);
                });
                versions.reclaim();
                assertFails(Kind.OVERTAKEN, "overtaken", () -> snapshot.read("top"));
            }
            versions.close();
            storage.close();
            tied.close();
            Cuda.call("cuMemFree_v2", pointer);
        }
    }

    @ParameterizedTest
    @MethodSource("transports")
    void aFollowerOnADeviceRelaysToAnotherReader(String transport) {
        Sharding model = Sharding.of(Map.of("a", Shard.whole(DType.BF16, 512, 512), "b", Shard.whole(DType.BF16, 7)));
        try (Pair pair = Pair.on(transport);
                Viceroy trainer = Pair.builder(transport, "enabled")
                        .listen("127.0.0.1:0")
                        .set("directory", address(pair))
                        .start();
                Follower follower = Follower.of(pair.owner(), "w", address(pair))
                        .device(GPU)
                        .start();
                LocalShards source = LocalShards.allocate(trainer, model);
                LocalShards mine = LocalShards.allocate(pair.client(), model.columns(1, 2), GPU);
                ShardedVersions lent = ShardedVersions.lending("w", source)) {
            VersionSync sync = VersionSync.plan("w", address(pair), mine);
            LocalVersion followed = null;
            // The third reuses the memory of the first.
            for (long step = 1; step <= 3; step++) {
                model.names().forEach(name -> scrambled(source.tensor(name)));
                lent.lend(step);
                followed = followed == null ? follower.latest(LONG) : follower.after(followed, LONG);
                // Only the follower has the version now.
                lent.reclaim();

                assertThat(sync.after(step - 1, LONG)).isEqualTo(step);

                try (LocalVersion version = followed) {
                    assertThat(version.tensor("a").device()).isEqualTo(GPU);
                    model.names().forEach(name -> assertSame(version.tensor(name), source.tensor(name)));
                }
                assertHolds(mine, source, trainer);
            }
        }
    }

    private static void assertHolds(LocalShards mine, LocalShards source, Viceroy sourceNode) {
        mine.sharding().forEach((name, shard) -> {
            Tensor expected = sourceNode.allocate(shard.dtype(), shard.shape());
            expected.copyFrom(shard.in(source.tensor(name)));
            assertSame(mine.tensor(name), expected);
        });
    }

    @ParameterizedTest
    @MethodSource("transports")
    void shardsSyncFromDeviceToDevice(String transport) {
        Sharding model = Sharding.of(Map.of("a", Shard.whole(DType.BF16, 8, 64), "b", Shard.whole(DType.BF16, 8, 64)));
        try (Pair pair = Pair.on(transport);
                LocalShards source = LocalShards.allocate(pair.owner(), model, GPU);
                LocalShards mine = LocalShards.allocate(pair.client(), model.columns(1, 2), GPU);
                ShardedVersions inSlots = ShardedVersions.open(pair.owner(), "slots", model, set -> set.device(GPU));
                ShardedVersions lent = ShardedVersions.lending("lent", source)) {
            assertThat(mine.tensor("a").device()).isEqualTo(GPU);
            try (ShardedDraft draft = inSlots.begin(1)) {
                assertThat(draft.tensor("a").device()).isEqualTo(GPU);
            }
            Map<String, Runnable> publishers =
                    Map.of("slots", () -> inSlots.publish(1, source), "lent", () -> lent.lend(1));
            for (String set : List.of("slots", "lent")) {
                model.names().forEach(name -> scrambled(source.tensor(name)));
                publishers.get(set).run();
                VersionSync.plan(set, List.of(address(pair)), mine).at(1, LONG);
                assertHolds(mine, source, pair.owner());
            }
        }
    }
}
