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
    private int length;

    ChunkBuffer(Memory memory) {
        tensor = memory.wrap(MemorySegment.ofArray(bytes), Layout.of(DType.U8, bytes.length));
    }

    void load(Tensor chunk) {
        shapedLike(chunk).copyFrom(chunk);
        length = (int) chunk.byteSize();
        Arrays.fill(bytes, length, length + Long.BYTES, (byte) 0);
    }

    void store(Tensor chunk) {
        chunk.copyFrom(shapedLike(chunk));
    }

    private Tensor shapedLike(Tensor chunk) {
        return tensor.view(Layout.of(chunk.dtype(), chunk.shape()));
    }

    /** Returns the array, which has eight zeros after the chunk. */
    byte[] bytes() {
        return bytes;
    }

    int length() {
        return length;
    }

    long checksum() {
        return Checksums.ofBytes(bytes, 0, length);
    }

    @Override
    public void close() {
        tensor.close();
    }
}
