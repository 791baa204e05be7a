package io.viceroy.wire;

import static io.viceroy.wire.Layout.misuse;

import java.util.stream.IntStream;

/** Derives one layout from another. */
final class Views {
    private Views() {}

    static Layout slice(Layout layout, int dimension, long from, long to) {
        if (from < 0 || to < from || to > layout.size(dimension)) {
            throw misuse("the range %d:%d is not within dimension %d of %s".formatted(from, to, dimension, layout));
        }
        long[] shape = layout.shape();
        shape[dimension] = to - from;
        return new Layout(layout.dtype(), shape, layout.strides(), layout.offset() + from * layout.stride(dimension));
    }

    static Layout select(Layout layout, int dimension, long index) {
        if (index < 0 || index >= layout.size(dimension)) {
            throw outside(layout, dimension, index);
        }
        return new Layout(
                layout.dtype(),
                without(layout.shape(), dimension),
                without(layout.strides(), dimension),
                layout.offset() + index * layout.stride(dimension));
    }

    static Layout transpose(Layout layout, int first, int second) {
        long[] shape = layout.shape();
        long[] strides = layout.strides();
        long firstSize = layout.size(first);
        shape[first] = layout.size(second);
        shape[second] = firstSize;
        strides[first] = layout.stride(second);
        strides[second] = layout.stride(first);
        return new Layout(layout.dtype(), shape, strides, layout.offset());
    }

    static Layout reshape(Layout layout, DType dtype, long... shape) {
        Layout wanted = Layout.of(dtype, shape);
        if (!layout.isContiguous()) {
            throw misuse("this view of " + layout + " has gaps, so it cannot be seen as " + wanted);
        }
        if (wanted.byteSize() != layout.byteSize()) {
            throw misuse(
                    "%s has %d bytes, but %s has %d".formatted(layout, layout.byteSize(), wanted, wanted.byteSize()));
        }
        long offsetBits = layout.offset() * layout.dtype().bits();
        if (offsetBits % dtype.bits() != 0) {
            throw misuse("byte %d is not the start of an element of %s".formatted(offsetBits / Byte.SIZE, dtype));
        }
        return Layout.rowMajor(dtype, shape, offsetBits / dtype.bits());
    }

    static ViceroyException outside(Layout layout, int dimension, long index) {
        return misuse("the index %d is not within dimension %d of %s".formatted(index, dimension, layout));
    }

    private static long[] without(long[] values, int position) {
        return IntStream.range(0, values.length)
                .filter(each -> each != position)
                .mapToLong(each -> values[each])
                .toArray();
    }
}
