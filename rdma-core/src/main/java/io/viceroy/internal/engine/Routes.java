package io.viceroy.internal.engine;

import io.viceroy.internal.transport.Ability;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The cache of routes, by export and rail. Thread-safe. */
final class Routes {
    private final List<ConcurrentMap<UUID, Route>> byRail = Stream.<ConcurrentMap<UUID, Route>>generate(
                    ConcurrentHashMap::new)
            .limit(Ability.RAILS)
            .toList();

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

    void remove(Route route) {
        byRail.forEach(routes -> routes.remove(route.id, route));
    }
}
