package io.viceroy.shard;

import io.viceroy.internal.delta.BlockGrid;
import io.viceroy.internal.directory.Fill;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The order in which a reader is filled: its blocks by their positions in the {@link BlockGrid}. A fill mark says that all
 * blocks at lower positions have arrived. Immutable.
 */
final class Blocks {
    private static final int BLOCKS_PER_MODEL = 1024;
    private static final int MOST_BYTES = 16 << 20;

    /** What a group's box has of one block. */
    record Cut(int group, BlockGrid.Cut inGrid, Shard box) {}

    /** @param name the local one */
    record Block(int position, Cut cut, String name) {}

    private final List<Block> blocks = new ArrayList<>();
    private final int[] positions;

    /** For each index, the size of the blocks before it. */
    private final long[] bytesBefore;

    Blocks(Sharding reader, int blockBytes) {
        for (int group = 0; group < reader.groups().size(); group++) {
            List<Cut> cuts = cut(group, reader.groups().get(group).shard(), blockBytes);
            for (String name : reader.groups().get(group).names()) {
                cuts.forEach(cut -> blocks.add(
                        new Block(BlockGrid.position(reader.tensorOf(name), cut.inGrid.index()), cut, name)));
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
        return Math.clamp(model.byteSize() / BLOCKS_PER_MODEL, BlockGrid.LEAST_BLOCK_BYTES, MOST_BYTES);
    }

    private static List<Cut> cut(int group, Shard shard, int blockBytes) {
        return BlockGrid.cut(shard.globalLayout(), shard.box(), blockBytes).stream()
                .map(cut -> new Cut(group, cut, shard.with(cut.box())))
                .toList();
    }

    /** Returns the mark after the blocks from {@code from} on that together have so many bytes, or after the first. */
    int stretchEnd(int from, long bytes) {
        int first = firstAt(from);
        int found = Arrays.binarySearch(bytesBefore, bytesBefore[first] + bytes);
        int end = Math.max(first + 1, found >= 0 ? found : -found - 2);
        return end >= positions.length ? Fill.FULL : Math.max(positions[end], positions[end - 1] + 1);
    }

    List<Block> between(int from, int to) {
        return blocks.subList(firstAt(from), firstAt(to));
    }

    static List<Piece> piecesOf(List<Block> some) {
        Map<Cut, List<String>> names = new LinkedHashMap<>();
        some.forEach(block ->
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
