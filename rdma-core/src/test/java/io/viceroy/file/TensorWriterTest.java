package io.viceroy.file;

import static io.viceroy.testing.Tensors.assertMisuse;
import static io.viceroy.testing.Tensors.bytesOf;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Tensors;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.LinkedHashMap;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TensorWriterTest {
    @AutoClose
    private final Tensors tensors = new Tensors();

    @TempDir
    private Path folder;

    @Test
    void everyDtypeAndEveryKindOfViewComesBack() throws IOException {
        Map<String, Tensor> written = new LinkedHashMap<>();
        for (DType dtype : DType.values()) {
            written.put(dtype.name(), tensors.random(dtype, 3, 8).slice("::-1, 4:"));
        }
        written.put("\"scalar\"\n語", tensors.random(DType.F16));
        written.put("empty", tensors.allocate(DType.F32, 2, 0));
        written.put("heap", tensors.wrap(MemorySegment.ofArray(new float[] {1, 2}), DType.F32, 2));
        written.put("several chunks", tensors.random(DType.I64, 3, 1 << 19).slice("::-1"));
        Path file = folder.resolve("all.safetensors");

        TensorWriter.write(file, written, Map.of("format", "pt"));

        Checkpoint read = Checkpoint.read(tensors, file);
        assertThat(read.metadata()).isEqualTo(Map.of("format", "pt"));
        assertThat(read.tensors()).hasSameSizeAs(written).allSatisfy((name, tensor) -> {
            assertThat(tensor.layout()).hasToString(written.get(name).layout().toString());
            assertThat(bytesOf(tensor)).isEqualTo(bytesOf(written.get(name)));
        });
        assertThat(folder.toFile().list()).containsExactly("all.safetensors");
    }

    @Test
    void partsMayComeInAnyOrderOfTensorsAndEachTensorIsAligned() throws IOException {
        Path file = folder.resolve("parts.safetensors");
        Map<String, Layout> layouts = new LinkedHashMap<>();
        layouts.put("a", Layout.of(DType.U8, 3));
        layouts.put("b", Layout.of(DType.I16));
        Tensor source = tensors.wrap(MemorySegment.ofArray(Handmade.hex("0102030405")), DType.U8, 5);

        try (TensorWriter writer = TensorWriter.create(file, layouts, Map.of())) {
            writer.append("a", source.bytes(0, 1));
            writer.append("b", source.bytes(3, 2));
            assertMisuse(writer::commit, "still lacks 2 bytes");
            assertMisuse(() -> writer.append("a", source), "lacks 2 bytes, not 5");
            assertMisuse(() -> writer.append("c", source), "no tensor 'c'");
            writer.append("a", source.bytes(1, 2));
            assertThat(file).doesNotExist();
            writer.commit();
        }

        String json = "{'b':{'dtype':'I16','shape':[],'data_offsets':[0,2]},"
                + "'a':{'dtype':'U8','shape':[3],'data_offsets':[2,5]}}";
        assertThat(file).hasBinaryContent(Handmade.safetensors("%-112s".formatted(json), "0405 010203"));
    }

    @Test
    void anArrayHasTheHeaderThatNumPyReads() throws IOException {
        Path file = folder.resolve("a.npy");

        TensorWriter.write(
                file, Map.of("w", tensors.wrap(MemorySegment.ofArray(new byte[] {65, 66}), DType.F16, 1)), Map.of());

        assertThat(Files.readString(file, ISO_8859_1))
                .isEqualTo("\u0093NUMPY\1\0v\0%-117s\nAB", "{'descr': '<f2', 'fortran_order': False, 'shape': (1,), }");
    }

    @Test
    void theOlderFileStaysUntilTheNewOneIsWholeAndHandsOnItsPermissions() throws IOException {
        Path file = Files.writeString(folder.resolve("a.npy"), "older");
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-------"));
        Tensor tensor = tensors.random(DType.U8, 4);

        try (TensorWriter writer = TensorWriter.create(file, Map.of("a", tensor.layout()), Map.of())) {
            writer.append("a", tensor);
        }
        assertThat(file).hasContent("older");
        assertThat(folder.toFile().list()).containsExactly("a.npy");

        TensorWriter.write(file, Map.of("a", tensor), Map.of());
        assertThat(file).hasSize(132);
        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
                .isEqualTo("rw-------");
    }

    @Test
    void whatCannotBeWrittenSaysWhyAndLeavesNothing() throws IOException {
        Tensor tensor = tensors.allocate(DType.BF16, 1);
        Files.createDirectory(folder.resolve("folder.safetensors"));

        assertRefused("a.npy", Map.of("a", tensor), "NumPy has no dtype for BF16[1]");
        assertRefused("a.npy", Map.of("a", tensor, "b", tensor), "one tensor, not 2");
        assertRefused("a.npz", Map.of("a", tensor), "does not end in");
        assertRefused("a.safetensors", Map.of("__metadata__", tensor), "keeps that name");
        assertRefused("absent/a.safetensors", Map.of("a", tensor), "no such file or folder");
        assertRefused("folder.safetensors", Map.of("a", tensor), "not a regular file");
        assertThat(folder.toFile().list()).containsExactly("folder.safetensors");
    }

    @Tag("lab")
    @ParameterizedTest
    @ValueSource(strings = {"large.safetensors", "large.npy"})
    void aTensorBeyondTwoGibibytesComesBack(String name) throws IOException {
        Path file = folder.resolve(name);
        try (Tensor large = tensors.allocate(DType.BF16, 3, (1L << 29) + 1)) {
            large.slice(":, -1").copyFrom(new float[] {1, 2, 3});
            TensorWriter.write(file, Map.of("large", large.bytes()), Map.of());
        }

        Tensor read = Checkpoint.read(tensors, file).tensors().get("large");

        assertThat(read.getLong(read.byteSize() - 1)).isEqualTo(0x40);
        float[] ends = new float[6];
        read.reshape(DType.BF16, 3, (1L << 29) + 1).slice(":, -2:").copyTo(ends);
        assertThat(ends).containsExactly(0, 1, 0, 2, 0, 3);
    }

    private void assertRefused(String name, Map<String, Tensor> written, String words) {
        Path file = folder.resolve(name);
        assertThatIOException()
                .isThrownBy(() -> TensorWriter.write(file, written, Map.of()))
                .withMessageStartingWith(file + ": ")
                .withMessageContaining(words);
    }
}
