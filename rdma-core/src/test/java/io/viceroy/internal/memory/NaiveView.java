package io.viceroy.internal.memory;

import java.util.Arrays;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** A view that knows no strides: it lists where each of its elements lies, in row-major order. */
final class NaiveView {
    private final long[] shape;
    private final int[] elements;

    private NaiveView(long[] shape, int[] elements) {
        this.shape = shape;
        this.elements = elements;
    }

    static NaiveView rowMajor(long[] shape) {
        return new NaiveView(shape, IntStream.range(0, count(shape)).toArray());
    }

    long[] shape() {
        return shape;
    }

    int[] elements() {
        return elements;
    }

    NaiveView pick(int dimension, long start, long stop, long step) {
        return pick(
                dimension,
                LongStream.iterate(start, at -> step > 0 ? at < stop : at > stop, at -> at + step)
                        .toArray());
    }

    NaiveView pick(int dimension, long[] positions) {
        return rearranged(
                with(shape, dimension, positions.length),
                index -> with(index, dimension, positions[(int) index[dimension]]));
    }

    NaiveView select(int dimension, long position) {
        long[] fewer = IntStream.range(0, shape.length)
                .filter(each -> each != dimension)
                .mapToLong(each -> shape[each])
                .toArray();
        return new NaiveView(fewer, pick(dimension, new long[] {position}).elements);
    }

    NaiveView transpose(int first, int second) {
        UnaryOperator<long[]> swap = values -> with(with(values, first, values[second]), second, values[first]);
        return rearranged(swap.apply(shape), swap);
    }

    private NaiveView rearranged(long[] newShape, UnaryOperator<long[]> oldIndex) {
        int[] picked = new int[count(newShape)];
        for (int position = 0; position < picked.length; position++) {
            long[] index = new long[shape.length];
            long rest = position;
            for (int dimension = shape.length - 1; dimension >= 0; dimension--) {
                index[dimension] = rest % newShape[dimension];
                rest /= newShape[dimension];
            }
            long[] old = oldIndex.apply(index);
            long oldPosition = 0;
            for (int dimension = 0; dimension < shape.length; dimension++) {
                oldPosition = oldPosition * shape[dimension] + old[dimension];
            }
            picked[position] = elements[(int) oldPosition];
        }
        return new NaiveView(newShape, picked);
    }

    private static long[] with(long[] values, int position, long value) {
        long[] changed = values.clone();
        changed[position] = value;
        return changed;
    }

    private static int count(long[] shape) {
        return (int) Arrays.stream(shape).reduce(1, Math::multiplyExact);
    }
}
