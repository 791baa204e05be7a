package io.viceroy.internal.cache;

import io.viceroy.internal.memory.region.Lifetime;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.transport.Domain;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * One domain's part of the cache. An entry is found by a region and dies with the last that it served, so it cannot be
 * taken for later memory at the same address. It keeps no region alive. Thread-safe.
 */
public final class Registrations {
    private final RegistrationCache cache;
    private final Environment environment;
    private final Domain domain;
    private final RegistrationQueue queue;
    /** An evicted entry stays here until it is replaced or its region is freed. */
    private final Map<Lifetime, Entry> byRegion = new ConcurrentHashMap<>();

    private final RangeIndex ranges = new RangeIndex();
    private final Map<Region, CompletableFuture<@Nullable Void>> underWay = new ConcurrentHashMap<>();

    Registrations(RegistrationCache cache, Environment environment, Domain domain, RegistrationQueue queue) {
        this.queue = queue;
        this.cache = cache;
        this.environment = environment;
        this.domain = domain;
    }

    RegistrationCache cache() {
        return cache;
    }

    /** Begins a use of a region's entry, or returns null if it has none. The caller holds a use of the region. */
    public @Nullable Entry retain(Region region) {
        Entry entry = byRegion.get(region.lifetime());
        if (entry == null || !entry.tryUse()) {
            entry = share(region);
        }
        if (entry != null) {
            entry.lastUse = cache.tick();
            environment.counters().add(Counter.CACHE_HITS, 1);
        }
        return entry;
    }

    private synchronized @Nullable Entry share(Region region) {
        Entry own = byRegion.get(region.lifetime());
        if (own != null && own.tryUse()) {
            return own;
        }
        Entry covering = ranges.covering(region);
        if (covering == null || !covering.tryUse()) {
            return null;
        }
        bind(region, covering);
        return covering;
    }

    /**
     * Registers an open region in the background, unless it has an entry. All who ask meanwhile share the work.
     *
     * @param until what a new entry is kept for, so that it is not evicted before its first use
     */
    public CompletableFuture<@Nullable Void> ensure(Region region, CompletableFuture<?> until) {
        CompletableFuture<@Nullable Void> done = new CompletableFuture<>();
        CompletableFuture<@Nullable Void> earlier = underWay.putIfAbsent(region, done);
        if (earlier != null) {
            return earlier;
        }
        CompletableFuture<@Nullable Void> work =
                queue.add(region.segment().byteSize(), () -> keepRegistered(region, until));
        Futures.onEnd(work, (_, _) -> {
            CompletableFuture<?> _ = underWay.remove(region);
            Futures.pipe(work, done);
        });
        return done;
    }

    private void keepRegistered(Region region, CompletableFuture<?> until) {
        if (region.tryRetain()) {
            try {
                Entry known = share(region);
                Entry entry = known != null ? known : register(region);
                Futures.onEnd(until, (_, _) -> entry.release());
            } finally {
                region.release();
            }
        }
    }

    private Entry register(Region region) {
        Entry entry = cache.admit(region, () -> new Entry(this, region, domain.register(region)));
        Entry rival;
        synchronized (this) {
            // Another thread may have found it a covering entry meanwhile, and be using that.
            rival = share(region);
            if (rival == null) {
                bind(region, entry);
                ranges.add(entry, region.segment().scope());
                return entry;
            }
        }
        cache.close(entry);
        return rival;
    }

    /** The region's earlier entry, if it had one, has been evicted. */
    private void bind(Region region, Entry entry) {
        entry.regions++;
        Lifetime lifetime = region.lifetime();
        if (byRegion.put(lifetime, entry) == null) {
            lifetime.beforeFree(() -> forget(lifetime));
        }
    }

    private void forget(Lifetime lifetime) {
        Entry entry;
        synchronized (this) {
            entry = byRegion.remove(lifetime);
            if (entry == null || --entry.regions > 0) {
                return;
            }
            ranges.remove(entry);
        }
        cache.close(entry);
    }

    synchronized void evicted(Entry entry) {
        ranges.remove(entry);
    }
}
