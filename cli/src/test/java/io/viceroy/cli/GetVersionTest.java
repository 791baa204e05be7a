package io.viceroy.cli;

import static io.viceroy.testing.Tensors.bytesOf;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.internal.text.Address;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Tensors;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code get --versions}, within this process. */
class GetVersionTest {
    @AutoClose
    private final Tensors tensors = new Tensors();

    @AutoClose
    private final Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();

    @AutoClose
    private final Viceroy client = Viceroy.start();

    private final String address = owner.address().orElseThrow();
    private final GetCommand get = new GetCommand();

    @TempDir
    private Path folder;

    @Test
    void aShardedSetGivesWholeTensorsAndSlices() throws IOException {
        Tensor w = tensors.random(DType.F32, 6, 8, 5);
        Map<String, Tensor> model = Map.of(
                "w", w,
                "scalar", tensors.random(DType.BF16),
                "empty", tensors.allocate(DType.I64, 0, 2),
                "packed", tensors.random(DType.F4, 4, 4));
        try (Viceroy second = Viceroy.builder()
                .listen("127.0.0.1:0")
                .set("directory", address)
                .start()) {
            lend(owner, model, 0, 3);
            lend(second, model, 1, 3);

            assertHolds(get(null, "all.safetensors"), model);
            for (String slice :
                    List.of("1:5, 2", "::-1", "-1, ::-3, 1::2", "..., 4", "5, 7, 4", "3:3", "4:0:-2, 1:2, ::-4")) {
                assertHolds(get("policy@3", "w.npy", "w[" + slice + "]"), Map.of("w", w.slice(slice)));
            }
            assertHolds(
                    get(null, "p.safetensors", "p*[::-2, 2:]"),
                    Map.of("packed", model.get("packed").slice("::-2, 2:")));
            assertThatThrownBy(() -> get(null, "w.npy", "scaler")).hasMessageContaining("did you mean 'scalar'?");
        }
    }

    @Test
    void aSetThatIsNamedAsATensorSuggestsTheOption() {
        Map<String, Tensor> model = Map.of("w", tensors.random(DType.F32, 4));
        owner.versions("policy").tensorsLike(model).open().publish(model);
        assertThatThrownBy(() -> get(null, "w.npy", "policy")).hasMessageContaining("--versions policy");
        owner.publish("plain", owner.allocate(4));
        assertThatThrownBy(() -> get(null, "w.npy", "policy")).hasMessageContaining("--versions policy");
    }

    @Test
    void ranksWithNoVersionInCommonTimeOut() {
        Map<String, Tensor> model = Map.of("w", tensors.random(DType.F32, 4));
        try (Viceroy second = Viceroy.builder()
                .listen("127.0.0.1:0")
                .set("directory", address)
                .start()) {
            lend(owner, model, 0, 3);
            lend(second, model, 1, 4);
            get.options.timeout = Duration.ofMillis(200);

            assertThatThrownBy(() -> get(null, "w.npy")).hasMessageContaining("timed out");
            assertThat(Thread.interrupted()).isFalse();
            assertThat(folder).isEmptyDirectory();
        }
    }

    @Test
    void aNumberMustBeThereAndASetsNameWins() throws IOException {
        Map<String, Tensor> older = Map.of("w", tensors.random(DType.F32, 4));
        Map<String, Tensor> newer = Map.of("w", tensors.random(DType.F32, 4));
        Versions versions = owner.versions("run@1").tensorsLike(older).open();
        versions.publish(4, newer);
        versions.publish(5, older);
        versions.publish(6, newer);

        assertHolds(get("run@1", "w.npy"), newer);
        assertHolds(get("run@1@5", "w.npy"), older);
        assertThatThrownBy(() -> get("run@1@4", "w.npy")).hasMessageContainingAll("is gone", "[5, 6]");
        assertThatThrownBy(() -> get("run@1@7", "w.npy")).hasMessageContaining("not been committed yet");
        assertThatThrownBy(() -> get("rum@1@5", "w.npy")).hasMessageContaining("did you mean 'run@1'?");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void everyListedNumberCanBeHadThoughARelayHoldsAnOlderOne(boolean isReopened) throws Exception {
        List<Map<String, Tensor>> models = Stream.generate(() -> Map.of("w", tensors.random(DType.F32, 4)))
                .limit(2)
                .toList();
        Versions versions =
                owner.versions("policy").tensorsLike(models.get(0)).slots(1).open();
        versions.publish(0, models.get(0));
        try (Viceroy relay = Viceroy.builder().listen("127.0.0.1:0").start();
                LocalShards shards = LocalShards.allocate(relay, Sharding.like(models.get(0)))
                        .relay()) {
            VersionSync.plan("policy", address, shards).latest(Duration.ofSeconds(20));
            while (client.peer(address).sets().getFirst().relays().isEmpty()) {
                Thread.sleep(1);
            }
            if (isReopened) {
                versions.close();
                versions = owner.versions("policy").tensorsLike(models.get(0)).open();
            }
            versions.publish(1, models.get(1));

            List<Long> listed = client.peer(address).sets().getFirst().numbers();

            for (long number : listed) {
                assertHolds(get("policy@" + number, "w.npy"), models.get((int) number));
            }
            assertThat(listed).isEqualTo(isReopened ? List.of(1L) : List.of(0L, 1L));
        }
    }

    @Test
    void aLargeVersionGoesThroughAScratchFileAndOnlyItsBoxesTravel() throws IOException {
        Tensor large = tensors.random(DType.I64, ScratchShards.MAX_MEMORY_BYTES / 8);
        Map<String, Tensor> model = Map.of("large", large, "odd", tensors.random(DType.U8, 3));
        owner.versions("policy").tensorsLike(model).slots(1).open().publish(model);

        assertHolds(get("policy", "all.safetensors", "large[-2:]"), Map.of("large", large.slice("-2:")));
        assertThat(client.stats().get("bytes_read")).isLessThan(1024);
        assertHolds(get("policy", "all.safetensors"), model);
        assertThat(folder.toFile().list()).containsOnly("all.safetensors");
    }

    private static void lend(Viceroy node, Map<String, Tensor> model, int rank, long number) {
        LocalShards shards = LocalShards.allocate(node, Sharding.like(model).rows(rank, 2));
        shards.restore(model);
        ShardedVersions.lending("policy", shards).lend(number);
    }

    private Path get(String versions, String file, String... selectors) throws IOException {
        get.owner = Address.parse(address);
        get.versions = versions;
        get.file = folder.resolve(file);
        get.selectors = List.of(selectors);
        get.run(client);
        return get.file;
    }

    private void assertHolds(Path file, Map<String, Tensor> expected) throws IOException {
        try (Checkpoint got = Checkpoint.read(tensors, file)) {
            assertThat(got.tensors()).containsOnlyKeys(expected.keySet()).allSatisfy((name, tensor) -> {
                assertThat(tensor.shape()).isEqualTo(expected.get(name).shape());
                assertThat(bytesOf(tensor)).isEqualTo(bytesOf(expected.get(name)));
            });
        }
    }
}
