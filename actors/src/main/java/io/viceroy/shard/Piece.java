package io.viceroy.shard;

import java.util.List;

/**
 * A part of what a reader needs: the same box of each of some local names. All of them have the same shard in the
 * reader, and the box lies within that shard.
 */
record Piece(Shard box, List<String> localNames) {
    long byteSize() {
        return box.byteSize() * localNames.size();
    }

    /** Returns pieces that make up all of a reader. */
    static List<Piece> allOf(Sharding reader) {
        return reader.groups().stream()
                .map(group -> new Piece(group.shard(), group.names()))
                .toList();
    }
}
