package io.viceroy.cli;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.Viceroy;
import io.viceroy.file.TensorWriter;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedSave;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Which states of a model's files become versions. The test does the polling, so nothing here waits for a clock. */
class WatcherTest {
    @AutoClose
    private final Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();

    @AutoClose
    private final Viceroy client = Viceroy.start();

    private final String address = owner.address().orElseThrow();
    private final List<String> warnings = new ArrayList<>();

    @TempDir
    private Path folder;

    private Watcher watcher;
    private DType dtype;
    private Instant now = Instant.EPOCH;

    @Test
    void everyWayToReplaceAFileMakesOneVersion() throws IOException {
        Path file = write("m.safetensors", "w", 10);
        watch(false, file);
        assertServes("0 {w=10}");

        write("m.safetensors", "w", 11);
        assertServes("1 {w=11}");

        FileTime modified = Files.getLastModifiedTime(file);
        Files.write(file, bytesWith(12));
        Files.setLastModifiedTime(file, modified);
        assertServes("2 {w=12}");

        Files.delete(file);
        assertServes("2 {w=12}");
        Files.createSymbolicLink(file, write("a.safetensors", "w", 13));
        assertServes("3 {w=13}");

        Files.move(
                Files.createSymbolicLink(folder.resolve("link"), write("b.safetensors", "w", 14)), file, ATOMIC_MOVE);
        assertServes("4 {w=14}");
        assertThat(warnings).singleElement().asString().contains("m.safetensors");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void eachSaveIsCastWhateverItsOwnDtype(boolean isMapped) throws IOException {
        dtype = DType.BF16;
        Path file = folder.resolve("m.safetensors");
        List<DType> saves = List.of(DType.F32, DType.F16, DType.F32);
        for (int number = 0; number < saves.size(); number++) {
            // The last save has another shape, so the set is reopened.
            try (Tensor tensor = client.allocate(saves.get(number), 1 + number / 2)) {
                tensor.setDouble(number + 1.001, 0);
                TensorWriter.write(file, Map.of("w", tensor), Map.of());
            }
            if (number == 0) {
                watch(isMapped, file);
            }
            pollUntilSettled();
            try (Snapshot latest = client.peer(address).versions("policy").latest()) {
                assertThat(latest.number()).isEqualTo(number);
                assertThat(latest.read("w").dtype()).isEqualTo(DType.BF16);
                assertThat(latest.read("w").getDouble(0)).isEqualTo(number + 1);
            }
        }
    }

    @Test
    void aTruncatedFileIsNoVersion() throws IOException {
        Path file = write("m.safetensors", "w", 10);
        watch(false, file);
        byte[] next = bytesWith(11);

        Files.write(file, Arrays.copyOf(next, next.length - 1));
        assertServes("0 {w=10}");
        assertServes("0 {w=10}");
        Files.write(file, next);

        assertServes("1 {w=11}");
        assertThat(warnings).singleElement().asString().contains("truncated");
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void aFileOfFullSizeIsNoVersionUntilItsWriterHasClosedIt() throws IOException {
        Path file = write("m.safetensors", "w", 10);
        watch(false, file);

        try (FileChannel writer = FileChannel.open(file, WRITE)) {
            writer.write(ByteBuffer.wrap(bytesWith(11)));
            assertServes("0 {w=10}");
        }

        while (latest().startsWith("0")) {
            watcher.poll();
        }
        assertServes("1 {w=11}");
        assertThat(warnings).singleElement().asString().contains("open for writing");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void shardsMakeAVersionOnlyTogether(boolean isMapped) throws IOException {
        Path first = write("a.safetensors", "a", 1);
        Path second = write("b.safetensors", "b", 1);
        watch(isMapped, folder);

        Files.writeString(folder.resolve("trainer_state.json"), "{}");
        write("a.safetensors", "a", 2);
        assertServes("0 {a=1, b=1}");
        assertThat(warnings).singleElement().asString().contains("only some of the shards");
        write("b.safetensors", "b", 2);
        assertServes("1 {a=2, b=2}");

        Files.delete(first);
        Files.delete(second);
        write("a.safetensors", "a", 3);
        assertServes("1 {a=2, b=2}");
        write("b.safetensors", "b", 3);
        assertServes("2 {a=3, b=3}");
    }

    @Test
    void aFolderThatIsSwappedInMayShareShardsWithTheOld() throws IOException {
        Path shared = write("shared.safetensors", "a", 1);
        for (int step = 1; step <= 2; step++) {
            Files.createSymbolicLink(
                    Files.createDirectory(folder.resolve("step" + step)).resolve("a.safetensors"), shared);
            write("step" + step + "/b.safetensors", "b", step);
        }
        Path latest = Files.createSymbolicLink(folder.resolve("latest"), Path.of("step1"));
        watch(false, latest);

        Files.move(Files.createSymbolicLink(folder.resolve("next"), Path.of("step2")), latest, ATOMIC_MOVE);

        assertServes("1 {a=1, b=2}");
    }

    @Test
    void otherTensorsReopenTheSetAndNoReaderHoldsThatUp() throws IOException {
        Path file = write("m.safetensors", "w", 10);
        watch(false, file);
        RemoteVersions versions = client.peer(address).versions("policy");

        try (Snapshot _ = versions.latest()) {
            write("m.safetensors", "w", 11);
            assertServes("1 {w=11}");
            write("m.safetensors", "w", 12);
            assertServes("2 {w=12}");
            write("m.safetensors", "renamed", 13);
            assertServes("3 {renamed=13}");
        }
    }

    @Test
    void aWriteIntoAMappedFileNeverShowsInItsVersion() throws IOException {
        Path file = write("m.safetensors", "w", 10);
        watch(true, file);

        Files.write(file, bytesWith(11), WRITE);

        assertThat(latest()).isEqualTo("0 {w=10}");
        assertServes("1 {w=11}");
    }

    @Test
    void aMappedModelThatIsLargeIsServedFromAFileWithNoName() throws IOException {
        Path file = folder.resolve("m.safetensors");
        try (Tensor large = client.allocate(DType.I64, ScratchShards.MAX_MEMORY_BYTES / 8 + 1)) {
            large.setLong(10, 0);
            TensorWriter.write(file, Map.of("w", large), Map.of());
        }
        watch(true, file);

        Files.write(file, new byte[3]);
        assertServes("0 {w=10}");
        assertThat(folder.toFile().list()).containsOnly("m.safetensors");
        write("m.safetensors", "w", 11);
        assertServes("1 {w=11}");
    }

    @Test
    void theEndOfOneSaveUnderTheStartOfTheNextIsNoVersion() throws IOException {
        write("a.safetensors", "a", 1);
        write("b.safetensors", "b", 1);
        watch(false, folder);

        write("a.safetensors", "a", 2);
        replaceAAfter(write("b.safetensors", "b", 2), 3);
        assertServes("0 {a=1, b=1}");
        write("b.safetensors", "b", 3);

        assertServes("1 {a=3, b=3}");
        assertThat(warnings).singleElement().asString().contains("may be of two saves");
    }

    @Test
    void shardsThatWereWrittenOutOfOrderCountOnceTheyStandStill() throws IOException {
        write("a.safetensors", "a", 1);
        write("b.safetensors", "b", 1);
        watch(false, folder);

        replaceAAfter(write("b.safetensors", "b", 2), 2);
        assertServes("0 {a=1, b=1}");
        now = now.plus(Duration.ofMinutes(1));

        while (latest().startsWith("0")) {
            watcher.poll();
        }
        assertServes("1 {a=2, b=2}");
    }

    /** Stops the watcher's clock at that moment. A file's times are too coarse to show the order of any two writes. */
    private void replaceAAfter(Path other, long value) throws IOException {
        do {
            now = changeTimeOf(write("a.safetensors", "a", value));
        } while (!now.isAfter(changeTimeOf(other)));
    }

    private static Instant changeTimeOf(Path file) {
        return FileStamp.of(file).orElseThrow().changed().toInstant();
    }

    @Test
    void aLogThatNeverStandsStillHoldsNothingUp() throws IOException {
        write("model.safetensors", "w", 10);
        watch(false, folder);

        write("model.safetensors", "w", 11);
        for (int polls = 0; polls < 6; polls++) {
            Files.writeString(folder.resolve("trainer_state.json"), " ".repeat(polls));
            watcher.poll();
        }

        assertThat(latest()).isEqualTo("1 {w=11}");
    }

    @Test
    void onlyTheVariantsFilesMakeVersions() throws IOException {
        write("model.safetensors", "w", 32);
        write("model.fp16.safetensors", "w", 16);
        watch(false, new ModelFiles(List.of(folder), "fp16"));

        write("model.safetensors", "w", 33);
        assertServes("0 {w=16}");
        write("model.fp16.safetensors", "w", 17);
        assertServes("1 {w=17}");
        Files.delete(folder.resolve("model.fp16.safetensors"));
        assertServes("1 {w=17}");
    }

    @Test
    void eachShardedSaveIsAVersion() throws IOException {
        saveRank(0, 1);
        saveRank(1, 1);
        watch(false, folder);

        saveRank(0, 2);
        assertServes("0 {a=1, b=1}");
        saveRank(1, 2);
        assertServes("1 {a=2, b=2}");
        assertThat(warnings).isEmpty();
    }

    private void saveRank(int rank, long step) throws IOException {
        Sharding model = Sharding.of(Map.of("a", Shard.whole(DType.I64, 2), "b", Shard.whole(DType.I64, 2)));
        try (LocalShards shards = LocalShards.allocate(client, model.rows(rank, 2))) {
            model.names().forEach(name -> shards.tensor(name).setLong(step, 0));
            ShardedSave.to(folder, model, "step " + step).write(rank, 2, shards);
        }
    }

    private void watch(boolean isMapped, Path path) throws IOException {
        watch(isMapped, new ModelFiles(List.of(path), null));
    }

    private void watch(boolean isMapped, ModelFiles model) throws IOException {
        ServedSet set = new ServedSet(owner, "policy", new ServedSet.Memory(isMapped, Device.HOST, dtype, true));
        watcher = new Watcher(model, set, warnings::add, () -> now);
        watcher.publishFirst();
    }

    private Path write(String file, String name, long value) throws IOException {
        try (Tensor tensor = client.allocate(DType.I64, 1)) {
            tensor.setLong(value, 0);
            TensorWriter.write(folder.resolve(file), Map.of(name, tensor), Map.of());
        }
        return folder.resolve(file);
    }

    private byte[] bytesWith(long value) throws IOException {
        return Files.readAllBytes(write("scratch.safetensors", "w", value));
    }

    private void pollUntilSettled() {
        for (int polls = 0; polls < 6; polls++) {
            watcher.poll();
        }
    }

    private void assertServes(String expected) {
        pollUntilSettled();
        assertThat(latest()).isEqualTo(expected);
    }

    private String latest() {
        try (LocalShards shards = LocalShards.allocate(client, VersionSync.model(client, "policy", address))) {
            long number = VersionSync.plan("policy", address, shards).latest(Duration.ofSeconds(20));
            Map<String, Long> values = new TreeMap<>();
            shards.sharding()
                    .names()
                    .forEach(name -> values.put(name, shards.tensor(name).getLong(0)));
            return number + " " + values;
        }
    }
}
