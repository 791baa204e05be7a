package io.viceroy.simulation;

import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.protocol.Relay;
import java.util.UUID;
import java.util.stream.IntStream;

/** The blocks of a model, in the order in which readers are filled. A layout is a set of its four quarters, as bits. */
record Model(int blocks, int blockBytes) {
    static final int WHOLE = 0b1111;

    static boolean holds(int layout, int block) {
        return (layout >> (block % 4) & 1) != 0;
    }

    static UUID idOf(int layout) {
        return new UUID(-1, layout);
    }

    static int layoutOf(Relay relay) {
        return (int) relay.layout().getLeastSignificantBits();
    }

    long bytes() {
        return (long) blocks * blockBytes;
    }

    /** Returns a layout's blocks between two fill marks. */
    IntStream between(int layout, int from, int to) {
        return IntStream.range(from / marksPerBlock(), to / marksPerBlock()).filter(block -> holds(layout, block));
    }

    int stretchEnd(int layout, int from, long bytes) {
        return between(layout, from, Fill.FULL)
                        .skip(Math.max(1, bytes / blockBytes))
                        .findFirst()
                        .orElse(blocks)
                * marksPerBlock();
    }

    private int marksPerBlock() {
        return Fill.FULL / blocks;
    }
}
