package io.viceroy.file;

import static io.viceroy.file.Handmade.hex;
import static io.viceroy.file.Handmade.npy;
import static io.viceroy.file.Handmade.oneByte;
import static io.viceroy.file.Handmade.safetensors;
import static io.viceroy.file.Handmade.zip;
import static io.viceroy.testing.Tensors.bytesOf;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.fail;

import com.fasterxml.jackson.databind.JsonNode;
import io.viceroy.internal.file.Json;
import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorAllocator;
import io.viceroy.testing.Needs;
import io.viceroy.testing.Tensors;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CheckpointTest {
    private static final String INDEX = "model.safetensors.index.json";

    @AutoClose
    private final Tensors tensors = new Tensors();

    @TempDir
    private Path folder;

    @Test
    void thePublicSamplesGiveWhatTheReferenceLibrariesGive() throws Exception {
        Path samples = Needs.samples();
        JsonNode expected =
                Json.MAPPER.readTree(samples.resolve("expected.json").toFile());
        assertThat(expected).isNotEmpty();

        for (Map.Entry<String, JsonNode> file : expected.properties()) {
            Map<String, Object> found = new TreeMap<>();
            for (Map.Entry<String, Tensor> each :
                    read(samples.resolve(file.getKey())).entrySet()) {
                Tensor tensor = each.getValue();
                String sha256 = HexFormat.of()
                        .formatHex(MessageDigest.getInstance("SHA-256").digest(bytesOf(tensor)));
                found.put(each.getKey(), Map.of("dtype", tensor.dtype(), "shape", tensor.shape(), "sha256", sha256));
            }
            assertThat(Json.MAPPER.readTree(Json.MAPPER.writeValueAsBytes(found)))
                    .as(file.getKey())
                    .isEqualTo(file.getValue());
        }
        assertRefused(samples.resolve("refused/pickle.npy"), "pickled");
        assertRefused(samples.resolve("refused/structured.npy"), "records");
    }

    @Test
    void safetensorsMayBeUnpaddedUnalignedScalarAndEmpty() throws IOException {
        Path file = file("A b.SafeTensors", safetensors("""
                {'größe': {'dtype': 'F32', 'shape': [], 'data_offsets': [1, 5], 'later': 1},
                 '__metadata__': {'format': 'pt'},
                 'empty': {'dtype': 'I64', 'shape': [0, 3], 'data_offsets': [1, 1]},
                 'byte': {'dtype': 'U8', 'shape': [1], 'data_offsets': [0, 1]}}""", "07 0000c03f"));

        try (Checkpoint read =
                Checkpoint.read(tensors, Files.createSymbolicLink(folder.resolve("l.safetensors"), file))) {
            assertThat(read.tensors().keySet()).containsExactly("byte", "empty", "größe");
            assertThat(read.tensors().get("größe").getDouble()).isEqualTo(1.5);
            assertThat(read.tensors().get("empty").shape()).containsExactly(0, 3);
            assertThat(read.metadata()).isEqualTo(Map.of("format", "pt"));
        }
        assertThat(tensors.open()).isZero();
    }

    @Test
    void aMappedCheckpointAllocatesNothingCannotBeWrittenAndIsUnmappedOnClose() throws IOException {
        Path file = file("odd.safetensors", safetensors("""
                {'f': {'dtype': 'F32', 'shape': [], 'data_offsets': [1, 5]},
                 'byte': {'dtype': 'U8', 'shape': [1], 'data_offsets': [0, 1]}}""", "07 0000c03f"));

        Checkpoint mapped = Checkpoint.map(tensors, file);
        Tensor tensor = mapped.tensors().get("f");
        MemorySegment memory = tensor.segment();
        assertThat(tensor.getDouble()).isEqualTo(1.5);
        assertThat(tensors.open()).isZero();
        Tensors.assertMisuse(() -> tensor.setDouble(2), "read-only");

        mapped.close();
        mapped.close();
        assertThat(memory.scope().isAlive()).isFalse();
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
            1; <i2; false; (2, 2);   0100 0200 0300 0400;       I16[2, 2];    0100 0200 0300 0400
            2; >i2; false; (2L, 2L); 0001 0002 0003 0004;       I16[2, 2];    0100 0200 0300 0400
            3; >u2; true;  (2, 2);   0001 0003 0002 0004;       U16[2, 2];    0100 0200 0300 0400
            1; |u1; true;  (2,1,3,); 01 04 02 05 03 06;         U8[2, 1, 3];  01 02 03 04 05 06
            1; >c8; true;  (1,);     01020304 05060708;         C64[1];       04030201 08070605
            1; >f8; false; ();       0102030405060708;          F64[];        0807060504030201
            1; <V2; false; (1,);     803f;                      BF16[1];      803f
            1; <f2; true;  (0, 2);   '';                        F16[0, 2];    ''
            """)
    void anArrayComesOutRowMajorAndLittleEndian(
            int version, String descr, boolean fortran, String shape, String stored, String layout, String bytes)
            throws IOException {
        byte[] array = npy(version, "'" + descr + "'", fortran, shape, stored);

        Map<String, Tensor> read = read(file("a.b.NPY", array), file("z.npz", zip("c/d.npy", array)));

        assertThat(read).containsOnlyKeys("a.b", "c/d").allSatisfy((_, tensor) -> {
            assertThat(tensor.layout()).hasToString(layout);
            assertThat(bytesOf(tensor)).isEqualTo(hex(bytes));
        });
        assertThat(tensors.open()).isEqualTo(2);
    }

    @Test
    void aFolderStandsForItsIndexOrElseItsTensorFiles() throws IOException {
        file("1.safetensors", oneByte("a"));
        file("stray.safetensors", oneByte("b"));
        file("._1.safetensors", hex("0005"));
        file("config.json", hex("7b7d"));
        assertThat(read(folder)).containsOnlyKeys("a", "b");

        Path index = index("\uFEFF{'metadata': {'loss': NaN},\r\n'weight_map': {'a': '1.safetensors'}}\r\n");
        assertThat(read(folder)).containsOnlyKeys("a");
        assertThat(read(index)).containsOnlyKeys("a");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'weight_map': {'a': '2.safetensors'}}    | 2.safetensors: this shard is missing
            {'weight_map': {'b': '1.safetensors'}}    | 1.safetensors: it lacks 'b'
            {'weight_map': {'a': '../1.safetensors'}} | not a file in the index's folder
            {'weight_map': {'a': '/1.safetensors'}}   | not a file in the index's folder
            {'weight_map': {'a': null}}               | not a file in the index's folder
            {'weight_map': {'a':                      | index.json: malformed JSON at line 1
            {'weight_map': {}}                        | an empty one
            ``                                        | no weight_map
            """)
    void aWrongIndexSaysWhy(String json, String words) throws IOException {
        file("1.safetensors", oneByte("a"));
        index(json);

        assertRefused(folder, words);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'a': {'dtype': 'U9', 'shape': [2], 'data_offsets': [0, 2]}}    | 'U9' is not a dtype
            {'a': {'dtype': 'U8', 'shape': [3], 'data_offsets': [0, 2]}}    | U8[3] has 3 bytes
            {'a': {'dtype': 'U8', 'shape': [2.0], 'data_offsets': [0, 2]}}  | shape is not a list of sizes
            {'a': {'dtype': 'U8', 'shape': [2]}}                            | data_offsets is not a list
            {'a': {'dtype': 'U8', 'shape': [1], 'data_offsets': [1, 2]}}    | begins at byte 1
            {'a': {'dtype': 'U8', 'shape': [1], 'data_offsets': [0, 1]}}    | 1 bytes that belong to no tensor
            {'a': {'dtype': 'F4', 'shape': [3], 'data_offsets': [0, 2]}}    | inside a byte
            {'a': {'dtype': 'U8', 'shape': [4294967296, 4294967296], 'data_offsets': [0, 0]}} | too large
            {'a': {'dtype': 'U8', 'shape': [1099511627776], 'data_offsets': [0, 1099511627776]}} | truncated
            {'a': {'dtype': 'U8', 'shape': [2], 'data_offsets': [0, 2]}, 'a': {}} | Duplicate
            {'a': {'dtype': 'U8', 'shape': [2], 'data_offsets': [0, 2]}} {} | more follows
            {'a': {'dtype': 'U8', 'shape': [2                               | malformed JSON
            {'a': {'shape': [2], 'data_offsets': [0, 2]}}                   | no dtype
            {'__metadata__': {'step': 1}}                                   | 'step' in its __metadata__ is no text
            {'a\\u001b': 1}                                                 | 'a\\u001b'
            [1]                                                             | no JSON object
            """)
    void aWrongSafetensorsHeaderSaysWhy(String json, String words) throws IOException {
        assertRefused(file("w.safetensors", safetensors(json, "0102")), words);
    }

    @Test
    void whatIsNoTensorFileSaysWhatItIs() throws IOException {
        assertRefused(folder, "holds no .safetensors");
        assertRefused(folder.resolve("absent.npy"), "no such file");
        byte[] pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n".getBytes(UTF_8);
        assertRefused(file("lfs.safetensors", pointer), "Git LFS pointer");
        assertRefused(file("old.pt", hex("80028a0a6cfc9c46f9206aa85019")), "pickle");
        assertRefused(file("new.safetensors", zip("archive/data.pkl", hex("8002"))), "pickle");
        assertRefused(file("notes.txt", hex("0a")), "does not end in");
        assertRefused(file("o.npy", npy(1, "'|O'", false, "(1,)", "")), "pickled");
        assertRefused(file("r.npy", npy(1, "[('a', '<i4')]", false, "(0,)", "")), "records");
        assertRefused(file("s.npy", npy(1, "'<U3'", false, "(0,)", "")), "'U3'");
        assertRefused(file("v.npy", npy(4, "'|u1'", false, "(0,)", "")), "version 4");
        assertRefused(file("t.npy", npy(1, "'|u1'", false, "(x,)", "")), "not a tuple of sizes");
        assertRefused(file("other.npz", zip("a.txt", pointer)), "a.txt (not a .npy file)");
        assertRefused(file("z.npy", npy(1, "'<c16'", false, "(0,)", "")), "complex128");
        assertRefused(file("raw.npy", npy(1, "'|V2'", false, "(0,)", "")), "bfloat16");
        assertRefused(file("f8.npy", npy(1, "'<V1'", false, "(0,)", "")), "float8");
    }

    @Test
    void anArchiveGivesItsTensorsAndNamesItsOtherMembers() throws IOException {
        Path file = file(
                "a.npz",
                zip(Map.of(
                        "w.npy", npy(1, "'|u1'", false, "()", "07"),
                        "labels.npy", npy(1, "'<U1'", false, "()", "61000000"),
                        "z.npy", npy(1, "'<c16'", false, "(0,)", ""),
                        "__MACOSX/._w.npy", hex("0005"))));

        Checkpoint read = Checkpoint.read(tensors, file);

        assertThat(read.tensors()).containsOnlyKeys("w");
        assertThat(bytesOf(read.tensors().get("w"))).containsExactly(7);
        assertThat(read.skipped()).hasSize(3);
        assertThat(read.skipped().get("'labels.npy' in " + file)).contains("text");
        assertThat(read.skipped().get("'z.npy' in " + file)).contains("complex128");
    }

    @ParameterizedTest
    @CsvSource({"false, 1000, a.npy: truncated", "false, 1073741824, a.npy: truncated", "true, 1073741824, claim more"})
    void anArchiveThatOverstatesItsSizeGetsNoMemory(boolean storedSizeToo, int bytes, String words) throws IOException {
        byte[] header = npy(1, "'|u1'", false, "(" + bytes + ",)", "");
        ByteBuffer archive = ByteBuffer.wrap(zip("a.npy", header)).order(ByteOrder.LITTLE_ENDIAN);
        int directory = archive.getInt(archive.limit() - 6);
        archive.putInt(directory + 24, header.length + bytes);
        if (storedSizeToo) {
            archive.putInt(directory + 20, header.length + bytes);
        }
        Path file = file("a.npz", archive.array());

        assertThatIOException()
                .isThrownBy(() -> Checkpoint.read((_, _) -> fail("memory was allocated"), file))
                .withMessageContaining(words);
    }

    @Test
    void anArchiveThatReallyInflatesAThousandTimesIsRead() throws IOException {
        Path file = folder.resolve("zeros.npz");
        try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(file))) {
            zip.putNextEntry(new ZipEntry("zeros.npy"));
            zip.write(npy(1, "'|u1'", false, "(1000001,)", "00".repeat(1_000_000) + "07"));
        }

        assertThat(read(file).get("zeros").getLong(1_000_000)).isEqualTo(7);
    }

    @Test
    void aFileCutAnywhereIsTruncated() throws IOException {
        byte[] array = npy(2, "'<i2'", false, "(1,)", "0100");
        Map<String, byte[]> files = Map.of("c.npy", array, "c.npz", zip("a.npy", array), "c.safetensors", oneByte("a"));

        for (Map.Entry<String, byte[]> whole : files.entrySet()) {
            for (int length = 0; length < whole.getValue().length; length++) {
                assertRefused(file(whole.getKey(), Arrays.copyOf(whole.getValue(), length)), "truncated");
            }
        }
    }

    @Test
    void oneNameInTwoFilesNamesBoth() throws IOException {
        file("1.safetensors", oneByte("a"));
        file("a.npy", npy(1, "'|u1'", false, "()", "01"));

        assertRefused(folder, "a.npy: the tensor 'a' is also in " + folder.resolve("1.safetensors"));
    }

    @Test
    void aFailureAfterTheHeadersLeavesNoTensor() throws IOException {
        file("1.safetensors", oneByte("a"));
        String archive = new String(zip("b.npy", npy(1, "'|u1'", true, "(2, 2)", "5a5a5a5a")), ISO_8859_1);
        file("2.npz", archive.replace("ZZZZ", "ZZYZ").getBytes(ISO_8859_1));
        TensorAllocator full = (dtype, shape) -> {
            if (tensors.open() > 0) {
                throw new ViceroyException(ViceroyException.Kind.OUT_OF_RESOURCES, "full");
            }
            return tensors.allocate(dtype, shape);
        };

        assertRefused(folder, "2.npz: b.npy: corrupt");
        assertThatThrownBy(() -> Checkpoint.read(full, folder)).hasMessage("full");
        assertThat(tensors.open()).isZero();
    }

    /** Also checks that mapping the files gives the same. */
    private Map<String, Tensor> read(Path... paths) throws IOException {
        Map<String, Tensor> read = Checkpoint.read(tensors, paths).tensors();
        try (Checkpoint mapped = Checkpoint.map(tensors, paths)) {
            assertThat(mapped.tensors().keySet()).containsExactlyElementsOf(read.keySet());
            mapped.tensors().forEach((name, tensor) -> {
                assertThat(tensor.layout()).isEqualTo(read.get(name).layout());
                assertThat(bytesOf(tensor)).isEqualTo(bytesOf(read.get(name)));
            });
        }
        return read;
    }

    private void assertRefused(Path path, String words) {
        long open = tensors.open();
        assertThatIOException()
                .isThrownBy(() -> read(path))
                .withMessageStartingWith(path.toString())
                .withMessageContaining(words);
        assertThat(tensors.open()).isEqualTo(open);
    }

    private Path index(String json) throws IOException {
        return file(INDEX, json.replace('\'', '"').getBytes(UTF_8));
    }

    private Path file(String name, byte[] bytes) throws IOException {
        return Files.write(folder.resolve(name), bytes);
    }
}
