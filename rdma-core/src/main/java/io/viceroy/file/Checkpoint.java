package io.viceroy.file;

import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.text.Printable;
import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorAllocator;
import io.viceroy.tensor.TensorWrapper;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Named tensors that were read from files. It owns them until it is closed. Any thread may use it. */
public final class Checkpoint implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(Checkpoint.class);

    private final Map<String, Tensor> tensors = new LinkedHashMap<>();
    private final Map<String, String> metadata = new LinkedHashMap<>();
    private final Map<String, String> skipped;
    private final @Nullable MappedFiles mapped;

    private Checkpoint(Map<String, String> skipped, @Nullable MappedFiles mapped) {
        this.skipped = skipped;
        this.mapped = mapped;
    }

    /**
     * Reads every tensor of some paths into row-major, little-endian tensors. All headers are checked before any tensor
     * is allocated. A path is one of:
     *
     * <ul>
     *   <li>a {@code .safetensors} or {@code .npz} file;
     *   <li>a {@code .npy} file, whose tensor is named after the file, without its ending;
     *   <li>a {@code .safetensors.index.json} file, which stands for the shards that it names;
     *   <li>a folder, which stands for the model that Hugging Face's libraries would load from it or, if it has none,
     *       for its tensor files. A component's tensors are named after its subfolder, as in {@code unet.conv_in.bias}.
     * </ul>
     *
     * <p>Whatever is passed over is logged as a warning, and listed by {@link #skipped}.
     *
     * @throws IOException naming the file and the cause, also if two tensors have one name; no tensor is then left
     */
    public static Checkpoint read(TensorAllocator allocator, Path... paths) throws IOException {
        return read(new Finder(null, List.of(paths)), allocator, null);
    }

    /**
     * Reads as {@link #read} does, but takes a variant such as {@code fp16} from folders: {@code model.fp16.safetensors}
     * in place of {@code model.safetensors}. A component that lacks the variant gives its usual weights.
     *
     * @throws IOException also if no folder has a model of that variant
     */
    public static Checkpoint readVariant(TensorAllocator allocator, String variant, Path... paths) throws IOException {
        return read(new Finder(Objects.requireNonNull(variant, "variant"), List.of(paths)), allocator, null);
    }

    /**
     * Gives the tensors that {@link #read} does, but maps their files, which may then be larger than memory. Mapped tensors
     * cannot be written. They show whatever is written into their file, so replace a file only by renaming another over it.
     * The arrays of an {@code .npz} file, and those in Fortran order or big-endian, are read into memory all the same.
     * The files stay mapped until the checkpoint itself is closed.
     */
    public static Checkpoint map(TensorWrapper wrapper, Path... paths) throws IOException {
        return read(new Finder(null, List.of(paths)), wrapper, wrapper);
    }

    /** Maps as {@link #map} does the files that {@link #readVariant} would read. */
    public static Checkpoint mapVariant(TensorWrapper wrapper, String variant, Path... paths) throws IOException {
        return read(new Finder(Objects.requireNonNull(variant, "variant"), List.of(paths)), wrapper, wrapper);
    }

    /**
     * Returns the files that hold the tensors of some paths, after checking their headers as {@link #read} does.
     *
     * @param variant as for {@link #readVariant}, or null for the usual weights
     */
    public static List<Path> files(@Nullable String variant, Path... paths) throws IOException {
        List<Finder.Found> found = new Finder(variant, List.of(paths)).found();
        checkNames(found);
        return found.stream().map(each -> each.contents().file()).toList();
    }

    private static Checkpoint read(Finder finder, TensorAllocator allocator, @Nullable TensorWrapper mapsWith)
            throws IOException {
        checkNames(finder.found());
        Checkpoint checkpoint = new Checkpoint(finder.skipped(), mapsWith == null ? null : new MappedFiles(mapsWith));
        checkpoint.skipped.forEach((what, why) -> log.warn("Skipping {}", Printable.of(what + ": " + why)));
        try {
            for (Finder.Found found : finder.found()) {
                checkpoint.load(found.contents(), found.prefix(), allocator);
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

    /**
     * Returns what was passed over, each with the reason: a folder's other tensor files, by their paths, and members of
     * files, as {@code 'labels.npy' in data.npz}. The map cannot be changed.
     */
    public Map<String, String> skipped() {
        return Collections.unmodifiableMap(skipped);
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
        if (mapped != null) {
            mapped.close();
        }
    }

    private static void checkNames(List<Finder.Found> files) throws IOException {
        Map<String, Path> homes = new HashMap<>();
        for (Finder.Found found : files) {
            Path file = found.contents().file();
            for (String name : found.contents().layouts().keySet()) {
                Path other = homes.put(found.prefix() + name, file);
                if (other != null) {
                    throw FileErrors.of(
                            file,
                            "the tensor %s is also in %s: name only one of these files"
                                    .formatted(FileErrors.quoted(found.prefix() + name), other));
                }
            }
        }
    }

    private void load(Contents contents, String prefix, TensorAllocator allocator) throws IOException {
        contents.metadata().forEach(metadata::putIfAbsent);
        try {
            if (mapped != null && contents.isMappable()) {
                mapped.map(contents, (name, tensor) -> tensors.put(prefix + name, tensor));
            } else {
                copy(contents, prefix, allocator);
            }
        } catch (IOException e) {
            throw FileErrors.of(contents.file(), e);
        }
    }

    private void copy(Contents contents, String prefix, TensorAllocator allocator) throws IOException {
        Map<String, Tensor> ofFile = new LinkedHashMap<>();
        contents.layouts().forEach((name, layout) -> {
            Tensor tensor = allocator.allocate(layout.dtype(), layout.shape());
            tensors.put(prefix + name, tensor);
            ofFile.put(name, tensor);
        });
        contents.loader().load(ofFile, allocator);
    }
}
