package io.viceroy.internal.cache;

import io.viceroy.internal.memory.region.Lifetime;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.internal.transport.Domain;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A node's local registrations on all its domains, since they pin pages against one limit. While it holds too many
 * bytes, it evicts the idle entry that was used least recently. Entries in use may take it past the limit. A region
 * counts once, on however many domains it is registered. Thread-safe.
 */
public final class RegistrationCache {
    /** An entry as it was when it joined the line for eviction. */
    record Candidate(Entry entry, long lastUse, long serial) {}

    private final Environment environment;
    private final Function<Domain, RegistrationQueue> queues;
    private final Counters counters;
    private final long limitBytes;
    private final Map<Domain, Registrations> tables = new ConcurrentHashMap<>();
    private final AtomicLong clock = new AtomicLong();
    private final AtomicLong heldBytes = new AtomicLong();
    private final AtomicBoolean trimDue = new AtomicBoolean();
    private final Set<Entry> entries = new HashSet<>();
    private final Map<Lifetime, Integer> entriesByOrigin = new ConcurrentHashMap<>();

    /** Held through evictions, so that a thread which finds no victim has the room that another was making. */
    private final Object evicting = new Object();

    /** Every idle entry, oldest first. One that is used again keeps its place for now, so that a hit takes no lock. */
    private final NavigableSet<Candidate> line =
            new TreeSet<>(Comparator.comparingLong(Candidate::lastUse).thenComparingLong(Candidate::serial));

    private long serials;

    public RegistrationCache(Environment environment, Function<Domain, RegistrationQueue> queues) {
        this.queues = queues;
        this.environment = environment;
        counters = environment.counters();
        limitBytes = environment.settings().limits().cachedBytes();
        environment.reclaimers().add(() -> evictDownTo(0));
    }

    public Registrations of(Domain domain) {
        return tables.computeIfAbsent(domain, _ -> new Registrations(this, environment, domain, queues.apply(domain)));
    }

    long tick() {
        long now = clock.getOpaque() + 1;
        clock.setOpaque(now);
        return now;
    }

    /** Makes room for a new entry, and then the entry. May block. */
    Entry admit(Region region, Supplier<Entry> register) {
        Lifetime origin = region.lifetime();
        long bytes = region.segment().byteSize();
        counters.add(Counter.CACHE_MISSES, 1);
        evictDownTo(entriesByOrigin.containsKey(origin) ? limitBytes : limitBytes - bytes);
        Entry entry = environment.reclaimers().retrying(() -> {
            charge(origin, bytes);
            try {
                return register.get();
            } catch (RuntimeException e) {
                discharge(origin, bytes);
                throw e;
            }
        });
        entry.lastUse = tick();
        synchronized (this) {
            entries.add(entry);
        }
        return entry;
    }

    private synchronized void charge(Lifetime origin, long bytes) {
        if (!entriesByOrigin.containsKey(origin)) {
            environment.reserveRegistered(bytes);
            heldBytes.addAndGet(bytes);
        }
        entriesByOrigin.merge(origin, 1, Integer::sum);
    }

    private synchronized void discharge(Lifetime origin, long bytes) {
        if (entriesByOrigin.compute(origin, (_, count) -> count == null || count == 1 ? null : count - 1) == null) {
            heldBytes.addAndGet(-bytes);
            counters.add(Counter.REGISTERED_BYTES, -bytes);
        }
    }

    void noteIdle(Entry entry) {
        if (entry.candidate == null) {
            lineUp(entry);
        }
        if (heldBytes.get() > limitBytes && !trimDue.getAndSet(true)) {
            environment.blocking().execute(() -> {
                trimDue.set(false);
                evictDownTo(limitBytes);
            });
        }
    }

    private void evictDownTo(long bytes) {
        if (heldBytes.get() <= bytes) {
            return;
        }
        synchronized (evicting) {
            while (heldBytes.get() > bytes) {
                Entry victim = takeVictim();
                if (victim == null) {
                    break;
                }
                victim.table.evicted(victim);
                close(victim);
                counters.add(Counter.CACHE_EVICTIONS, 1);
            }
        }
    }

    private synchronized void lineUp(Entry entry) {
        if (entry.candidate == null && entry.isIdle() && entries.contains(entry)) {
            Candidate candidate = new Candidate(entry, entry.lastUse, serials++);
            entry.candidate = candidate;
            line.add(candidate);
        }
    }

    private synchronized @Nullable Entry takeVictim() {
        // An entry that is used again and again keeps going to the back, and must not hold this thread for ever.
        long firstRequeued = serials;
        for (Candidate oldest = line.pollFirst(); oldest != null; oldest = line.pollFirst()) {
            Entry entry = oldest.entry;
            entry.candidate = null;
            if ((entry.lastUse == oldest.lastUse || oldest.serial >= firstRequeued) && entry.tryEvict()) {
                return entry;
            }
            lineUp(entry);
        }
        return null;
    }

    /** Deregisters an entry. A second caller returns only when the first has, as it may then free the memory. */
    void close(Entry entry) {
        synchronized (entry) {
            entry.abandon();
            if (unlist(entry)) {
                entry.registration().close();
                discharge(entry.origin, entry.bytes());
            }
        }
    }

    private synchronized boolean unlist(Entry entry) {
        Candidate candidate = entry.candidate;
        if (candidate != null) {
            line.remove(candidate);
            entry.candidate = null;
        }
        return entries.remove(entry);
    }
}
