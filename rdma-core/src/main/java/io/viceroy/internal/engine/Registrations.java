package io.viceroy.internal.engine;

import io.viceroy.internal.memory.Region;
import io.viceroy.internal.runtime.Counter;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Registration;
import java.util.Map;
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

    Registrations(Environment environment, Domain domain) {
        this.environment = environment;
        this.domain = domain;
    }

    /** Returns what a request for that memory must carry, or null if it has yet to be registered. */
    @Nullable
    Registration find(Region region) {
        return domain.reach(region) == Domain.Reach.DIRECT ? Registration.NONE : byRegion.get(region);
    }

    /** Registers a region if it needs that and is open. May block. */
    void ensure(Region region) {
        if (find(region) == null && region.tryAcquire()) {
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
