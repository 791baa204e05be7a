package io.viceroy.shard;

import static io.viceroy.testing.Tensors.assertMisuse;
import static io.viceroy.wire.DType.I32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.file.TensorWriter;
import io.viceroy.internal.file.FolderLayout;
import io.viceroy.internal.file.PendingSave;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ShardedSaveTest {
    private static final Shard MATRIX = Shard.whole(I32, 8, 6);
    private static final Sharding MODEL = Sharding.of(Map.of("a", MATRIX, "b", MATRIX, "norm", Shard.whole(I32, 6)));
    private static final String INDEX = "model.safetensors.index.json";

    private static Viceroy node;

    @TempDir
    private Path folder;

    @BeforeAll
    static void start() {
        node = Viceroy.builder().listen("127.0.0.1:0").start();
    }

    @AfterAll
    static void stop() {
        node.close();
    }

    @Test
    void aSaveShowsOnlyOnceItsLastRankHasWritten() throws IOException {
        assertThat(write(save("1"), 1, 1)).isFalse();
        assertThatIOException().isThrownBy(this::savedValues).withMessageContaining("holds no");
        assertThat(write(save("1"), 0, 1)).isTrue();

        write(save("2"), 0, 2);
        assertThat(savedValues()).containsExactly(1);
        write(save("2"), 1, 2);
        assertThat(savedValues()).containsExactly(2);
        assertOnlyOneSaveIsLeft();
    }

    @Test
    void ranksWriteAtOnceAndJustOneCommits() throws Exception {
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int step = 1; step <= 5; step++) {
                int value = step;
                List<Callable<Boolean>> ranks = IntStream.range(0, 6)
                        .<Callable<Boolean>>mapToObj(
                                rank -> () -> write(save("step " + value), rank, 6, MODEL.columns(rank % 3, 3), value))
                        .toList();
                assertThat(threads.invokeAll(ranks)).map(Future::get).containsOnlyOnce(true);
                assertThat(savedValues()).containsExactly(step);
            }
        }
        assertOnlyOneSaveIsLeft();
    }

    @Test
    void aRankThatFailsHalfwayLeavesTheEarlierSaveAndTheNextOneCleansUp() throws IOException {
        writeAll("1", 1);
        failHalfway(save("2"), 1, 2, MODEL.columns(1, 2));
        assertThat(write(save("2"), 0, 2)).isFalse();
        assertThat(savedValues()).containsExactly(1);

        writeAll("3", 3);
        assertThat(savedValues()).containsExactly(3);
        assertOnlyOneSaveIsLeft();
    }

    @Test
    void aRankThatFailsFreesTheSpaceForTheNextAttempt() throws IOException {
        write(save("1"), 0, 1);
        failHalfway(save("1"), 1, 2, MODEL.columns(1, 2));
        try (Stream<Path> files = Files.walk(folder)) {
            assertThat(files).noneMatch(file -> file.getFileName().toString().startsWith("data"));
        }
    }

    @Test
    void boxesThatARankOfALargerJobHasClaimedAreNotTakenForWritten() throws IOException {
        writeAll("1", 1);
        failHalfway(save("2"), 1, 2, MODEL);
        assertMisuse(() -> write(save("2"), 0, 1, MODEL, 2), "2 ranks have begun it, but rank 0 counts 1");
        assertThat(savedValues()).containsExactly(1);
    }

    @Test
    void aRankThatIsKilledLeavesTheEarlierSaveAndTheNextOneCleansUp() throws Exception {
        writeAll("1", 1);
        Process rank = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        StuckRank.class.getName(),
                        folder.toString())
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        try {
            assertThat(rank.inputReader().readLine()).isEqualTo("writing");
        } finally {
            rank.destroyForcibly().waitFor();
        }
        assertThat(write(save("2"), 0, 2)).isFalse();
        assertMisuse(() -> write(save("2"), 1, 2), "rank 1 has begun the save '2'");
        assertThat(savedValues()).containsExactly(1);

        writeAll("3", 3);
        assertThat(savedValues()).containsExactly(3);
        assertOnlyOneSaveIsLeft();
    }

    /** Rank 1 of the save "2", which stops in the middle of a file. */
    static final class StuckRank {
        private StuckRank() {}

        public static void main(String[] arguments) throws IOException {
            FolderLayout layout = new FolderLayout(Map.of("a", MATRIX.layout()), Map.of(), 1);
            try (PendingSave save = PendingSave.begin(Path.of(arguments[0]), "2", layout, 1)) {
                save.write(0, 100, ByteBuffer.allocate(8));
                System.out.println("writing");
                int _ = System.in.read();
            }
        }
    }

    @Test
    void aCommitThatFailsLeavesNoFile() throws IOException {
        TensorWriter.write(folder.resolve("model.safetensors"), Map.of(), Map.of());
        Files.createDirectories(folder.resolve(INDEX).resolve("in the way"));
        assertThatIOException().isThrownBy(() -> writeAll("1", 1)).withMessageContaining(folder.toString());
        assertThat(folder.toFile().list()).containsExactlyInAnyOrder("model.safetensors", INDEX);
    }

    @Test
    void aCommitSparesALaterSaveThatHasBegun() throws IOException {
        write(save("1"), 0, 1);
        write(save("2"), 0, 2);
        write(save("1"), 1, 1);
        assertThat(write(save("2"), 1, 2)).isTrue();
        assertThat(savedValues()).containsExactly(2);
    }

    @Test
    void anUnfinishedSaveIsNotCompletedByASecondAttempt() throws IOException {
        write(save("1"), 0, 1);
        assertMisuse(() -> write(save("1"), 0, 2), "rank 0 has begun the save '1'");
        assertThat(write(save("1"), 1, 2)).isFalse();
        assertThat(folder.resolve(INDEX)).doesNotExist();
    }

    @Test
    void ranksThatDisagreeOrLeaveAGapCommitNothing() throws IOException {
        writeAll("1", 1);

        write(save("metadata"), 0, 2);
        assertMisuse(
                () -> write(save("metadata").withMetadata(Map.of("k", "v")), 1, 2),
                "differ on the model or the metadata");
        write(save("count"), 0, 3, MODEL, 2);
        assertMisuse(() -> write(save("count"), 1, 2), "rank 0 counts 3 ranks, but rank 1 counts 2");
        assertMisuse(
                () -> write(save("gap"), 0, 1, MODEL.rows(0, 2), 2), "no rank holds [4:8, 0:6] of I32[8, 6], of 'a'");
        assertMisuse(
                () -> write(save("shape"), 0, 1, Sharding.of(Map.of("norm", MATRIX)), 2),
                "'norm' is I32[6] in the model, but I32[8, 6] to this rank");
        assertMisuse(() -> write(save("rank"), 2, 2, MODEL, 2), "no rank 2 among 2");

        assertThat(savedValues()).containsExactly(1);
        assertOnlyOneSaveIsLeft();
    }

    @Test
    void ranksThatDifferOnTheirCountAreToldThoughNoneIsLast() throws IOException {
        writeAll("1", 1);
        assertThat(write(save("2"), 0, 2)).isFalse();
        assertMisuse(() -> write(save("2"), 1, 3, MODEL, 2), "rank 1 counts 3 ranks, but another counts 2");
        assertThat(savedValues()).containsExactly(1);

        writeAll("3", 3);
        assertOnlyOneSaveIsLeft();
    }

    @Test
    void savesACommittedVersionAndNeverTwo() throws IOException {
        try (ShardedVersions left = publish("left", MODEL.columns(0, 2));
                ShardedVersions right = publish("right", MODEL.columns(1, 2))) {
            save("1").write(0, 2, left, 1);
            save("1").write(1, 2, right, 1);
            save("2").write(0, 2, left, 1);
            assertMisuse(() -> save("2").write(1, 2, right, 2), "rank 0 wrote version 1, but rank 1 wrote version 2");
        }
        assertThat(savedValues()).containsExactly(1);
        try (Checkpoint saved = Checkpoint.map(node, folder)) {
            assertThat(saved.metadata()).isEqualTo(Map.of("format", "pt", "version", "1"));
        }
    }

    @Test
    void savesALentVersion() throws IOException {
        try (LocalShards shards = filled(MODEL, 4);
                ShardedVersions lent = ShardedVersions.lending("lent", shards)) {
            lent.lend(4);
            save("1").write(0, 1, lent, 4);
        }
        assertThat(savedValues()).containsExactly(4);
    }

    @Test
    void replacesAModelInOneFileAndKeepsTheFoldersOtherFiles() throws IOException {
        try (LocalShards older = filled(MODEL, 7)) {
            TensorWriter.write(folder.resolve("model.safetensors"), Map.of("a", older.tensor("a")), Map.of());
        }
        Path config = Files.writeString(folder.resolve("config.json"), "{}");
        writeAll("1", 1);
        assertThat(savedValues()).containsExactly(1);
        assertThat(config).exists();
        assertThat(setAside()).containsExactly("model.safetensors");
    }

    @Test
    void theShardsOfAnotherProgramAreNotDeleted() throws IOException {
        String shard = "model-00001-of-00001.safetensors";
        try (LocalShards older = filled(MODEL, 7)) {
            TensorWriter.write(folder.resolve(shard), Map.of("a", older.tensor("a")), Map.of());
        }
        Files.writeString(folder.resolve(INDEX), "{\"weight_map\": {\"a\": \"" + shard + "\"}}");
        writeAll("1", 1);
        writeAll("2", 2);
        assertThat(savedValues()).containsExactly(2);
        assertThat(setAside()).containsExactlyInAnyOrder(shard, INDEX);
    }

    private List<String> setAside() {
        return Stream.of(folder.toFile().list())
                .filter(name -> name.contains(".replaced-"))
                .map(name -> name.substring(0, name.indexOf(".replaced-")))
                .toList();
    }

    @Test
    void aTiedWeightIsSavedUnderTheModelsNamesAndRestoredFromAny() throws IOException {
        Sharding tied = MODEL.withGlobalNames(Map.of("a", List.of("head", "a")));
        write(save("1"), 0, 1, tied, 1);
        try (Checkpoint saved = Checkpoint.map(node, folder);
                LocalShards shards = filled(tied.rows(1, 2), 0)) {
            assertThat(saved.tensors()).containsOnlyKeys("a", "b", "norm");
            shards.restore(saved.tensors());
            assertThat(values(shards.tensor("a"))).containsOnly(1);
        }
    }

    @Test
    void restoreListsEveryMismatchAndChangesNothing() throws IOException {
        writeAll("1", 1);
        Sharding other = Sharding.of(Map.of("a", MATRIX, "c", MATRIX, "norm", MATRIX));
        try (Checkpoint saved = Checkpoint.map(node, folder);
                LocalShards shards = filled(other, 5)) {
            assertMisuse(() -> shards.restore(saved.tensors()), "'c' is missing; 'norm' is I32[6], not I32[8, 6]");
            assertThat(values(shards.tensor("a"))).containsOnly(5);
        }
    }

    /** Each tensor gets a file of its own. */
    private ShardedSave save(String id) {
        return ShardedSave.to(folder, MODEL, id).withSizes(new ShardedSave.Sizes(1, 64));
    }

    private void writeAll(String id, int value) throws IOException {
        write(save(id), 0, value);
        write(save(id), 1, value);
    }

    private static boolean write(ShardedSave save, int rank, int value) throws IOException {
        return write(save, rank, 2, MODEL.columns(rank, 2), value);
    }

    private static boolean write(ShardedSave save, int rank, int ranks, Sharding sharding, int value)
            throws IOException {
        try (LocalShards shards = filled(sharding, value)) {
            return save.write(rank, ranks, shards);
        }
    }

    private static void failHalfway(ShardedSave save, int rank, int ranks, Sharding sharding) {
        try (LocalShards shards = filled(sharding, 2);
                Tensor gone = node.allocate(I32, sharding.shard("b").shape())) {
            LocalShards failing = LocalShards.of(
                    node, sharding, Map.of("a", shards.tensor("a"), "b", gone, "norm", shards.tensor("norm")));
            gone.close();
            assertThatThrownBy(() -> save.write(rank, ranks, failing)).isInstanceOf(ViceroyException.class);
        }
    }

    private static ShardedVersions publish(String name, Sharding sharding) {
        ShardedVersions versions = ShardedVersions.open(node, name, sharding);
        for (int number = 1; number <= 2; number++) {
            try (LocalShards shards = filled(sharding, number)) {
                versions.publish(number, shards);
            }
        }
        return versions;
    }

    private static LocalShards filled(Sharding sharding, int value) {
        LocalShards shards = LocalShards.allocate(node, sharding);
        sharding.forEach((name, shard) -> {
            int[] values = new int[(int) shard.layout().elementCount()];
            Arrays.fill(values, value);
            shards.tensor(name).copyFrom(values);
        });
        return shards;
    }

    private static int[] values(Tensor tensor) {
        int[] values = new int[(int) tensor.layout().elementCount()];
        tensor.copyTo(values);
        return values;
    }

    /** Returns the distinct elements of the folder's model. */
    private int[] savedValues() throws IOException {
        try (Checkpoint saved = Checkpoint.read(node, folder)) {
            assertThat(Sharding.like(saved.tensors())).isEqualTo(MODEL);
            return saved.tensors().values().stream()
                    .flatMapToInt(tensor -> IntStream.of(values(tensor)))
                    .distinct()
                    .toArray();
        }
    }

    private void assertOnlyOneSaveIsLeft() {
        assertThat(folder.toFile().list()).contains(INDEX).hasSize(MODEL.names().size() + 1);
    }
}
