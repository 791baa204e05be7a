package io.viceroy.internal.python;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.memory.allocator.Allocator;
import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.memory.allocator.Headroom;
import io.viceroy.internal.memory.allocator.SharedPlace;
import io.viceroy.internal.memory.allocator.SlabAllocator;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.NavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import org.jspecify.annotations.Nullable;

/**
 * Memory that {@code shm} can reach, and that belongs to no node. An array of Python's gets no exception from freed memory,
 * so closing a node must not free what the array shows. Thread-safe.
 */
public final class SharedBlocks {
    private static final NavigableMap<Long, Block> BY_ADDRESS = new ConcurrentSkipListMap<>();

    /** A class of its own, so that a program that only wraps makes no allocator. */
    private static final class Source {
        static final Allocator ALLOCATOR = SlabAllocator.orArenas();
        static final Counters COUNTERS = new Counters();
        static final Headroom HEADROOM = new Headroom(COUNTERS);
    }

    /** Some bytes of a block, which a node may share but not free. */
    private record Part(MemorySegment segment, SharedPlace sharedPlace) implements Block {
        @Override
        public void free() {}
    }

    private SharedBlocks() {}

    /** Returns the address of zeros that stay until {@link #free}. */
    public static long allocate(long bytes) {
        Source.HEADROOM.check(bytes);
        Block block = Source.ALLOCATOR.allocate(Math.max(1, bytes));
        Source.COUNTERS.add(Counter.ALLOCATED_BYTES, block.segment().byteSize());
        BY_ADDRESS.put(block.segment().address(), block);
        return block.segment().address();
    }

    /** Frees a block that no tensor wraps any more. */
    public static void free(long address) {
        Block block = requireNonNull(BY_ADDRESS.remove(address));
        Source.COUNTERS.add(Counter.ALLOCATED_BYTES, -block.segment().byteSize());
        block.free();
    }

    /** Returns a block for these bytes if they lie in one of ours, through whichever array the caller came by them. */
    static @Nullable Block find(MemorySegment bytes) {
        Map.Entry<Long, Block> before = BY_ADDRESS.floorEntry(bytes.address());
        if (before == null) {
            return null;
        }
        long offset = bytes.address() - before.getKey();
        if (offset + bytes.byteSize() > before.getValue().segment().byteSize()) {
            return null;
        }
        SharedPlace place = before.getValue().sharedPlace();
        return place == null
                ? null
                : new Part(bytes, new SharedPlace(place.descriptor(), place.slab(), place.offset() + offset));
    }
}
