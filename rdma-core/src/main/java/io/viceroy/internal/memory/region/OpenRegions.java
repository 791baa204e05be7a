package io.viceroy.internal.memory.region;

import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Counts a node's open regions, and frees those that the garbage collector finds unreachable. Thread-safe. */
public final class OpenRegions {
    private static final Logger log = LoggerFactory.getLogger(OpenRegions.class);

    /**
     * What a region adds to the node's counters.
     *
     * @param hostBytes the host's memory that the node allocated for it
     * @param ownedBytes the memory that the node allocated for it, on the host or an accelerator
     * @param tensors one if it is a user's tensor, and zero if it is a buffer of the node's own
     */
    public record Charge(long hostBytes, long ownedBytes, int tensors) {
        public static final Charge WRAPPER = new Charge(0, 0, 1);
    }

    private final Counters counters;
    private final ReferenceQueue<Region> unreachable = new ReferenceQueue<>();
    private final Thread reclaimer;

    /** In the order of allocation. Freeing in that order keeps a slab's gaps few. */
    private final Map<Lifetime, Charge> open = new LinkedHashMap<>();

    private final Map<Lifetime, Region> kept = new HashMap<>();
    private volatile long ownedBytes;
    private volatile long collectableBytes;
    private volatile long freedBytes;
    private volatile boolean stopped;

    public OpenRegions(Counters counters) {
        this.counters = counters;
        reclaimer = Thread.ofVirtual()
                .name("viceroy-reclaimer")
                .inheritInheritableThreadLocals(false)
                .unstarted(this::reclaimUntilStopped);
        reclaimer.start();
    }

    public Region open(Block block, Charge charge) {
        // Threads that drop tensors faster than one thread can free them have to help.
        for (Reference<?> next = unreachable.poll(); next != null; next = unreachable.poll()) {
            reclaim((Lifetime) next);
        }
        Region region = new Region(block, unreachable);
        synchronized (this) {
            open.put(region.lifetime(), charge);
            ownedBytes = ownedBytes + charge.ownedBytes;
            collectableBytes = collectableBytes + charge.ownedBytes;
        }
        count(charge, 1);
        return region;
    }

    /** Keeps memory that the node owns until it is closed, as a user may touch it with no reference to its tensor. */
    public void keep(Region region) {
        if (!region.isHandedOut()) {
            holdOnTo(region);
            region.markHandedOut();
        }
    }

    private synchronized void holdOnTo(Region region) {
        Charge charge = open.get(region.lifetime());
        if (charge != null && charge.ownedBytes > 0 && kept.put(region.lifetime(), region) == null) {
            collectableBytes = collectableBytes - charge.ownedBytes;
        }
    }

    /** Returns the bytes that the node has allocated and not freed, on any device. */
    long ownedBytes() {
        return ownedBytes;
    }

    /** Returns the most bytes that a garbage collection could free. */
    long collectableBytes() {
        return collectableBytes;
    }

    /** Returns the bytes that the node has owned and freed so far. */
    long freedBytes() {
        return freedBytes;
    }

    public synchronized List<Lifetime> lifetimes() {
        return List.copyOf(open.keySet());
    }

    /** @throws IllegalStateException if a native call or an I/O operation is using the memory, which then stays open */
    public void free(Lifetime lifetime) {
        lifetime.free();
        synchronized (this) {
            Charge charge = open.remove(lifetime);
            if (charge != null) {
                if (kept.remove(lifetime) == null) {
                    collectableBytes = collectableBytes - charge.ownedBytes;
                }
                ownedBytes = ownedBytes - charge.ownedBytes;
                freedBytes = freedBytes + charge.ownedBytes;
                count(charge, -1);
            }
        }
    }

    private void count(Charge charge, int sign) {
        counters.add(Counter.ALLOCATED_BYTES, sign * charge.hostBytes);
        counters.add(Counter.OPEN_TENSORS, (long) sign * charge.tensors);
    }

    /** Frees all that the last collection found, which the JVM may not have queued yet. */
    void sweep() {
        lifetimes().stream().filter(lifetime -> lifetime.refersTo(null)).forEach(this::reclaim);
    }

    /** Frees a region that is unreachable, and so has no use. */
    public void reclaim(Lifetime lifetime) {
        try {
            free(lifetime);
        } catch (RuntimeException e) {
            log.warn("A tensor that nothing refers to could not be freed", e);
        }
    }

    private void reclaimUntilStopped() {
        while (!stopped) {
            try {
                reclaim((Lifetime) unreachable.remove());
            } catch (InterruptedException stopping) {
                return;
            } catch (OutOfMemoryError shortOfHeap) {
                // The region stays listed, so the next sweep or the node's close frees it.
            }
        }
    }

    /** Ends the thread that frees in the background. */
    public void stop() {
        stopped = true;
        reclaimer.interrupt();
    }
}
