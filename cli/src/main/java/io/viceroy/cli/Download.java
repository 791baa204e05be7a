package io.viceroy.cli;

import io.viceroy.Batch;
import io.viceroy.Viceroy;
import io.viceroy.file.TensorWriter;
import io.viceroy.internal.shape.Parts;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Moves remote tensors into a file through one bounded buffer. Small ones share a batch, and large ones are cut. */
final class Download {
    private static final long BUFFER_BYTES = 32 << 20;
    private static final int PARTS_PER_BATCH = 1024;

    private record Part(RemoteTensor source, Tensor place) {}

    private final Viceroy node;
    private final Tensor buffer;
    private final TensorWriter writer;
    private final List<Part> parts = new ArrayList<>();
    private long usedBytes;

    private Download(Viceroy node, Tensor buffer, TensorWriter writer) {
        this.node = node;
        this.buffer = buffer;
        this.writer = writer;
    }

    static void run(Viceroy node, List<RemoteTensor> tensors, TensorWriter writer) throws IOException {
        long bufferBytes = tensors.stream()
                .mapToLong(RemoteTensor::byteSize)
                .reduce(0, (sum, bytes) -> Math.min(sum + bytes, BUFFER_BYTES));
        try (Tensor buffer = node.allocate(bufferBytes)) {
            Download download = new Download(node, buffer, writer);
            for (RemoteTensor tensor : tensors) {
                for (RemoteTensor part : Parts.of(tensor, bufferBytes)) {
                    download.add(part);
                }
            }
            download.flush();
        }
    }

    private void add(RemoteTensor source) throws IOException {
        if (usedBytes + source.byteSize() > buffer.byteSize() || parts.size() == PARTS_PER_BATCH) {
            flush();
        }
        parts.add(new Part(source, buffer.bytes(usedBytes, source.byteSize())));
        usedBytes += source.byteSize();
    }

    private void flush() throws IOException {
        if (parts.isEmpty()) {
            return;
        }
        Batch batch = node.batch();
        parts.forEach(part -> batch.read(part.source, part.place));
        batch.run();
        for (Part part : parts) {
            writer.append(part.source.name(), part.place);
        }
        parts.clear();
        usedBytes = 0;
    }
}
