package io.viceroy.endtoend;

import static io.viceroy.endtoend.Steps.GENERATED_TARGET;
import static io.viceroy.endtoend.Steps.SAMPLE_TARGET;
import static io.viceroy.testing.Tensors.bytesOf;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.file.Checkpoint;
import io.viceroy.file.TensorWriter;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Needs;
import io.viceroy.testing.Tensors;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

/** One process serves checkpoints, and others get them, put into them and get them again. The steps run only once. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class ServeGetPut {
    static final ObjectMapper JSON = new ObjectMapper();

    private Steps steps;
    private Map<String, Tensor> generated;
    private Map<String, Tensor> patches;

    @AutoClose
    private Tensors tensors;

    /** Writes the files that the steps start from. */
    Steps prepare(Path folder, String transport) throws IOException {
        tensors = new Tensors();
        steps = new Steps(folder, transport);
        generated = Map.of(
                GENERATED_TARGET,
                tensors.random(DType.F32, 1024, 768),
                "layers.0.weight",
                tensors.random(DType.BF16, 515, 1031),
                "step",
                tensors.random(DType.I64),
                "nothing",
                tensors.random(DType.F16, 0, 4));
        patches = Map.of(
                GENERATED_TARGET, tensors.random(DType.F32, 256, 512), SAMPLE_TARGET, tensors.random(DType.I32, 3, 5));
        Files.writeString(steps.token(), UUID.randomUUID() + "\n");
        TensorWriter.write(steps.model(), generated, Map.of());
        for (String target : patches.keySet()) {
            TensorWriter.write(steps.patch(target), Map.of(target, patches.get(target)), Map.of());
        }
        return steps;
    }

    @Test
    void theGeneratedCheckpointArrives() throws IOException {
        Map<String, Tensor> got = read(steps.before());
        generated.forEach((name, tensor) -> assertSame(got.get(name), tensor));
    }

    @Test
    void aPutChangesItsSliceAndNothingElse() throws IOException {
        Map<String, Tensor> expected = read(steps.before());
        expected.get(GENERATED_TARGET).slice(0, 100, 356).slice(1, 256, 768).copyFrom(patches.get(GENERATED_TARGET));
        if (!Steps.sample().isEmpty()) {
            expected.get(SAMPLE_TARGET).copyFrom(patches.get(SAMPLE_TARGET));
        }
        Map<String, Tensor> got = read(steps.after());
        assertThat(got.keySet()).isEqualTo(expected.keySet());
        expected.forEach((name, tensor) -> assertSame(got.get(name), tensor));
    }

    @Test
    void theServedFileStaysAsItWas() throws IOException {
        assertSame(read(steps.model()).get(GENERATED_TARGET), generated.get(GENERATED_TARGET));
    }

    @Test
    void thePublicSampleArrivesAsItsReferenceReaderSeesIt() throws Exception {
        JsonNode expected =
                JSON.readTree(Needs.samples().resolve("expected.json").toFile()).get("model.safetensors");
        Map<String, Tensor> got = read(steps.before());
        assertThat(got).hasSize(generated.size() + expected.size());
        for (Map.Entry<String, JsonNode> each : expected.properties()) {
            Tensor tensor = got.get(each.getKey());
            byte[] sha256 = MessageDigest.getInstance("SHA-256").digest(bytesOf(tensor));
            Map<String, Object> found = Map.of(
                    "dtype",
                    tensor.dtype(),
                    "shape",
                    tensor.shape(),
                    "sha256",
                    HexFormat.of().formatHex(sha256));
            assertThat(JSON.readTree(JSON.writeValueAsString(found)))
                    .as(each.getKey())
                    .isEqualTo(each.getValue());
        }
    }

    /** Returns the size of the tensors that one get fetches. */
    long bytesPerGet() throws IOException {
        return read(steps.before()).values().stream()
                .mapToLong(Tensor::byteSize)
                .sum();
    }

    long bytesPut() {
        return patches.get(GENERATED_TARGET).byteSize()
                + Steps.sample().size() * patches.get(SAMPLE_TARGET).byteSize();
    }

    long ownersCounter(String name) throws IOException {
        return JSON.readTree(steps.stats().toFile()).required(name).asLong();
    }

    private Map<String, Tensor> read(Path file) throws IOException {
        return Checkpoint.read(tensors, file).tensors();
    }

    private static void assertSame(Tensor got, Tensor expected) {
        assertThat(got.layout()).isEqualTo(expected.layout());
        assertThat(got.segment().mismatch(expected.segment()))
                .as("the first wrong byte of %s", got)
                .isEqualTo(-1);
    }
}
