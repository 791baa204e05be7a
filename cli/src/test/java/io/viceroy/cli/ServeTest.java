package io.viceroy.cli;

import static io.viceroy.testing.Tensors.bytesOf;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.file.TensorWriter;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Tensors;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs {@code serve} and the commands that talk to it. */
class ServeTest {
    private static final String MODEL = "model.safetensors";
    private static final String STEERING = "clear\033[2J";

    @AutoClose
    private final Tensors tensors = new Tensors();

    private final Map<String, Tensor> model = new HashMap<>();

    @TempDir
    private Path folder;

    @BeforeEach
    void writeModel() throws IOException {
        model.put("w", tensors.random(DType.F32, 6, 8));
        model.put("w[0]", tensors.random(DType.BF16));
        model.put("empty", tensors.allocate(DType.I64, 0, 2));
        model.put(STEERING, tensors.random(DType.F4, 2));
        TensorWriter.write(folder.resolve(MODEL), model, Map.of("format", "pt"));
    }

    @Test
    void anOwnerShowsItsTensorsAndCountersAndEndsInOrder() throws Exception {
        try (Run owner = serve()) {
            String address = owner.address();

            JsonNode listed = Run.json(folder, "ls", address, "--json");
            assertThat(listed.findValuesAsText("name")).containsExactly(STEERING, "empty", "w", "w[0]");
            assertThat(listed.get(2)).hasToString("{\"name\":\"w\",\"dtype\":\"F32\",\"shape\":[6,8]}");
            assertThat(Run.ok(folder, "ls", address))
                    .contains("clear\\u001b[2J  F4")
                    .containsPattern("w +F32 +\\[6, 8] +192 B +READ");
            assertThat(Run.json(folder, "stats", address, "--json").fieldNames())
                    .toIterable()
                    .contains("peers", "channels", "exports", "registered_bytes");
            assertThat(Run.failure(folder, "serve", MODEL, "--listen", address)).contains(address);

            owner.handle().destroy();
            assertThat(owner.finish(0)).isEmpty();
            assertThat(owner.errors()).isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "tcp"})
    void whatIsPutIsGotAndTheServedFileStays(String transport) throws Exception {
        model.put("larger than the buffer", tensors.random(DType.I64, 5, 1 << 20));
        TensorWriter.write(folder.resolve(MODEL), model, Map.of("format", "pt"));
        Path before = Files.copy(folder.resolve(MODEL), folder.resolve("before"));
        Tensor update = tensors.random(DType.F32, 2, 4);
        TensorWriter.write(folder.resolve("update.npy"), Map.of("any", update), Map.of());
        Tensor w = model.get("w");
        w.slice("1:3, ::-2").copyFrom(update);
        String option = "--transport=" + transport;

        try (Run owner = serve("--writable")) {
            String address = owner.address();
            Run.ok(folder, "put", address, "w[1:3, ::-2]", "update.npy", option);
            Run.ok(folder, "get", address, "-o", "all.safetensors", option);
            Run.ok(folder, "get", address, "w[..., -1]", "w[0]", "-o", "some.safetensors", option);
        }

        assertHolds("all.safetensors", model);
        assertHolds("some.safetensors", Map.of("w", w.select(1, 7), "w[0]", model.get("w[0]")));
        assertThat(folder.resolve(MODEL)).hasSameBinaryContentAs(before);
    }

    @ParameterizedTest
    @ValueSource(strings = {"--writable", "--versions=m", "--versions=m --map"})
    void onlyFloatingPointTensorsAreCast(String options) throws Exception {
        try (Run owner = serve(("--dtype=f16 " + options).split(" "))) {
            Run.ok(folder, "get", owner.address(), "-o", "all.safetensors");
        }

        for (String name : List.of("w", "w[0]")) {
            Tensor half = tensors.allocate(DType.F16, model.get(name).shape());
            half.casting().copyFrom(model.put(name, half));
        }
        assertHolds("all.safetensors", model);
    }

    @Test
    void patternsSelectTensorsAndANameWins() throws Exception {
        for (String name : List.of("layers.1.q", "layers.1.k", "layers.10.q", "w*")) {
            model.put(name, tensors.random(DType.F32, 4, 2));
        }
        TensorWriter.write(folder.resolve(MODEL), model, Map.of("format", "pt"));

        try (Run owner = serve()) {
            String address = owner.address();
            Run.ok(folder, "get", address, "layers.1.*", "*.q", "w*", "-o", "whole.safetensors");
            Run.ok(folder, "get", address, "l*s.*.q[-1]", "w*[0]", "-o", "rows.safetensors");
            assertThat(Run.failure(folder, "get", address, "w", "layer.*", "-o", "rows.safetensors"))
                    .contains("no tensor whose name matches 'layer.*'");
            assertThat(Run.failure(folder, "get", address, "*y[0]", "-o", "rows.safetensors"))
                    .contains("'*y[0]' matches 'empty'", "index 0");
        }

        Map<String, Tensor> whole = new HashMap<>(model);
        whole.keySet().retainAll(List.of("layers.1.q", "layers.1.k", "layers.10.q", "w*"));
        assertHolds("whole.safetensors", whole);
        assertHolds(
                "rows.safetensors",
                Map.of(
                        "layers.1.q", model.get("layers.1.q").select(0, 3),
                        "layers.10.q", model.get("layers.10.q").select(0, 3),
                        "w*", model.get("w*").select(0, 0)));
    }

    @Test
    void aMappedModelMayBeLargerThanMemoryAndOutlivesItsReplacement() throws Exception {
        long rows = 1L << 37;
        String json = "{\"huge\":{\"dtype\":\"I64\",\"shape\":[%d],\"data_offsets\":[0,%d]}}".formatted(rows, 8 * rows);
        // A sparse file of 1 TiB. Its header is not padded, so its data is not aligned.
        try (RandomAccessFile file =
                new RandomAccessFile(folder.resolve("huge.safetensors").toFile(), "rw")) {
            file.writeLong(Long.reverseBytes(json.length()));
            file.writeBytes(json);
            file.seek(file.getFilePointer() + 8 * (rows - 1));
            file.writeLong(Long.reverseBytes(42));
        }
        assertThat(Run.failure(folder, "serve", "huge.safetensors", "--listen=127.0.0.1:0"))
                .contains("--map");
        try (Run both = Run.start(folder, "serve", MODEL, "--map", "--writable")) {
            both.finish(2);
            assertThat(both.errors()).contains("--map or --writable");
        }

        try (Run owner = serve("huge.safetensors", "--map")) {
            String address = owner.address();
            TensorWriter.write(folder.resolve(MODEL), Map.of("w", tensors.random(DType.F32, 6, 8)), Map.of());
            Run.ok(folder, "get", address, "huge[-2:]", "w", "w[0]", "e*", "c*", "-o", "some.safetensors");
        }

        model.put("huge", tensors.allocate(DType.I64, 2));
        model.get("huge").setLong(42, 1);
        assertHolds("some.safetensors", model);
    }

    @Test
    void aWrongRequestFailsInOneLineAndChangesNothing() throws Exception {
        Path kept = Files.writeString(folder.resolve("kept.npy"), "older");
        TensorWriter.write(folder.resolve("row.npy"), Map.of("row", tensors.random(DType.F32, 8)), Map.of());
        TensorWriter.write(folder.resolve("u8.npy"), Map.of("u8", tensors.random(DType.U8, 32)), Map.of());

        try (Run owner = serve()) {
            String address = owner.address();
            assertThat(Run.failure(folder, "get", address, "emtpy[0]", "-o", "kept.npy"))
                    .contains("'emtpy'", "did you mean 'empty'?");
            assertThat(Run.failure(folder, "get", address, "w[6]", "-o", "kept.npy"))
                    .contains("index 6");
            assertThat(Run.failure(folder, "get", address, "w", "w[1]", "-o", "kept.npy"))
                    .contains("twice");
            assertThat(Run.failure(folder, "put", address, "w[1]", "row.npy")).contains("read-only");
            assertThat(Run.failure(folder, "put", address, "w[1]", "u8.npy")).contains("U8[32]", "F32[8]");
            assertThat(Run.failure(folder, "put", address, "w", MODEL)).contains("4 tensors");
            Run.ok(folder, "get", address, "-o", "all.safetensors");
        }

        assertHolds("all.safetensors", model);
        assertThat(kept).hasContent("older");
        assertThat(folder.toFile().list()).containsOnly(MODEL, "kept.npy", "row.npy", "u8.npy", "all.safetensors");
        assertThat(Run.failure(folder, "serve", "kept.npy", "--listen=127.0.0.1:0"))
                .contains("kept.npy: truncated");
    }

    @Test
    void anOwnerWithATokenAdmitsOnlyThoseWhoHaveIt() throws Exception {
        String token = "0123456789abcdef".repeat(2);
        // As Windows saves it.
        Files.writeString(folder.resolve("token"), "\uFEFF" + token + "\r\n");

        try (Run owner = serve("--token-file=token")) {
            String address = owner.address();

            assertThat(Run.failure(folder, "ls", address)).contains("token");
            assertThat(Run.json(folder, "ls", address, "--json", "--token-file=token", "--timeout=20s"))
                    .hasSize(4);
            assertThat(Run.ok(folder, "stats", address, "--set=tokens=[" + token + ", x" + token + "]"))
                    .containsPattern("exports +5")
                    .containsPattern("registered_bytes +\\d+ B");
        }
    }

    @Test
    void anOwnersTensorsAreListedThoughItsDirectoryIsDead() throws Exception {
        String directory;
        try (Viceroy gone = Viceroy.builder().listen("127.0.0.1:0").start()) {
            directory = gone.address().orElseThrow();
        }
        try (Viceroy owner = Viceroy.builder()
                .listen("127.0.0.1:0")
                .set("directory", directory)
                .start()) {
            owner.publish("plain", owner.allocate(4));
            String address = owner.address().orElseThrow();
            try (Run ls = Run.start(folder, "ls", address)) {
                assertThat(ls.finish(0)).contains("plain");
                assertThat(ls.errors()).contains("no sets are listed", directory, "to which " + address + " reports");
            }
        }
    }

    @Test
    void aConfigurationFileIsReadAsWindowsSavesIt() throws Exception {
        Files.writeString(folder.resolve("hand.conf"), "\uFEFFviceroy {\r\n  timeuot = 5s\r\n}\r\n");

        try (Run run = new Run(folder, Run.command(List.of("-Dconfig.file=hand.conf"), "ls", "127.0.0.1:1"))) {
            run.finish(1);
            assertThat(run.errors()).contains("no setting viceroy.timeuot", "did you mean 'timeout'?");
        }
    }

    @Test
    void prometheusSeesWhatWasServed() throws Exception {
        try (Run owner = serve("--metrics=127.0.0.1:0")) {
            Run.ok(folder, "get", owner.address(), "w", "-o", "w.npy", "--transport=tcp");

            URI uri = URI.create(owner.errors().strip().substring("metrics ".length()));
            try (InputStream page = uri.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
                int served = 6 * 8 * Float.BYTES + "{'format':'pt'}".length();
                assertThat(new String(page.readAllBytes(), StandardCharsets.UTF_8).lines())
                        .contains("viceroy_bytes_served_total " + served + ".0", "viceroy_exports 5.0");
            }
            assertThat(Run.failure(folder, "serve", MODEL, "--listen=127.0.0.1:0", "--metrics=" + uri.getAuthority()))
                    .contains("cannot serve metrics on " + uri.getAuthority());
            owner.handle().destroy();
            owner.finish(0);
        }
    }

    private Run serve(String... options) throws IOException {
        return Run.start(
                folder,
                Stream.concat(Stream.of("serve", MODEL, "--listen=127.0.0.1:0"), Stream.of(options))
                        .toArray(String[]::new));
    }

    private void assertHolds(String file, Map<String, Tensor> expected) throws IOException {
        try (Checkpoint got = Checkpoint.read(tensors, folder.resolve(file))) {
            assertThat(got.metadata()).isEqualTo(Map.of("format", "pt"));
            assertThat(got.tensors()).containsOnlyKeys(expected.keySet()).allSatisfy((name, tensor) -> {
                assertThat(tensor).hasToString(expected.get(name).toString());
                assertThat(bytesOf(tensor)).isEqualTo(bytesOf(expected.get(name)));
            });
        }
    }
}
