package io.viceroy.internal.protocol;

import java.util.List;

/** Where a reader's box begins or ends inside the global tensors of some shape. */
public record Edge(List<Long> shape, int dimension, long position) {
    public Edge {
        Checks.range("the size of shape", shape.size(), 1, Protocol.MAX_DIMENSIONS);
        shape = List.copyOf(shape);
        Checks.range("dimension", dimension, 0, shape.size() - 1);
        Checks.range("position", position, 0, shape.get(dimension));
    }
}
