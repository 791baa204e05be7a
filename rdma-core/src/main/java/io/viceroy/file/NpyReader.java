package io.viceroy.file;

import static java.nio.ByteOrder.BIG_ENDIAN;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.viceroy.internal.file.Streams;
import io.viceroy.internal.memory.BorrowedSegments;
import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorAllocator;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.IntStream;

/** Reads {@code .npy} files. */
final class NpyReader {
    private NpyReader() {}

    static Contents scan(Path file) throws IOException {
        String name = Format.NPY.stem(file.getFileName().toString()).orElseThrow();
        NpyHeader header;
        try (FileChannel in = FileChannel.open(file)) {
            header = NpyHeader.read(Channels.newInputStream(in), in.size());
        }
        Map<String, Long> offsets = header.fortranOrder() || header.order().equals(BIG_ENDIAN)
                ? Map.of()
                : Map.of(name, header.dataOffset());
        return new Contents(file, Map.of(name, header.layout()), offsets, Map.of(), Map.of(), (tensors, allocator) -> {
            try (FileChannel in = FileChannel.open(file)) {
                for (Tensor tensor : tensors.values()) {
                    load(in.position(header.dataOffset()), header, tensor, allocator);
                }
            }
        });
    }

    /** Fills a tensor from the bytes that follow a header. */
    static void load(ReadableByteChannel in, NpyHeader header, Tensor tensor, TensorAllocator allocator)
            throws IOException {
        long[] shape = tensor.shape();
        int last = shape.length - 1;
        if (header.fortranOrder() && last > 0) {
            long[] reversed = IntStream.rangeClosed(0, last)
                    .mapToLong(i -> shape[last - i])
                    .toArray();
            try (Tensor stored = allocator.allocate(tensor.dtype(), reversed)) {
                BorrowedSegments.write(stored, bytes -> Streams.fill(in, bytes));
                Tensor view = stored;
                for (int dimension = 0; dimension < last - dimension; dimension++) {
                    view = view.transpose(dimension, last - dimension);
                }
                tensor.copyFrom(view);
            }
        } else {
            BorrowedSegments.write(tensor, bytes -> Streams.fill(in, bytes));
        }
        if (header.order().equals(BIG_ENDIAN)) {
            BorrowedSegments.write(tensor, bytes -> swapBytes(bytes, tensor.dtype()));
        }
    }

    private static void swapBytes(MemorySegment memory, DType dtype) {
        // Each part of a complex number is swapped by itself.
        ValueLayout word = switch (dtype == DType.C64 ? Integer.SIZE : dtype.bits()) {
            case Short.SIZE -> ValueLayout.JAVA_SHORT_UNALIGNED;
            case Integer.SIZE -> ValueLayout.JAVA_INT_UNALIGNED;
            case Long.SIZE -> ValueLayout.JAVA_LONG_UNALIGNED;
            default -> ValueLayout.JAVA_BYTE;
        };
        long count = memory.byteSize() / word.byteSize();
        MemorySegment.copy(memory, word.withOrder(BIG_ENDIAN), 0, memory, word.withOrder(LITTLE_ENDIAN), 0, count);
    }
}
