package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The paths that {@code serve} was given. Each call looks at them anew. */
record ModelFiles(List<Path> paths, @Nullable String variant) {
    /** Returns the files that hold the tensors now. */
    List<Path> find() throws IOException {
        return Checkpoint.files(variant, pathArray());
    }

    Checkpoint map(Viceroy node) throws IOException {
        return withTensors(
                variant == null
                        ? Checkpoint.map(node, pathArray())
                        : Checkpoint.mapVariant(node, variant, pathArray()));
    }

    Checkpoint load(Viceroy node) throws IOException {
        try {
            return withTensors(
                    variant == null
                            ? Checkpoint.read(node, pathArray())
                            : Checkpoint.readVariant(node, variant, pathArray()));
        } catch (ViceroyException e) {
            throw withAdvice(e);
        }
    }

    /** Says what to do about a lack of memory, and throws any other failure as it is. */
    static IOException withAdvice(ViceroyException failure) {
        if (failure.kind() != ViceroyException.Kind.OUT_OF_RESOURCES) {
            throw failure;
        }
        return new IOException(
                failure.getMessage() + ". With --map, safetensors files need not fit in memory", failure);
    }

    private Checkpoint withTensors(Checkpoint checkpoint) throws IOException {
        if (checkpoint.tensors().isEmpty()) {
            checkpoint.close();
            throw new IOException("there is no tensor to serve in " + this);
        }
        return checkpoint;
    }

    private Path[] pathArray() {
        return paths.toArray(Path[]::new);
    }

    @Override
    public String toString() {
        return paths.stream().map(Path::toString).collect(Collectors.joining(", "));
    }
}
