package io.viceroy.internal.memory;

import io.viceroy.internal.linux.MemoryFile;
import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.runtime.Failures;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Allocates from {@link Slab}s, which other processes can map. A mapping for each block would pass Linux's limit. */
final class SlabAllocator implements Allocator {
    /** From this size on a block has whole pages, in slabs that small blocks neither fragment nor wait for. */
    private static final long LARGE_BYTES = 64 << 10;

    private static final Logger log = LoggerFactory.getLogger(SlabAllocator.class);
    private static final long SLAB_BYTES = 1 << 30;

    private final List<Slab> smallBlockSlabs = new CopyOnWriteArrayList<>();
    private final List<Slab> largeBlockSlabs = new CopyOnWriteArrayList<>();

    static boolean isUsable() {
        if (!NativeAccess.isAvailable()) {
            return false;
        }
        try (MemoryFile probe = MemoryFile.create("viceroy-probe", SLAB_BYTES);
                var _ = probe.map()) {
            probe.reserve(0, 1);
            return true;
        } catch (IOException e) {
            log.debug("Tensors cannot be shared with other processes: {}", Failures.words(e));
            return false;
        }
    }

    @Override
    public Block allocate(long bytes) {
        if (bytes > Long.MAX_VALUE - Slab.PAGE_BYTES) {
            throw Allocator.cannotAllocate(bytes, "that is too large to address");
        }
        long aligned = Math.ceilDiv(Math.max(1, bytes), ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
        try {
            return aligned < LARGE_BYTES
                    ? allocate(smallBlockSlabs, bytes, aligned)
                    : allocate(largeBlockSlabs, bytes, Slab.pageCeiling(bytes));
        } catch (IOException e) {
            throw Allocator.cannotAllocate(bytes, Failures.words(e));
        }
    }

    private static Block allocate(List<Slab> slabs, long bytes, long roomBytes) throws IOException {
        for (Slab slab : slabs) {
            Block block = slab.allocate(bytes, roomBytes);
            if (block != null) {
                return block;
            }
        }
        // Listed once it has a block, so that no other thread can fill it or close it first.
        Slab slab = new Slab(Math.max(SLAB_BYTES, roomBytes), slabs::remove);
        Block first = Objects.requireNonNull(slab.allocate(bytes, roomBytes));
        slabs.add(slab);
        return first;
    }
}
