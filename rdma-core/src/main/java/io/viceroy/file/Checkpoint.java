package io.viceroy.file;

import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorAllocator;
import io.viceroy.wire.Layout;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Named tensors that were read from files. It owns them until it is closed. Any thread may use it. */
public final class Checkpoint implements AutoCloseable {
    private final Map<String, Tensor> tensors = new LinkedHashMap<>();
    private final Map<String, String> metadata = new LinkedHashMap<>();

    private Checkpoint() {}

    /**
     * Reads every tensor of some paths into row-major, little-endian tensors. All headers are checked before any tensor
     * is allocated. A path is one of:
     *
     * <ul>
     *   <li>a {@code .safetensors} or {@code .npz} file;
     *   <li>a {@code .npy} file, whose tensor is named after the file, without its ending;
     *   <li>a {@code .safetensors.index.json} file, which stands for the shards that it names;
     *   <li>a folder, which stands for the index in it or, if it has none, for its tensor files.
     * </ul>
     *
     * @throws IOException naming the file and the cause, also if two tensors have one name; no tensor is then left
     */
    public static Checkpoint read(TensorAllocator allocator, Path... paths) throws IOException {
        List<Contents> files = new ArrayList<>();
        for (Path path : paths) {
            files.addAll(Finder.contentsAt(path));
        }
        checkNames(files);
        Checkpoint checkpoint = new Checkpoint();
        try {
            for (Contents contents : files) {
                checkpoint.load(contents, allocator);
            }
            return checkpoint;
        } catch (IOException | RuntimeException | Error e) {
            checkpoint.close();
            throw e;
        }
    }

    /** Returns the tensors by name, in the order of the files. The map cannot be changed. */
    public Map<String, Tensor> tensors() {
        return Collections.unmodifiableMap(tensors);
    }

    /** Returns the safetensors files' metadata. Where files disagree, the first counts. The map cannot be changed. */
    public Map<String, String> metadata() {
        return Collections.unmodifiableMap(metadata);
    }

    /** Closes every tensor, even if {@link Tensor#close} throws for some. */
    @Override
    public void close() {
        RuntimeException first = null;
        for (Tensor tensor : tensors.values()) {
            try {
                tensor.close();
            } catch (RuntimeException e) {
                first = first == null ? e : first;
            }
        }
        if (first != null) {
            throw first;
        }
    }

    private static void checkNames(List<Contents> files) throws IOException {
        Map<String, Path> homes = new HashMap<>();
        for (Contents contents : files) {
            for (String name : contents.layouts().keySet()) {
                Path other = homes.put(name, contents.file());
                if (other != null) {
                    throw FileErrors.of(contents.file(), "the tensor '" + name + "' is also in " + other);
                }
            }
        }
    }

    private void load(Contents contents, TensorAllocator allocator) throws IOException {
        contents.metadata().forEach(metadata::putIfAbsent);
        for (Map.Entry<String, Layout> each : contents.layouts().entrySet()) {
            Layout layout = each.getValue();
            tensors.put(each.getKey(), allocator.allocate(layout.dtype(), layout.shape()));
        }
        try {
            contents.loader().load(name -> Objects.requireNonNull(tensors.get(name)), allocator);
        } catch (IOException e) {
            throw FileErrors.of(contents.file(), e);
        }
    }
}
