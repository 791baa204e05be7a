package io.viceroy.file;

import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorAllocator;
import io.viceroy.wire.Layout;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.Function;

/** What a file's headers say that it holds, and the way to read the bytes. It keeps no file open. */
record Contents(Path file, Map<String, Layout> layouts, Map<String, String> metadata, Loader loader) {
    interface Loader {
        /** Fills the tensor of each name. The allocator is for scratch memory. */
        void load(Function<String, Tensor> tensors, TensorAllocator allocator) throws IOException;
    }
}
