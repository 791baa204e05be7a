package io.viceroy.file;

import io.viceroy.internal.file.FileErrors;
import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorWrapper;
import io.viceroy.wire.Layout;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.util.Map;
import java.util.function.BiConsumer;

/** Files that are mapped for reading, each once however many tensors it has. */
final class MappedFiles implements AutoCloseable {
    private final TensorWrapper wrapper;
    private final Arena arena = Arena.ofShared();

    MappedFiles(TensorWrapper wrapper) {
        this.wrapper = wrapper;
    }

    /** Hands over each tensor of a file that {@link Contents#isMappable}, as soon as there is one to close. */
    void map(Contents contents, BiConsumer<String, Tensor> taker) throws IOException {
        MemorySegment file;
        try (FileChannel in = FileChannel.open(contents.file())) {
            file = in.map(FileChannel.MapMode.READ_ONLY, 0, in.size(), arena);
        }
        for (Map.Entry<String, Layout> each : contents.layouts().entrySet()) {
            Layout layout = each.getValue();
            long offset = contents.offsetOf(each.getKey());
            if (offset + layout.byteSize() > file.byteSize()) {
                throw FileErrors.truncated(offset + layout.byteSize(), file.byteSize());
            }
            taker.accept(
                    each.getKey(),
                    wrapper.wrap(file.asSlice(offset, layout.byteSize()), layout.dtype(), layout.shape()));
        }
    }

    @Override
    public synchronized void close() {
        if (arena.scope().isAlive()) {
            arena.close();
        }
    }
}
