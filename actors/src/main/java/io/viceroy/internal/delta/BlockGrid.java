package io.viceroy.internal.delta;

import io.viceroy.internal.directory.Fill;
import io.viceroy.wire.Layout;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * How global tensors are cut into blocks, and the order of those. A block's position follows from its tensor's name alone, so
 * a fill mark means the same to nodes of any sharding. Neighbouring blocks lie far apart in that order, which spreads each
 * stretch over the ranks.
 */
public final class BlockGrid {
    public static final int LEAST_BLOCK_BYTES = 64 << 10;

    /** 2^64 divided by the golden ratio, whose multiples are spread evenly however many there are. */
    private static final long GOLDEN = 0x9E3779B97F4A7C15L;

    private static final int POSITION_SHIFT = Long.SIZE - Integer.numberOfTrailingZeros(Fill.FULL);

    /** What a box has of one block. */
    public record Cut(long index, Box box) {}

    private BlockGrid() {}

    public static int position(String tensor, long index) {
        long seed = tensor.hashCode() * GOLDEN;
        return (int) ((((seed ^ (seed >>> 32)) + index) * GOLDEN) >>> POSITION_SHIFT);
    }

    /** Cuts a box across the first dimension in which its global tensor has more than one position. */
    public static List<Cut> cut(Layout global, Box box, int blockBytes) {
        if (box.byteSize(global.dtype()) == 0) {
            return List.of();
        }
        int dimension = IntStream.range(0, rowDimensions(global))
                .filter(each -> global.size(each) > 1)
                .findFirst()
                .orElse(-1);
        if (dimension < 0) {
            return List.of(new Cut(0, box));
        }
        long length = Math.max(1, blockBytes / (global.byteSize() / global.size(dimension)));
        return LongStream.rangeClosed(box.start(dimension) / length, (box.end(dimension) - 1) / length)
                .mapToObj(index -> new Cut(index, box.between(dimension, index * length, (index + 1) * length)))
                .toList();
    }

    /** Packed elements part only between rows, and only if those are whole bytes. */
    private static int rowDimensions(Layout global) {
        return global.dtype().bits() >= Byte.SIZE ? global.rank() : hasRowsOfWholeBytes(global) ? global.rank() - 1 : 0;
    }

    static boolean hasRowsOfWholeBytes(Layout global) {
        return global.rank() == 0
                || global.size(global.rank() - 1) * global.dtype().bits() % Byte.SIZE == 0;
    }
}
