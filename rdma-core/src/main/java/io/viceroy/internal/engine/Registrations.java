package io.viceroy.internal.engine;

import io.viceroy.internal.memory.Region;
import io.viceroy.internal.runtime.Counter;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Registration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The local memory that one domain has registered. An entry is keyed by its region and dies with it, so it cannot be
 * taken for later memory at the same address. Thread-safe.
 */
final class Registrations {
    private final Environment environment;
    private final Domain domain;
    private final Map<Region, Registration> byRegion = new ConcurrentHashMap<>();
    private final Map<Region, CompletableFuture<@Nullable Void>> underWay = new ConcurrentHashMap<>();

    Registrations(Environment environment, Domain domain) {
        this.environment = environment;
        this.domain = domain;
    }

    /** Returns what a request for that memory must carry, or null if it has yet to be registered. */
    @Nullable
    Registration find(Region region) {
        return domain.reach(region) == Domain.Reach.DIRECT ? Registration.NONE : byRegion.get(region);
    }

    /** Registers a region in the background, if it needs that and is open. All who ask meanwhile share the work. */
    CompletableFuture<@Nullable Void> ensure(Region region) {
        if (find(region) != null) {
            return CompletableFuture.completedFuture(null);
        }
        CompletableFuture<@Nullable Void> done = new CompletableFuture<>();
        CompletableFuture<@Nullable Void> earlier = underWay.putIfAbsent(region, done);
        if (earlier != null) {
            return earlier;
        }
        CompletableFuture<@Nullable Void> work = CompletableFuture.<@Nullable Void>supplyAsync(
                () -> {
                    registerIfOpen(region);
                    return null;
                },
                environment.blocking());
        Futures.onEnd(work, (_, _) -> {
            CompletableFuture<?> _ = underWay.remove(region);
            Futures.pipe(work, done);
        });
        return done;
    }

    private void registerIfOpen(Region region) {
        if (region.tryAcquire()) {
            try {
                byRegion.computeIfAbsent(region, this::register);
            } finally {
                region.release();
            }
        }
    }

    private Registration register(Region region) {
        long bytes = region.segment().byteSize();
        environment.reserveRegistered(bytes);
        try {
            Registration registration = domain.register(region);
            region.beforeFree(() -> {
                byRegion.remove(region);
                registration.close();
                environment.counters().add(Counter.REGISTERED_BYTES, -bytes);
            });
            return registration;
        } catch (RuntimeException e) {
            environment.counters().add(Counter.REGISTERED_BYTES, -bytes);
            throw e;
        }
    }
}
