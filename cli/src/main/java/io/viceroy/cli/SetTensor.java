package io.viceroy.cli;

import io.viceroy.shard.Shard;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import io.viceroy.wire.Shaped;
import java.util.Arrays;
import java.util.stream.Collectors;

/**
 * A tensor of a set, or a NumPy slice of it, before any memory holds it.
 *
 * @param layout of the slice, within the whole tensor in row-major order
 */
record SetTensor(Shard whole, Layout layout) implements Shaped<SetTensor> {
    static SetTensor of(Shard whole) {
        return new SetTensor(whole, Layout.of(whole.dtype(), whole.shape()));
    }

    @Override
    public SetTensor view(Layout other) {
        return new SetTensor(whole, other);
    }

    /** Returns the smallest box around the slice. */
    Shard box() {
        if (layout.elementCount() == 0) {
            return whole.slice(0, 0, 0);
        }
        long lastOffset = layout.offset();
        for (int dimension = 0; dimension < layout.rank(); dimension++) {
            lastOffset += (layout.size(dimension) - 1) * layout.stride(dimension);
        }
        long[] first = positionOf(layout.offset());
        long[] last = positionOf(lastOffset);
        long[] start = new long[first.length];
        long[] shape = new long[first.length];
        Arrays.setAll(start, dimension -> Math.min(first[dimension], last[dimension]));
        Arrays.setAll(shape, dimension -> Math.abs(first[dimension] - last[dimension]) + 1);
        return Shard.of(dtype(), whole.shape(), start, shape);
    }

    /** Returns the slice's elements in their order, given a tensor that holds its {@link #box}. */
    Tensor in(Tensor box) {
        if (layout.isContiguous()) {
            return box;
        }
        long[] first = positionOf(layout.offset());
        long[] steps = new long[first.length];
        Arrays.fill(steps, 1);
        for (int dimension = 0; dimension < layout.rank(); dimension++) {
            if (layout.size(dimension) > 1) {
                // Each dimension of the slice runs along one dimension of the whole.
                long[] next = positionOf(layout.offset() + layout.stride(dimension));
                int along = Arrays.mismatch(first, next);
                steps[along] = next[along] - first[along];
            }
        }
        return box.slice(Arrays.stream(steps).mapToObj(step -> "::" + step).collect(Collectors.joining(",")));
    }

    private long[] positionOf(long offset) {
        long[] position = whole.shape();
        long rest = offset;
        for (int dimension = position.length - 1; dimension >= 0; dimension--) {
            long size = position[dimension];
            position[dimension] = rest % size;
            rest /= size;
        }
        return position;
    }
}
