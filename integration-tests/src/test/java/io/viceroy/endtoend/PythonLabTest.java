package io.viceroy.endtoend;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.cli.Main;
import io.viceroy.file.Checkpoint;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.ShardedSave;
import io.viceroy.shard.Sharding;
import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Files go from NumPy and the reference safetensors library through an owner and {@code get}, and back into them. */
@Tag("lab")
class PythonLabTest {
    private static final String ARRAYS = """
            import numpy as np, safetensors, safetensors.numpy as st
            grid = np.arange(24).reshape(2, 3, 4)
            arrays = {t: grid.astype(t) for t in "? u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8 c8".split()}
            arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "f4"), "gr\\u00f6\\u00dfe 1": np.ones(3, "u1")}
            """;

    @TempDir
    private Path folder;

    @Test
    void whatPythonWroteComesBackToIt() throws IOException {
        Path model = Files.createDirectory(folder.resolve("my model"));
        python("""
                st.save_file(arrays, "my model/a.SAFETENSORS")
                np.savez_compressed("my model/b.npz", zipped=grid)
                for major in (1, 2, 3):
                    with open(f"my model/v{major}.NPY", "wb") as file:
                        np.lib.format.write_array(file, np.asfortranarray(grid.astype(">f4")), (major, 0))
                """);
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start()) {
            Checkpoint.read(owner, Files.createSymbolicLink(folder.resolve("link"), model))
                    .tensors()
                    .forEach(owner::publish);
            byte[] metadata = "{\"format\":\"pt\"}".getBytes(StandardCharsets.UTF_8);
            owner.publish("__metadata__", owner.wrap(ByteBuffer.wrap(metadata)));
            String address = owner.address().orElseThrow();
            Command.java(Command.JVM_FLAGS, Main.class, "get", address, "-o", folder + "/all.safetensors")
                    .run();
            Command.java(Command.JVM_FLAGS, Main.class, "get", address, "f2[1, ::-1, 1:]", "-o", folder + "/part.npy")
                    .run();
        }

        String output = python("""
                arrays |= {"zipped": grid} | {f"v{major}": grid.astype("f4") for major in (1, 2, 3)}
                got = st.load_file("all.safetensors")
                assert got.keys() == arrays.keys()
                for name in arrays:
                    np.testing.assert_array_equal(got[name], arrays[name], strict=True)
                np.testing.assert_array_equal(np.load("part.npy"), arrays["f2"][1, ::-1, 1:], strict=True)
                print(len(got), safetensors.safe_open("all.safetensors", "np").metadata())
                """);

        assertThat(output).isEqualToIgnoringNewLines("20 {'format': 'pt'}");
    }

    @Test
    void pythonReadsWhatRanksHaveSaved() throws IOException {
        python("st.save_file(arrays, 'whole.safetensors')");
        try (Viceroy node = Viceroy.builder().start();
                Checkpoint whole = Checkpoint.map(node, folder.resolve("whole.safetensors"))) {
            Sharding model = Sharding.like(whole.tensors());
            for (int rank = 0; rank < 4; rank++) {
                try (LocalShards shards =
                        LocalShards.allocate(node, model.rows(rank / 2, 2).columns(rank % 2, 2))) {
                    shards.restore(whole.tensors());
                    ShardedSave.to(folder.resolve("saved"), model, "id").write(rank, 4, shards);
                }
            }
        }

        python("""
                import json
                index = json.load(open("saved/model.safetensors.index.json"))
                assert index["weight_map"].keys() == arrays.keys()
                assert index["metadata"]["total_size"] == sum(array.nbytes for array in arrays.values())
                for name, file in index["weight_map"].items():
                    np.testing.assert_array_equal(st.load_file("saved/" + file)[name], arrays[name], strict=True)
                """);
    }

    private String python(String program) {
        Path python = Needs.condaPackage("safetensors-0.8").resolve("bin/python");
        return Command.of("env", "-C", folder.toString(), python.toString(), "-c", ARRAYS + program)
                .run();
    }
}
