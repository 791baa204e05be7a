package io.viceroy.internal.memory.allocator;

import io.viceroy.internal.linux.Mapping;
import io.viceroy.internal.linux.MemoryFile;
import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Allocates from {@link Slab}s, which other processes can map. A mapping for each block would pass Linux's limit. */
public final class SlabAllocator implements Allocator {
    /** From this size on a block has whole pages, in slabs that small blocks neither fragment nor wait for. */
    private static final long LARGE_BYTES = 64 << 10;

    private static final Logger log = LoggerFactory.getLogger(SlabAllocator.class);
    private static final long SLAB_BYTES = 1 << 30;

    private final List<Slab> smallBlockSlabs = new CopyOnWriteArrayList<>();
    private final List<Slab> largeBlockSlabs = new CopyOnWriteArrayList<>();
    private final AtomicBoolean hasWarned = new AtomicBoolean();

    /** Returns an allocator of slabs if this system can make them at all, and else one of arenas. */
    public static Allocator orArenas() {
        try {
            NativeAccess.require("sharing memory");
            // A single page, as a shortage of address space may pass.
            try (MemoryFile probe = MemoryFile.create("viceroy-probe", Slab.PAGE_BYTES);
                    var _ = probe.map()) {
                probe.reserve(0, 1);
            }
            return new SlabAllocator();
        } catch (IOException | ViceroyException e) {
            log.debug("Tensors cannot be shared with other processes: {}", Failures.words(e));
            return new ArenaAllocator(Failures.words(e));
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

    private Block allocate(List<Slab> slabs, long bytes, long roomBytes) throws IOException {
        for (Slab slab : slabs) {
            Block block = slab.allocate(bytes, roomBytes);
            if (block != null) {
                return block;
            }
        }
        Slab slab;
        try {
            slab = new Slab(Math.max(SLAB_BYTES, roomBytes), slabs::remove);
        } catch (IOException e) {
            return unshared(bytes, "no shared memory could be made for it: " + Mapping.explain(e));
        }
        // Listed once it has a block, so that no other thread can fill it or close it first.
        Block first = Objects.requireNonNull(slab.allocate(bytes, roomBytes));
        slabs.add(slab);
        return first;
    }

    /** A slab takes a descriptor and much address space, which a process may lack although it has the memory. */
    private Block unshared(long bytes, String why) {
        Block block = new ArenaAllocator(why).allocate(bytes);
        if (!hasWarned.getAndSet(true)) {
            log.warn("Peers cannot map a tensor of {} bytes, as {}", bytes, why);
        }
        return block;
    }
}
