package io.viceroy.shard;

import io.viceroy.wire.Layout;

/** Where a box's bytes lie in its whole, row-major tensor: in runs of equal length, with gaps between them. */
final class BoxRuns {
    private final Shard box;
    private final Layout whole;

    /** The box spans all dimensions after this one in full. */
    private final int innermostCut;

    private final long runBytes;

    /** @param box not empty */
    BoxRuns(Shard box) {
        this.box = box;
        this.whole = Layout.of(box.dtype(), box.globalShape());
        int dimension = box.rank() - 1;
        while (dimension >= 0 && box.size(dimension) == whole.size(dimension)) {
            dimension--;
        }
        this.innermostCut = dimension;
        this.runBytes = dimension < 0 ? box.byteSize() : bytes(box.size(dimension) * whole.stride(dimension));
    }

    /** Returns how many bytes lie side by side in the whole tensor, from a position among the box's own bytes. */
    long runFrom(long position) {
        return runBytes - position % runBytes;
    }

    /** Returns the offset in the whole tensor of a position among the box's own bytes. */
    long offsetOf(long position) {
        long element = innermostCut < 0 ? 0 : box.start(innermostCut) * whole.stride(innermostCut);
        long run = position / runBytes;
        for (int dimension = innermostCut - 1; dimension >= 0; dimension--) {
            element += (box.start(dimension) + run % box.size(dimension)) * whole.stride(dimension);
            run /= box.size(dimension);
        }
        return bytes(element) + position % runBytes;
    }

    private long bytes(long elements) {
        return elements * box.dtype().bits() / Byte.SIZE;
    }
}
