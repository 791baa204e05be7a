package io.viceroy.internal.delta;

import io.viceroy.internal.protocol.Edge;
import io.viceroy.wire.Layout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;

/**
 * Where a publisher cuts its blocks into chunks. A reader can check only a chunk that it holds in full, so these are the edges
 * of all its readers' boxes. One delta then serves every sharding. Immutable.
 */
final class Cuts {
    /** Four packed elements of any width are whole bytes. */
    private static final int PACKED_STEP = 4;

    private record Axis(List<Long> globalShape, int dimension) {}

    private final Map<Axis, NavigableSet<Long>> edges = new HashMap<>();

    Cuts(Collection<Edge> ofReaders) {
        ofReaders.forEach(edge -> edges.computeIfAbsent(new Axis(edge.shape(), edge.dimension()), _ -> new TreeSet<>())
                .add(edge.position()));
    }

    /** Returns the chunks of a box. They leave out what is too small for one, or cannot be cut small enough. */
    List<Box> chunks(Layout global, Box box) {
        List<Box> chunks = new ArrayList<>();
        cutAtEdges(global, Arrays.stream(global.shape()).boxed().toList(), box, 0, chunks);
        return chunks;
    }

    private void cutAtEdges(Layout global, List<Long> globalShape, Box box, int dimension, List<Box> chunks) {
        if (box.byteSize(global.dtype()) < Chunk.MIN_BYTES) {
            return;
        }
        if (dimension == box.rank()) {
            cutToSize(global, box, 0, chunks);
            return;
        }
        long from = box.start(dimension);
        for (long edge : edges.getOrDefault(new Axis(globalShape, dimension), Collections.emptyNavigableSet())
                .subSet(from, false, box.end(dimension), false)) {
            if (canCut(global, dimension, edge)) {
                cutAtEdges(global, globalShape, box.between(dimension, from, edge), dimension + 1, chunks);
                from = edge;
            }
        }
        cutAtEdges(global, globalShape, box.between(dimension, from, box.end(dimension)), dimension + 1, chunks);
    }

    private static void cutToSize(Layout global, Box box, int dimension, List<Box> chunks) {
        long bytes = box.byteSize(global.dtype());
        if (bytes <= Chunk.MAX_BYTES) {
            chunks.add(box);
        } else if (BlockGrid.hasRowsOfWholeBytes(global)) {
            long size = box.size(dimension);
            long step = dimension == box.rank() - 1 ? PACKED_STEP : 1;
            long longest = Math.max(1, Chunk.MAX_BYTES / Math.ceilDiv(bytes, Math.max(1, size / step)));
            long steps = Math.ceilDiv(size, step);
            long length = step * Math.ceilDiv(steps, Math.ceilDiv(steps, longest));
            for (long from = box.start(dimension); from < box.end(dimension); from += length) {
                cutToSize(global, box.between(dimension, from, from + length), dimension + 1, chunks);
            }
        }
    }

    private static boolean canCut(Layout global, int dimension, long position) {
        return BlockGrid.hasRowsOfWholeBytes(global)
                && (dimension < global.rank() - 1 || position * global.dtype().bits() % Byte.SIZE == 0);
    }
}
