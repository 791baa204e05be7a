package io.viceroy.internal.delta;

import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One range of positions in each dimension of a global tensor. Immutable. */
public final class Box {
    private final long[] start;
    private final long[] shape;

    /** Keeps the arrays. */
    public Box(long[] start, long[] shape) {
        this.start = start;
        this.shape = shape;
    }

    public int rank() {
        return shape.length;
    }

    public long start(int dimension) {
        return start[dimension];
    }

    public long size(int dimension) {
        return shape[dimension];
    }

    public long end(int dimension) {
        return start[dimension] + shape[dimension];
    }

    public long[] start() {
        return start.clone();
    }

    public long[] shape() {
        return shape.clone();
    }

    public long byteSize(DType dtype) {
        long elements = 1;
        for (long size : shape) {
            elements *= size;
        }
        return elements * dtype.bits() / Byte.SIZE;
    }

    /** Returns the part that lies between two global positions of a dimension. */
    public Box between(int dimension, long from, long to) {
        Box part = new Box(start.clone(), shape.clone());
        part.start[dimension] = Math.max(from, start[dimension]);
        part.shape[dimension] = Math.min(to, end(dimension)) - part.start[dimension];
        return part;
    }

    /** The other box may come from a damaged index. */
    boolean contains(Box other) {
        if (other.rank() != rank()) {
            return false;
        }
        for (int each = 0; each < rank(); each++) {
            if (other.start[each] < start[each]
                    || other.shape[each] < 1
                    || other.shape[each] > end(each) - other.start[each]) {
                return false;
            }
        }
        return true;
    }

    boolean overlaps(Box other) {
        for (int each = 0; each < rank(); each++) {
            if (Math.max(start[each], other.start[each]) >= Math.min(end(each), other.end(each))) {
                return false;
            }
        }
        return true;
    }

    /** Returns the view that this box takes of a tensor which holds a box around it. */
    Tensor in(Tensor tensor, Box around) {
        Tensor view = tensor;
        for (int each = 0; each < rank(); each++) {
            if (shape[each] != around.shape[each]) {
                view = view.slice(each, start[each] - around.start[each], end(each) - around.start[each]);
            }
        }
        return view;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Box that && Arrays.equals(start, that.start) && Arrays.equals(shape, that.shape);
    }

    @Override
    public int hashCode() {
        return 31 * Arrays.hashCode(start) + Arrays.hashCode(shape);
    }

    @Override
    public String toString() {
        return Arrays.toString(shape) + " at " + Arrays.toString(start);
    }
}
