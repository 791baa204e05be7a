package io.viceroy.shard;

import io.viceroy.internal.directory.Fill;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * The order in which a reader is filled. Each global tensor is cut into blocks, and each block has a position that follows
 * from the tensor's name alone. A fill mark says that all blocks at lower positions have arrived, so it means the same to
 * readers of any sharding. Neighbouring blocks lie far apart in that order, which spreads each stretch over the ranks.
 * Immutable.
 */
final class Blocks {
    private static final int BLOCKS_PER_MODEL = 1024;
    private static final int LEAST_BYTES = 64 << 10;
    private static final int MOST_BYTES = 16 << 20;

    /** 2^64 divided by the golden ratio, whose multiples are spread evenly however many there are. */
    private static final long GOLDEN = 0x9E3779B97F4A7C15L;

    private static final int POSITION_SHIFT = Long.SIZE - Integer.numberOfTrailingZeros(Fill.FULL);

    /** What a group's box has of one block. */
    private record Cut(int group, long index, Shard box) {}

    private record Block(int position, Cut cut, String name) {}

    private final List<Block> blocks = new ArrayList<>();
    private final int[] positions;

    /** For each index, the size of the blocks before it. */
    private final long[] bytesBefore;

    Blocks(Sharding reader, int blockBytes) {
        for (int group = 0; group < reader.groups().size(); group++) {
            List<Cut> cuts = cut(group, reader.groups().get(group).shard(), blockBytes);
            for (String name : reader.groups().get(group).names()) {
                cuts.forEach(cut -> blocks.add(new Block(position(reader.tensorOf(name), cut.index), cut, name)));
            }
        }
        blocks.sort(Comparator.comparingInt(Block::position));
        positions = blocks.stream().mapToInt(Block::position).toArray();
        bytesBefore = new long[blocks.size() + 1];
        for (int index = 0; index < blocks.size(); index++) {
            bytesBefore[index + 1] =
                    bytesBefore[index] + blocks.get(index).cut.box.byteSize();
        }
    }

    /** Returns the size of a model's blocks. Each relay in a line trails the one before by a few of them. */
    static int sizeFor(Sharding model) {
        return Math.clamp(model.byteSize() / BLOCKS_PER_MODEL, LEAST_BYTES, MOST_BYTES);
    }

    private static int position(String tensor, long index) {
        long seed = tensor.hashCode() * GOLDEN;
        return (int) ((((seed ^ (seed >>> 32)) + index) * GOLDEN) >>> POSITION_SHIFT);
    }

    /** Cuts across the first dimension that has more than one position. */
    private static List<Cut> cut(int group, Shard box, int blockBytes) {
        if (box.isEmpty()) {
            return List.of();
        }
        Shard whole = Shard.whole(box.dtype(), box.globalShape());
        int dimension = IntStream.range(0, whole.partableDimensions())
                .filter(each -> whole.size(each) > 1)
                .findFirst()
                .orElse(-1);
        if (dimension < 0) {
            return List.of(new Cut(group, 0, box));
        }
        long length = Math.max(1, blockBytes / (whole.byteSize() / whole.size(dimension)));
        long start = box.start(dimension);
        return LongStream.rangeClosed(start / length, (box.end(dimension) - 1) / length)
                .mapToObj(index -> new Cut(
                        group,
                        index,
                        box.slice(
                                dimension,
                                Math.max(0, index * length - start),
                                Math.min(box.size(dimension), (index + 1) * length - start))))
                .toList();
    }

    /** Returns the mark after the blocks from {@code from} on that together have so many bytes, or after the first. */
    int stretchEnd(int from, long bytes) {
        int first = firstAt(from);
        int found = Arrays.binarySearch(bytesBefore, bytesBefore[first] + bytes);
        int end = Math.max(first + 1, found >= 0 ? found : -found - 2);
        return end >= positions.length ? Fill.FULL : Math.max(positions[end], positions[end - 1] + 1);
    }

    List<Piece> between(int from, int to) {
        Map<Cut, List<String>> names = new LinkedHashMap<>();
        blocks.subList(firstAt(from), firstAt(to))
                .forEach(block ->
                        names.computeIfAbsent(block.cut, _ -> new ArrayList<>()).add(block.name));
        return names.entrySet().stream()
                .map(each -> new Piece(each.getKey().box, each.getValue()))
                .toList();
    }

    private int firstAt(int mark) {
        int index = Arrays.binarySearch(positions, mark);
        if (index < 0) {
            return -index - 1;
        }
        while (index > 0 && positions[index - 1] == mark) {
            index--;
        }
        return index;
    }
}
