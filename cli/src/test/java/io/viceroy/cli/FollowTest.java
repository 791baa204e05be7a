package io.viceroy.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.file.Checkpoint;
import io.viceroy.file.TensorWriter;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Tensors;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs {@code serve --watch} and {@code follow} in processes of their own. */
class FollowTest {
    private static final String MODEL = "model.safetensors";
    private static final String COPY = "copy.safetensors";

    @AutoClose
    private final Tensors tensors = new Tensors();

    @TempDir
    private Path folder;

    @Test
    void aFollowersFileKeepsUpWithTheOwnersThroughARestart() throws Exception {
        save(4, "first");
        try (Run owner = serve("127.0.0.1:0")) {
            String address = owner.address();
            try (Run follower =
                    Run.start(folder, "follow", address, "policy", "-o", COPY, "--json", "--listen=127.0.0.1:0")) {
                assertArrives(follower, 0, 16);
                save(4, "first");
                assertArrives(follower, 1, 16);
                save(6, "other");
                assertArrives(follower, 2, 24);

                assertThat(Run.ok(folder, "ls", address)).containsPattern("policy +2 +" + address + " +127.0.0.1:\\d+");
                assertThat(Run.ok(folder, "ls", address, "--versions=policy", "--json"))
                        .isEqualTo("[{\"name\":\"w\",\"dtype\":\"F32\",\"shape\":[6]}]");
                assertThat(owner.errors()).isEmpty();
                Files.writeString(folder.resolve("token"), "0123456789abcdef".repeat(2));
                assertThat(Run.failure(folder, "follow", address, "policy", "--token-file=token"))
                        .contains("token");

                stop(owner);
                save(2, "restarted");
                try (Run restarted = serve(address)) {
                    restarted.address();
                    assertArrives(follower, 0, 8);
                    stop(follower);
                }
            }
        }
        assertThat(folder.toFile().list()).containsOnly(MODEL, COPY, "token");
    }

    @Test
    void aSmallChangeArrivesAsADeltaInTheServedDtype() throws Exception {
        Tensor weights = tensors.random(DType.F32, 1 << 20);
        TensorWriter.write(folder.resolve(MODEL), Map.of("w", weights), Map.of());
        try (Run owner = serve("127.0.0.1:0", "--dtype=BF16");
                Run follower = Run.start(
                        folder, "follow", owner.address(), "policy", "-o", COPY, "--json", "--transport=tcp")) {
            ObjectMapper json = new ObjectMapper();
            assertThat(json.readTree(follower.nextLine()).get("bytes_saved").intValue())
                    .isZero();
            IntStream.range(0, 10_000).forEach(index -> weights.setDouble(index, index * 100L));
            TensorWriter.write(folder.resolve(MODEL), Map.of("w", weights), Map.of());

            JsonNode line = json.readTree(follower.nextLine());

            int received = line.get("bytes_received").intValue();
            assertThat(received).isBetween(10_000, 50_000);
            assertThat(line.get("bytes_saved").intValue()).isEqualTo((2 << 20) - received);
            Tensor served = tensors.random(DType.BF16, 1 << 20);
            served.casting().copyFrom(weights);
            TensorWriter.write(folder.resolve("expected.safetensors"), Map.of("w", served), Map.of());
            assertThat(folder.resolve(COPY)).hasSameBinaryContentAs(folder.resolve("expected.safetensors"));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"0", "1h"})
    void aSignalDuringAWriteLeavesOnlyAWholeFile(String drain) throws Exception {
        save(4, "small");
        try (Run owner = serve("127.0.0.1:0");
                Run follower = Run.start(
                        folder,
                        "follow",
                        owner.address(),
                        "policy",
                        "-o",
                        COPY,
                        "--json",
                        "--drain=" + drain,
                        "--set=slow-transfer=1h")) {
            assertArrives(follower, 0, 16);
            save(16 << 20, "large");
            while (Folders.entries(folder, ".viceroy-*").isEmpty() && Files.size(folder.resolve(COPY)) < 1024) {
                Thread.sleep(1);
            }

            follower.handle().destroy();

            String lines = follower.finish(0);
            assertThat(follower.errors()).isEmpty();
            if (!drain.equals("0")) {
                assertThat(lines).startsWith("{\"version\":1,");
                assertThat(Files.mismatch(folder.resolve(COPY), folder.resolve(MODEL)))
                        .isNegative();
            }
        }
        assertThat(folder.toFile().list()).containsOnly(MODEL, COPY);
        assertThat(Checkpoint.files(null, folder.resolve(COPY))).hasSize(1);
    }

    @Test
    void aFileThatCannotBeWrittenFailsBeforeAnyOwnerIsUp() throws Exception {
        assertThat(Run.failure(folder, "follow", "127.0.0.1:1", "policy", "-o", "missing/" + COPY))
                .contains(COPY);
    }

    private Run serve(String address, String... options) throws IOException {
        Stream<String> arguments = Stream.of("serve", MODEL, "--versions=policy", "--watch", "--listen=" + address);
        return Run.start(folder, Stream.concat(arguments, Stream.of(options)).toArray(String[]::new));
    }

    private void save(int length, String note) throws IOException {
        TensorWriter.write(folder.resolve(MODEL), Map.of("w", tensors.random(DType.F32, length)), Map.of("note", note));
    }

    private void assertArrives(Run follower, int version, int bytes) throws IOException {
        JsonNode line = new ObjectMapper().readTree(follower.nextLine());
        assertThat(line.get("version").intValue()).isEqualTo(version);
        assertThat(line.get("bytes_received").intValue()).isEqualTo(bytes);
        assertThat(line.get("seconds").doubleValue()).isPositive();
        assertThat(folder.resolve(COPY)).hasSameBinaryContentAs(folder.resolve(MODEL));
    }

    private static void stop(Run run) throws Exception {
        run.handle().destroy();
        assertThat(run.finish(0)).isEmpty();
    }
}
