package io.viceroy.internal.engine;

import io.viceroy.internal.engine.WaitingParts.Destination;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.signal.SignalBody;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Direction;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Takes parts to their lanes. A part with a cached route goes at once. The others become {@link WaitingParts}, and are
 * routed again later. Thread-safe.
 *
 * <p>Routing never throws, since a lost part would hang its caller. It first sorts the parts, which may allocate, and
 * then hands them on. A fault aborts the operation, whose parts then end without allocating.
 */
final class Router {
    /** Below this, a transfer is over before parallel streams would pay. */
    static final long STRIPE_FROM_BYTES = 8 << 20;

    private final Environment environment;
    private final Resolver resolver;
    private final Routes routes;
    private final UnfencedChannels unfenced;

    Router(Environment environment, Resolver resolver, Routes routes, UnfencedChannels unfenced) {
        this.environment = environment;
        this.resolver = resolver;
        this.routes = routes;
        this.unfenced = unfenced;
    }

    /**
     * Routes the linked parts of one operation.
     *
     * @param own takes the parts for one lane, and the caller sends or drives it
     */
    void route(Part first, @Nullable Job own) {
        Operation operation = first.operation;
        Groups groups = null;
        for (Part part = first, next; part != null; part = next) {
            Job job = null;
            boolean waits = false;
            try {
                if (part.mayGoOn() && operation.needsOwner(part)) {
                    boolean isReady = tryRoute(part);
                    if (isReady
                            && own != null
                            && (own.isEmpty() || part.route().lane.equals(own.lane))) {
                        own.lane = part.route().lane;
                        job = own;
                    } else if (isReady) {
                        groups = groups == null ? groupsFor(operation, own) : groups;
                        job = groups.jobFor(part);
                    } else if (part.mayGoOn() && part.copy.signal() == null) {
                        groups = groups == null ? groupsFor(operation, own) : groups;
                        groups.waitingFor(part).add(part);
                        waits = true;
                    }
                }
            } catch (RuntimeException | Error e) {
                ViceroyException cause = Causes.of(e);
                part.fail(cause);
                operation.abort(cause);
            }
            // Read only now, since striping links new parts behind this one.
            next = part.next;
            if (job != null) {
                job.add(part);
            } else if (!waits) {
                part.end(environment.counters());
            }
        }
        if (groups != null) {
            groups.handOn();
        }
    }

    /** A run's first routing has the operation to itself. Later ones may run side by side. */
    private Groups groupsFor(Operation operation, @Nullable Job own) {
        if (own == null) {
            return new Groups();
        }
        if (operation.groups == null) {
            operation.groups = new Groups();
        }
        return operation.groups.clear();
    }

    /** Routes linked parts of one operation that have been routed before. */
    void reroute(Part first) {
        first.operation.share();
        route(first, null);
    }

    @Nullable
    Route cachedRoute(Part part) {
        return cachedRoute(part.copy.handle(), part.rail);
    }

    @Nullable
    Route cachedRoute(RemoteTensor handle, int rail) {
        Route route = routes.find(handle.id(), rail);
        return route != null && route.lane.leadsTo(handle.incarnation()) && !unfenced.holdBack(handle.incarnation())
                ? route
                : null;
    }

    private boolean tryRoute(Part part) {
        SignalBody signal = part.copy.signal();
        if (signal != null) {
            // One that finds no route ends unapplied, and goes on by the control link.
            Route route = routeOfSignal(part.copy.handle(), DataSignals.abilityFor(signal.kind()));
            boolean isCarried = route != null && route.direct == null;
            part.take(isCarried ? route : null);
            return isCarried;
        }
        Route route = cachedRoute(part);
        if (route != null && (tryDivert(part, route) || part.place(route) || tryBypass(part, route.lane))) {
            route = cachedRoute(part);
        }
        if (route != null && tryDivert(part, route)) {
            route = cachedRoute(part);
        }
        if (route == null || !isAllowed(part, route) || !route.lane.reaches(part)) {
            return false;
        }
        part.take(route);
        if (part.end >= STRIPE_FROM_BYTES && route.lane.rails().count() > 1) {
            part.stripe(route);
        }
        return true;
    }

    /** Returns a cached route on which a signal neither fails nor waits for a long transfer. */
    @Nullable
    Route routeOfSignal(RemoteTensor handle, Ability ability) {
        Route usual = cachedRoute(handle, 0);
        return usual != null && usual.can(ability) && !usual.lane.isClogged()
                ? usual
                : cachedRoute(handle, ability.rail());
    }

    /** Asks for a route on an ability's rail, unless a signal has one already. Does not wait for the answer. */
    void prepare(RemoteTensor handle, Ability ability) {
        if (routeOfSignal(handle, ability) == null) {
            CompletableFuture<?> _ = resolver.resolve(handle.owner(), ability.rail(), List.of(handle))
                    .thenAccept(found -> found.routes().values().forEach(route -> routes.add(route, ability.rail())));
        }
    }

    /** Moves a write off a route that can only read. Returns whether the part has moved. */
    private static boolean tryDivert(Part part, Route route) {
        boolean diverts = part.copy.direction == Direction.WRITE
                && route.access == Access.READ_WRITE
                && !route.can(Ability.WRITES);
        if (diverts) {
            part.divertTo(Ability.WRITES);
        }
        return diverts;
    }

    /** Moves a short transfer out of the way of long ones, once. Returns whether the part has moved. */
    private boolean tryBypass(Part part, Lane lane) {
        if (!part.mayBypass()
                || !lane.isClogged()
                || (cachedRoute(part.copy.handle(), Rails.BYPASS) == null && !lane.mayAskForBypass())) {
            return false;
        }
        part.bypass(lane);
        return true;
    }

    /** Checks a part against the owner's grant. A cooperative transport has no other check of rights. */
    private static boolean isAllowed(Part part, Route route) {
        long claimed = part.copy.handle().exportByteSize();
        if (claimed != route.length) {
            part.fail(new ViceroyException(
                    Kind.REFUSED,
                    "the handle claims %d bytes, but the export has %d".formatted(claimed, route.length)));
            return false;
        }
        if (part.copy.direction == Direction.WRITE && route.access != Access.READ_WRITE) {
            part.fail(Copy.readOnly());
            return false;
        }
        return true;
    }

    /** The parts of one operation by where they go next. The lists can be walked without allocating. */
    final class Groups {
        private final List<Job> jobs = new ArrayList<>();
        private final IdentityHashMap<Lane, Job> jobsByLane = new IdentityHashMap<>();
        private final List<WaitingParts> waiting = new ArrayList<>();
        private final Map<Destination, WaitingParts> waitingByDestination = new HashMap<>();

        /** An operation whose parts have waited is never run again, so only its jobs are here. */
        Groups clear() {
            jobs.clear();
            jobsByLane.clear();
            return this;
        }

        Job jobFor(Part part) {
            Lane lane = part.route().lane;
            Job job = jobsByLane.get(lane);
            if (job == null) {
                job = part.operation.addJob(lane);
                jobs.add(job);
                jobsByLane.put(lane, job);
            }
            return job;
        }

        WaitingParts waitingFor(Part part) {
            Destination destination = new Destination(part.copy.handle().owner(), part.rail, part.bypassedLane());
            WaitingParts group = waitingByDestination.get(destination);
            if (group == null || group.isFull()) {
                group = new WaitingParts(environment, Router.this, routes, part.operation, destination);
                waiting.add(group);
                waitingByDestination.put(destination, group);
            }
            return group;
        }

        void handOn() {
            for (int index = 0; index < jobs.size(); index++) {
                Job job = jobs.get(index);
                if (!job.isEmpty()) {
                    job.lane().send(job);
                }
            }
            for (int index = 0; index < waiting.size(); index++) {
                waiting.get(index).resolveWith(resolver);
            }
        }
    }
}
