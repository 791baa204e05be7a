package io.viceroy.internal.engine;

import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.transport.Ability;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Parts of one operation that wait for their routes, or for their local memory to be registered. They go back to the
 * router exactly once: when that work has ended, when the operation is aborted, or when an extra rail takes too long.
 */
final class WaitingParts {
    /** @param bypassed the clogged lane that the parts want to pass, if the rail is the bypass */
    record Destination(String owner, int rail, @Nullable Lane bypassed) {}

    /** An extra rail that is not ready within this fraction of the node's timeout is not waited for. */
    private static final int RAIL_WAITS_PER_TIMEOUT = 8;

    private final Environment environment;
    private final Router router;
    private final Routes routes;
    private final Operation operation;
    private final Destination destination;
    private final long epoch;
    private final List<Part> parts = new ArrayList<>();
    private final Map<Region, ViceroyException> unreachable = new ConcurrentHashMap<>();
    private volatile boolean isRailLate;
    private final AtomicBoolean hasResumed = new AtomicBoolean();

    /** New registrations are kept from eviction until this completes. */
    private final CompletableFuture<@Nullable Void> rerouted = new CompletableFuture<>();

    WaitingParts(Environment environment, Router router, Routes routes, Operation operation, Destination destination) {
        this.environment = environment;
        this.router = router;
        this.routes = routes;
        this.operation = operation;
        this.destination = destination;
        this.epoch = routes.epoch();
    }

    /** A large batch waits in several groups, so that its first parts move while the rest are being registered. */
    boolean isFull() {
        return parts.size() == Protocol.MAX_ITEMS;
    }

    void add(Part part) {
        parts.add(part);
    }

    /** Asks for the routes, and then registers the local memory. Neither blocks nor throws. */
    void resolveWith(Resolver resolver) {
        try {
            CompletableFuture<Resolution> answer = ask(resolver);
            operation.onAbort(() -> resume(null, null));
            if (destination.rail > 0 && Ability.ofRail(destination.rail) == null) {
                limitTheWait(answer);
            }
            if (destination.bypassed != null) {
                watchBypass(destination.bypassed, answer);
            }
            Futures.onEnd(answer.thenCompose(this::prepare), (resolution, failure) -> {
                resume(resolution, failure);
                // These parts have had their use of the routes, and later ones must ask for themselves.
                if (failure == null && routes.epoch() != epoch) {
                    resolution.routes().values().forEach(routes::remove);
                }
            });
        } catch (RuntimeException | Error e) {
            operation.abort(Causes.of(e));
            resume(null, null);
        }
    }

    private CompletableFuture<Resolution> ask(Resolver resolver) {
        Map<UUID, RemoteTensor> unknown = new LinkedHashMap<>();
        for (Part part : parts) {
            if (router.cachedRoute(part) == null) {
                unknown.putIfAbsent(part.copy.handle().id(), part.copy.handle());
            }
        }
        return unknown.isEmpty()
                ? CompletableFuture.completedFuture(Resolution.empty())
                : resolver.resolve(destination.owner, destination.rail, List.copyOf(unknown.values()));
    }

    /** Only the owner's actors can open another rail, whereas the first may work even while the owner is frozen. */
    private void limitTheWait(CompletableFuture<Resolution> answer) {
        Duration ofNode = environment.settings().timeout().dividedBy(RAIL_WAITS_PER_TIMEOUT);
        Duration ofTransfer = operation.timeout().dividedBy(2);
        Alarm late = environment.after(ofNode.compareTo(ofTransfer) < 0 ? ofNode : ofTransfer, () -> {
            if (!answer.isDone()) {
                isRailLate = true;
                if (destination.bypassed != null) {
                    destination.bypassed.noteBypass(false);
                }
                resume(Resolution.empty(), null);
            }
        });
        Futures.onEnd(answer, (_, _) -> late.cancel());
    }

    /** Tells the clogged lane whether later transfers should ask for a bypass. */
    private static void watchBypass(Lane clogged, CompletableFuture<Resolution> answer) {
        Futures.onEnd(answer, (resolution, failure) -> {
            // A dropped export says nothing about the channel.
            clogged.noteBypass(failure == null
                    && resolution.failures().values().stream().allMatch(cause -> cause.kind() == Kind.STALE_HANDLE));
        });
    }

    /** Caches the routes and registers the local memory. The parts may have resumed already, so they are only read. */
    private CompletableFuture<Resolution> prepare(Resolution resolution) {
        resolution.routes().values().forEach(route -> routes.add(route, destination.rail));
        List<CompletableFuture<?>> preparations = new ArrayList<>();
        for (Part part : parts) {
            Route route = routes.find(part.copy.handle().id(), destination.rail);
            Region region = part.copy.region();
            if (route != null && part.copy.byteSize > 0 && part.isPlaced(route.lane.rails())) {
                preparations.add(route.lane.prepare(region, rerouted).exceptionally(failure -> {
                    unreachable.put(region, Failures.typed(failure, Kind.OUT_OF_RESOURCES));
                    return null;
                }));
            }
        }
        return CompletableFuture.allOf(preparations.toArray(CompletableFuture<?>[]::new))
                .thenApply(_ -> resolution);
    }

    /** Gives the parts back to the router. Both arguments are null if the operation has been aborted. */
    private void resume(@Nullable Resolution resolution, @Nullable Throwable failure) {
        if (!hasResumed.compareAndSet(false, true)) {
            return;
        }
        try {
            if (failure != null) {
                ViceroyException cause = Causes.of(failure);
                parts.forEach(part -> part.failUnlessBypassing(cause));
            } else if (resolution != null) {
                operation.moved(1);
                parts.forEach(part -> applyOutcome(part, resolution));
            }
        } catch (RuntimeException | Error e) {
            operation.abort(Causes.of(e));
        }
        Part first = null;
        for (int index = parts.size() - 1; index >= 0; index--) {
            parts.get(index).next = first;
            first = parts.get(index);
        }
        if (first != null) {
            router.reroute(first);
        }
        rerouted.complete(null);
    }

    private void applyOutcome(Part part, Resolution resolution) {
        ViceroyException denied = resolution.failures().get(part.copy.handle().id());
        ViceroyException unregistered = unreachable.get(part.copy.region());
        Route route = router.cachedRoute(part);
        if ((denied != null || isRailLate) && part.rail > 0 && !part.isDiverted()) {
            // The part can do without a channel of its own.
            part.rail = 0;
        } else if (denied != null) {
            part.fail(denied);
        } else if (route == null && routes.epoch() != epoch) {
            // The route was only forgotten, which is no failure.
            return;
        } else if (route == null) {
            part.countFailedChannel(
                    unregistered != null ? unregistered.reason() : "the channel was lost before it could be used");
        } else if (unregistered != null && !part.tryNextNic(route.lane.rails())) {
            part.failUnlessBypassing(unregistered);
        }
    }
}
