package io.viceroy.internal.delta;

import io.viceroy.internal.memory.Memory;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** One chunk's bytes side by side, whatever the strides of its tensor. For one thread. */
final class ChunkBuffer implements AutoCloseable {
    private final byte[] bytes = new byte[Chunk.MAX_BYTES + Long.BYTES];
    private final Tensor tensor;
    private Tensor loaded;

    ChunkBuffer(Memory memory) {
        tensor = memory.wrap(MemorySegment.ofArray(bytes), Layout.of(DType.U8, bytes.length));
        loaded = tensor;
    }

    /** Copies a chunk in, cast to a dtype if it has another. */
    void load(Tensor chunk, DType dtype) {
        loaded = tensor.view(Layout.of(dtype, chunk.shape()));
        loaded.casting().copyFrom(chunk);
        Arrays.fill(bytes, length(), length() + Long.BYTES, (byte) 0);
    }

    void store(Tensor chunk) {
        chunk.casting().copyFrom(loaded);
    }

    /** Returns the array, which has eight zeros after the chunk. */
    byte[] bytes() {
        return bytes;
    }

    int length() {
        return (int) loaded.byteSize();
    }

    long checksum() {
        return Checksums.ofBytes(bytes, 0, length());
    }

    @Override
    public void close() {
        tensor.close();
    }
}
