package io.viceroy.internal.engine;

import io.viceroy.internal.transport.Ability;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The cache of routes, by export and rail. Thread-safe. */
final class Routes {
    private final List<ConcurrentMap<UUID, Route>> byRail = Stream.<ConcurrentMap<UUID, Route>>generate(
                    ConcurrentHashMap::new)
            .limit(Ability.RAILS)
            .toList();

    private final AtomicLong forgettings = new AtomicLong();

    @Nullable
    Route find(UUID id, int rail) {
        Route route = byRail.get(rail).get(id);
        return route != null && route.isUsable() ? route : null;
    }

    void add(Route route, int rail) {
        byRail.get(rail).put(route.id, route);
        // The thread that made the route unusable may have tried to remove it before it was added.
        if (!route.isUsable()) {
            remove(route);
        }
    }

    void forget(UUID incarnation) {
        forgettings.incrementAndGet();
        byRail.forEach(routes -> routes.values().removeIf(route -> route.lane.leadsTo(incarnation)));
    }

    /** Returns a number that changes whenever routes are forgotten. One that was sought before may be outdated. */
    long epoch() {
        return forgettings.get();
    }

    void remove(Route route) {
        byRail.forEach(routes -> routes.remove(route.id, route));
    }
}
