package io.viceroy.internal.cache;

import io.viceroy.internal.memory.DeviceMemory;
import io.viceroy.internal.memory.Region;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Finds an entry that covers a region. An address proves nothing, as it may have been freed and used again, so the two
 * must also belong to one arena that is still open, or to one allocation of an accelerator's, by its id.
 *
 * <p> No listed entry lies within another. Not thread-safe.
 */
final class RangeIndex {
    private final TreeMap<Long, Entry> byAddress = new TreeMap<>();

    @Nullable
    Entry covering(Region region) {
        MemorySegment wanted = region.segment();
        Map.Entry<Long, Entry> nearest = byAddress.floorEntry(wanted.address());
        if (nearest == null || nearest.getValue().origin.isClosed()) {
            return null;
        }
        MemorySegment held = nearest.getValue().origin.segment();
        boolean hasRights = wanted.isReadOnly() || !held.isReadOnly();
        return end(wanted) <= end(held) && hasRights && areOfOneLife(nearest.getValue().origin, region)
                ? nearest.getValue()
                : null;
    }

    private static boolean areOfOneLife(Region one, Region other) {
        DeviceMemory device = one.device();
        DeviceMemory otherDevice = other.device();
        return (device != null && otherDevice != null)
                ? device.sharesAllocationWith(otherDevice)
                : one.segment().scope().equals(other.segment().scope());
    }

    void add(Entry entry) {
        MemorySegment memory = entry.origin.segment();
        // Bare addresses are in the global scope, which says nothing of their reuse.
        if (memory.scope().equals(Arena.global().scope())) {
            return;
        }
        Map.Entry<Long, Entry> around = byAddress.floorEntry(memory.address());
        while (around != null && end(around.getValue().origin.segment()) >= end(memory)) {
            byAddress.remove(around.getKey());
            around = byAddress.floorEntry(memory.address());
        }
        byAddress
                .subMap(memory.address(), end(memory))
                .values()
                .removeIf(within -> end(within.origin.segment()) <= end(memory));
        byAddress.put(memory.address(), entry);
    }

    void remove(Entry entry) {
        byAddress.remove(entry.origin.segment().address(), entry);
    }

    private static long end(MemorySegment memory) {
        return memory.address() + memory.byteSize();
    }
}
