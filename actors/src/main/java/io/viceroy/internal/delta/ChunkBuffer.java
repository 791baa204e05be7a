package io.viceroy.internal.delta;

import io.viceroy.internal.memory.LocalTensor;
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

    /** Returns a chunk in whole words: its own memory if that will do, and else a copy. The caller has retained its region. */
    MemorySegment wordsOf(LocalTensor chunk) {
        if (chunk.layout().isContiguous() && chunk.byteSize() % Long.BYTES == 0) {
            return chunk.region().segment().asSlice(chunk.byteOffset(), chunk.byteSize());
        }
        load(chunk, chunk.dtype());
        return MemorySegment.ofArray(bytes);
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
        return Checksums.ofBytes(MemorySegment.ofArray(bytes).asSlice(0, length()));
    }

    @Override
    public void close() {
        tensor.close();
    }
}
