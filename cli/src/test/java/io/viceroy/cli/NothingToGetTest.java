package io.viceroy.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.file.TensorWriter;
import io.viceroy.internal.text.Address;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Device;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** {@code get} and {@code put} must not replace good weights with a part, or with nothing. */
class NothingToGetTest {
    @AutoClose
    private final Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();

    @AutoClose
    private final Viceroy client = Viceroy.start();

    @TempDir
    private Path folder;

    @Test
    void anOwnerWithNoVersionHasNothingToGet() throws IOException {
        assertRefused("publishes no tensor");

        owner.versions("whole").tensor("w", DType.F32, 4).open();
        assertRefused("no version has been committed");
        owner.versions("other").tensor("w", DType.F32, 4).open();
        assertRefused("2 sets");
    }

    @Test
    void anOwnerOfShardsGivesOnlyTheTensorsThatAreNamed() throws IOException {
        Sharding sharding = Sharding.of(Map.of("w", Shard.whole(DType.F32, 4)));
        ShardedVersions versions = ShardedVersions.open(owner, "sharded", sharding);
        owner.publish("plain", owner.allocate(64));
        assertRefused("both tensors and the set 'sharded'");
        assertThat(Checkpoint.read(client, get("*")).tensors()).containsOnlyKeys("plain");

        versions.close();
        LocalShards.allocate(owner, sharding).publish("shards");
        assertRefused("'shards'");
        assertThat(Checkpoint.read(client, get("plain")).tensors()).containsOnlyKeys("plain");
    }

    @Test
    void aBufferOfOtherJsonIsATensor() throws IOException {
        byte[] json = "{\"groups\":[\"trainers\",\"servers\",\"others\"]}".getBytes(UTF_8);
        owner.publish("config", owner.wrap(MemorySegment.ofArray(json)));
        assertThat(Checkpoint.read(client, get()).tensors()).containsOnlyKeys("config");
    }

    @Test
    void anOwnerThatIsStillLoadingGivesNoPartOfItsModel() throws IOException {
        Path model = folder.resolve("model.safetensors");
        TensorWriter.write(model, Map.of("late", owner.allocate(4)), Map.of());
        NamedTensors.Source slow = () -> {
            owner.publish("early", owner.allocate(4));
            assertRefused("still loading");
            return Checkpoint.read(owner, model);
        };

        NamedTensors.publish(owner, slow, Device.HOST, null, Access.READ);

        assertThat(Checkpoint.read(client, get()).tensors()).containsOnlyKeys("early", "late");
    }

    @Test
    void putDoesNotSettleForTheOneTensorThatItCanRead() throws IOException {
        owner.publish("w", owner.allocate(4), Access.READ_WRITE);
        TensorWriter.write(folder.resolve("other.npy"), Map.of("other", owner.allocate(4)), Map.of());
        Files.createFile(folder.resolve("w.pt"));
        PutCommand put = new PutCommand();
        put.owner = Address.parse(owner.address().orElseThrow());
        put.selector = "w";
        put.file = folder;

        assertThatThrownBy(() -> put.run(client)).hasMessageContaining("part of it was skipped");
    }

    private void assertRefused(String words) throws IOException {
        Path file = Files.writeString(folder.resolve("got.safetensors"), "older");
        assertThatThrownBy(this::get).hasMessageContaining(words);
        assertThat(file).hasContent("older");
    }

    private Path get(String... names) throws IOException {
        GetCommand get = new GetCommand();
        get.owner = Address.parse(owner.address().orElseThrow());
        get.file = folder.resolve("got.safetensors");
        get.selectors = List.of(names);
        get.run(client);
        return get.file;
    }
}
