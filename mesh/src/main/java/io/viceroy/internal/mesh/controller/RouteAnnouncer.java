package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.messaging.CallOutcomes;
import io.viceroy.internal.mesh.messaging.CallRouter;
import io.viceroy.internal.mesh.protocol.Order;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Gatherers;
import java.util.stream.Stream;

/** Tells the workers where the others are. Part of the {@link WorkerPool}, whose lock keeps the announcements in order. */
final class RouteAnnouncer {
    private static final int ROUTES_IN_A_MESSAGE = 512;

    private final CallRouter router;
    private final Duration timeout;
    private final Supplier<List<Integer>> serving;

    /** Workers that may have missed an announcement. The router adds to this under its own lock. */
    private final Set<Integer> uninformed = ConcurrentHashMap.newKeySet();

    /** @param serving gives the processes that have joined and are still wanted */
    RouteAnnouncer(CallRouter router, Duration timeout, Supplier<List<Integer>> serving) {
        this.router = router;
        this.timeout = timeout;
        this.serving = serving;
    }

    /** Sends all routes to the new workers, and the new workers' routes to the others. */
    List<CallOutcomes> introduce(Set<Integer> newcomers) {
        List<Order.Route> all = router.routes();
        List<Order.Route> news = all.stream()
                .filter(route -> newcomers.contains(route.process()))
                .toList();
        List<Integer> others = serving.get().stream()
                .filter(process -> !newcomers.contains(process))
                .toList();
        return Stream.concat(announce(List.copyOf(newcomers), all).stream(), announce(others, news).stream())
                .toList();
    }

    void announceLoss(Order.Route lost) {
        announce(serving.get(), List.of(lost));
    }

    /** Each worker answers once it uses these routes, and has no request left at that generation of a process. */
    CallOutcomes handOver(List<Order.Route> routes, long generation) {
        return send(serving.get(), new Order.HandOver(routes, generation), Timeouts.forCaller(timeout));
    }

    /** Needs no lock. */
    boolean isAnyoneUninformed() {
        return !uninformed.isEmpty();
    }

    /** A broken connection loses messages, and a worker with an old route would fail its calls for good. */
    void resend() {
        Set<Integer> behind = Set.copyOf(uninformed);
        uninformed.removeAll(behind);
        announce(serving.get().stream().filter(behind::contains).toList(), router.routes());
    }

    private List<CallOutcomes> announce(List<Integer> processes, List<Order.Route> routes) {
        return routes.stream()
                .gather(Gatherers.windowFixed(ROUTES_IN_A_MESSAGE))
                .map(some -> send(processes, new Order.Reroute(some), timeout))
                .toList();
    }

    private CallOutcomes send(List<Integer> processes, Order news, Duration limit) {
        CallOutcomes outcomes = new CallOutcomes(processes.size());
        router.send(processes, _ -> news, limit, outcome -> {
            if (outcome.problem() != null) {
                uninformed.add(processes.get(outcome.position()));
            }
            outcomes.add(outcome);
        });
        return outcomes;
    }
}
