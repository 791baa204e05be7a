package io.viceroy.file;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.file.SafetensorsHeader;
import io.viceroy.internal.file.Streams;
import io.viceroy.internal.memory.BorrowedSegments;
import io.viceroy.internal.shape.Parts;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import java.io.Closeable;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Writes a {@code .safetensors} or {@code .npy} file, as its name's ending says. The file appears whole, in place of any
 * older one, or not at all. Its tensors can be given part by part, so it may be larger than memory:
 *
 * {@snippet :
 * try (TensorWriter writer = TensorWriter.create(file, Map.of("w", layout), Map.of())) {
 *     writer.append("w", firstRows);
 *     writer.append("w", otherRows);
 *     writer.commit();
 * }
 * }
 *
 * <p>One thread writes, and any may close. Every {@link IOException} names the file and the cause.
 */
public final class TensorWriter implements Closeable {
    /** The bytes of the file that a tensor has yet to fill. */
    private static final class Gap {
        long position;
        long bytes;
    }

    private final Path file;
    private final PendingFile pending;
    private final Map<String, Gap> gaps = new LinkedHashMap<>();

    private TensorWriter(Path file, PendingFile pending) {
        this.file = file;
        this.pending = pending;
    }

    /** Writes a whole file. The tensors may be strided views. */
    public static void write(Path file, Map<String, Tensor> tensors, Map<String, String> metadata) throws IOException {
        Map<String, Layout> layouts = new LinkedHashMap<>();
        tensors.forEach((name, tensor) -> layouts.put(name, tensor.layout()));
        try (TensorWriter writer = create(file, layouts, metadata)) {
            for (Map.Entry<String, Tensor> each : tensors.entrySet()) {
                writer.append(each.getKey(), each.getValue());
            }
            writer.commit();
        }
    }

    /**
     * Begins a file of tensors with these dtypes and shapes. A {@code .npy} file holds exactly one, of a dtype that
     * NumPy has, and keeps neither its name nor the metadata.
     */
    public static TensorWriter create(Path file, Map<String, Layout> layouts, Map<String, String> metadata)
            throws IOException {
        Map<String, Layout> ordered = SafetensorsHeader.widestFirst(layouts);
        try {
            byte[] header = header(file, ordered, metadata);
            TensorWriter writer = new TensorWriter(file, new PendingFile(file));
            writer.begin(header, ordered);
            return writer;
        } catch (IOException e) {
            throw FileErrors.of(file, e);
        }
    }

    /**
     * Adds a part's bytes, in row-major order, to those of the named tensor. Tensors may come in any order.
     *
     * @throws io.viceroy.wire.ViceroyException of the kind {@code MISUSE} if the file has no room for them
     */
    public void append(String name, Tensor part) throws IOException {
        Gap gap = gaps.get(name);
        if (gap == null) {
            throw misuse(file + " has no tensor '" + name + "'");
        }
        if (part.byteSize() > gap.bytes) {
            throw misuse("'%s' in %s lacks %d bytes, not %d".formatted(name, file, gap.bytes, part.byteSize()));
        }
        try {
            for (Tensor chunk : Parts.of(part, Streams.CHUNK_BYTES)) {
                write(chunk, gap.position);
                gap.position += chunk.byteSize();
                gap.bytes -= chunk.byteSize();
            }
        } catch (IOException e) {
            throw FileErrors.of(file, e);
        }
    }

    /**
     * Flushes the file to its disk and gives it its name.
     *
     * @throws io.viceroy.wire.ViceroyException of the kind {@code MISUSE} if a tensor still lacks bytes
     */
    public void commit() throws IOException {
        gaps.forEach((name, gap) -> {
            if (gap.bytes > 0) {
                throw misuse("'%s' in %s still lacks %d bytes".formatted(name, file, gap.bytes));
            }
        });
        try {
            pending.commit();
        } catch (IOException e) {
            throw FileErrors.of(file, e);
        }
    }

    /** Discards what was written, unless it was committed. Closing twice is fine. */
    @Override
    public void close() throws IOException {
        try {
            pending.close();
        } catch (IOException e) {
            throw FileErrors.of(file, e);
        }
    }

    private static byte[] header(Path file, Map<String, Layout> layouts, Map<String, String> metadata)
            throws IOException {
        Format format = Format.of(file)
                .filter(known -> known != Format.NPZ)
                .orElseThrow(() -> new IOException("its name does not end in .safetensors or .npy"));
        if (format == Format.SAFETENSORS) {
            return SafetensorsHeader.encode(layouts, metadata);
        }
        if (layouts.size() != 1) {
            throw new IOException("a .npy file holds one tensor, not " + layouts.size() + ": use .safetensors");
        }
        return NpyHeader.encode(layouts.values().iterator().next());
    }

    private void begin(byte[] header, Map<String, Layout> layouts) throws IOException {
        long position = header.length;
        for (Map.Entry<String, Layout> each : layouts.entrySet()) {
            Gap gap = new Gap();
            gap.position = position;
            gap.bytes = each.getValue().byteSize();
            gaps.put(each.getKey(), gap);
            position += gap.bytes;
        }
        try {
            pending.inheritPermissions();
            pending.write(ByteBuffer.wrap(header), 0);
        } catch (IOException e) {
            pending.close();
            throw e;
        }
    }

    private void write(Tensor chunk, long position) throws IOException {
        if (chunk.device().equals(Device.HOST) && chunk.layout().isContiguous()) {
            BorrowedSegments.read(chunk, bytes -> pending.write(bufferOf(bytes), position));
            return;
        }
        byte[] bytes = new byte[(int) chunk.byteSize()];
        chunk.copyTo(bytes);
        pending.write(ByteBuffer.wrap(bytes), position);
    }

    /** Of the Java arrays, a buffer can show only one of bytes. */
    private static ByteBuffer bufferOf(MemorySegment bytes) {
        return bytes.isNative() ? bytes.asByteBuffer() : ByteBuffer.wrap(bytes.toArray(ValueLayout.JAVA_BYTE));
    }
}
