package io.viceroy.internal.mesh.messaging;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.pekko.actor.typed.ActorRef;
import org.jspecify.annotations.Nullable;

/**
 * Sends one process's requests, and ends each with its answer, its recipient's loss or its deadline.
 *
 * <p>One order for many goes by a tree: to the head of each branch of recipients. Whenever a branch is in doubt, its
 * unanswered requests are sent again directly, and the recipient's {@link Arrivals} drops the copy that comes second.
 */
public final class CallRouter {
    /** Artery drops messages once 3,072 are queued for a process. This leaves room for as many answers. */
    static final int MOST_UNANSWERED = 1024;

    static final int WIDEST_BRANCH = 32;

    /** For so few recipients a second hop costs more time than it saves. */
    private static final int MOST_WITHOUT_A_TREE = 16;

    private static final MeshProblem UNKNOWN = MeshProblem.of(Kind.PEER_LOST, "its process is not known here");
    private static final MeshProblem CLOSED = MeshProblem.of(Kind.CLOSED, "the mesh is closed");
    private static final MeshProblem TOO_LATE = MeshProblem.of(
                    Kind.TIMEOUT, "the deadline had passed, so nothing was sent")
            .undelivered();
    private static final MeshProblem BUSY = MeshProblem.of(
            Kind.OUT_OF_RESOURCES, "its process has " + MOST_UNANSWERED + " unanswered messages from this one");
    private static final int REMEMBERED_TURNS = 4096;
    /** Over a century, and short enough not to overflow. */
    private static final long LONGEST_NANOS = Long.MAX_VALUE / 2;

    private static final class Call {
        final long id;
        final ActorRef<Envelope> sender;
        final IntFunction<Order> orders;
        final Consumer<CallOutcome> sink;
        final Duration timeout;
        final long deadlineNanos;

        /** The unanswered requests, by their positions. */
        final NavigableMap<Integer, Part> parts = new TreeMap<>();

        /** When the alarm is to ring for this call, by {@link #nowNanos}. */
        long dueNanos;

        Call(
                long id,
                ActorRef<Envelope> sender,
                IntFunction<Order> orders,
                Consumer<CallOutcome> sink,
                Duration timeout,
                long deadlineNanos) {
            this.id = id;
            this.sender = sender;
            this.orders = orders;
            this.sink = sink;
            this.timeout = timeout;
            this.deadlineNanos = deadlineNanos;
            this.dueNanos = deadlineNanos;
        }
    }

    /** One recipient's part of a call. */
    private static final class Part {
        final Call call;
        final int position;
        final Order.Route route;

        /** The head by which alone the request has gone. A recipient's such requests are always its latest. */
        Order.@Nullable Route head;

        Part(Call call, int position, Order.Route route) {
            this.call = call;
            this.position = position;
            this.route = route;
        }

        void sendDirectly() {
            head = null;
            requireNonNull(route.inbox())
                    .tell(new Envelope.Request(call.id, position, call.sender, call.orders.apply(position)));
        }
    }

    private final long originNanos = System.nanoTime();
    private final NavigableSet<Call> byDeadline =
            new TreeSet<>(Comparator.<Call>comparingLong(call -> call.dueNanos).thenComparingLong(call -> call.id));
    private final Map<Integer, Order.Route> routes = new HashMap<>();

    /** By the recipient's generation, and then by the call. No inner map is empty. */
    private final Map<Long, NavigableMap<Long, Part>> unanswered = new HashMap<>();

    private final Map<Long, CompletableFuture<Long>> draining = new HashMap<>();
    private final Map<Long, Call> calls = new HashMap<>();
    private final Map<UUID, Integer> turns = new HashMap<>();
    private @Nullable ActorRef<Envelope> inbox;
    private long lastCall;
    private CompletableFuture<Boolean> alarm = new CompletableFuture<>();
    private long alarmNanos = Long.MAX_VALUE;

    synchronized void open(ActorRef<Envelope> ownInbox) {
        inbox = ownInbox;
    }

    public CallOutcomes send(List<Integer> processes, IntFunction<Order> orders, Duration timeout) {
        CallOutcomes outcomes = new CallOutcomes(processes.size());
        send(processes, orders, timeout, outcomes::add);
        return outcomes;
    }

    /** @param sink runs under this object's lock, so in order with changes of route. It must not block or send. */
    public synchronized void send(
            List<Integer> processes, IntFunction<Order> orders, Duration timeout, Consumer<CallOutcome> sink) {
        begin(processes, orders, timeout, sink).ifPresent(call -> {
            for (Part part : call.parts.values()) {
                bypassHeads(part.route);
                part.sendDirectly();
            }
            watch(call);
        });
    }

    /** Sends one order to all, by a tree if they are many. */
    public synchronized CallOutcomes multicast(List<Integer> processes, Order order, Duration timeout) {
        if (processes.size() <= MOST_WITHOUT_A_TREE) {
            return send(processes, _ -> order, timeout);
        }
        CallOutcomes outcomes = new CallOutcomes(processes.size());
        begin(processes, _ -> order, timeout, outcomes::add).ifPresent(call -> {
            // Neighbouring ranks are likely to share a host.
            int width = Math.min((int) Math.ceil(Math.sqrt(processes.size())), WIDEST_BRANCH);
            for (int first = 0; first < processes.size(); first += width) {
                sendBranch(
                        call,
                        order,
                        List.copyOf(call.parts.subMap(first, first + width).values()));
            }
            // A head may be frozen, or unable to reach a leaf. That must not make a healthy member miss the deadline.
            call.dueNanos -= (call.deadlineNanos - nowNanos()) / 2;
            watch(call);
        });
        return outcomes;
    }

    /** Fails the requests that cannot be sent, and returns a call with the rest. */
    private Optional<Call> begin(
            List<Integer> processes, IntFunction<Order> orders, Duration timeout, Consumer<CallOutcome> sink) {
        if (inbox == null || timeout.isZero()) {
            MeshProblem problem = inbox == null ? CLOSED : TOO_LATE;
            IntStream.range(0, processes.size())
                    .forEach(position -> sink.accept(CallOutcome.failed(position, problem)));
            return Optional.empty();
        }
        Call call = new Call(
                ++lastCall, inbox, orders, sink, timeout, nowNanos() + Math.min(timeout.toNanos(), LONGEST_NANOS));
        for (int position = 0; position < processes.size(); position++) {
            Order.Route route = routes.get(processes.get(position));
            if (route == null || route.inbox() == null) {
                MeshProblem loss = route == null ? UNKNOWN : requireNonNull(route.loss());
                sink.accept(CallOutcome.failed(position, loss.undelivered()));
            } else if (route.draining() && isForAnActor(orders.apply(position))) {
                sink.accept(CallOutcome.failed(position, MeshProblem.DRAINING.undelivered()));
            } else if (unansweredBy(route).size() >= MOST_UNANSWERED && isForAnActor(orders.apply(position))) {
                sink.accept(CallOutcome.failed(position, BUSY.undelivered()));
            } else {
                call.parts.put(position, new Part(call, position, route));
            }
        }
        return call.parts.isEmpty() ? Optional.empty() : Optional.of(call);
    }

    private static boolean isForAnActor(Order order) {
        return order instanceof Order.Ask || order instanceof Order.Tell;
    }

    private void sendBranch(Call call, Order order, List<Part> parts) {
        if (parts.isEmpty()) {
            return;
        }
        Order.Route head = parts.getFirst().route;
        List<Envelope.Leaf> leaves = new ArrayList<>();
        for (Part part : parts) {
            part.head = head;
            NavigableMap<Long, Part> earlier = unansweredBy(part.route);
            leaves.add(new Envelope.Leaf(
                    part.route.process(),
                    part.route.generation(),
                    part.position,
                    earlier.isEmpty() ? 0 : earlier.lastKey(),
                    earlier.isEmpty() ? call.id : earlier.firstKey()));
        }
        requireNonNull(head.inbox()).tell(new Envelope.Branch(call.id, call.sender, order, leaves));
    }

    /** Sends a recipient directly, and in order, what it has been sent by a head and has not answered. */
    private void bypassHeads(Order.Route recipient) {
        Deque<Part> doubtful = new ArrayDeque<>(0);
        for (Part part : unansweredBy(recipient).sequencedValues().reversed()) {
            if (part.head == null) {
                break;
            }
            doubtful.push(part);
        }
        doubtful.forEach(Part::sendDirectly);
    }

    private void watch(Call call) {
        for (Part part : call.parts.values()) {
            unanswered
                    .computeIfAbsent(part.route.generation(), _ -> new TreeMap<>())
                    .put(call.id, part);
        }
        calls.put(call.id, call);
        byDeadline.add(call);
        setAlarm();
    }

    /** Returns the positions of the processes, from the fewest unanswered requests to the most. Equals take turns. */
    public synchronized List<Integer> byLoad(UUID group, List<Integer> processes) {
        if (turns.size() > REMEMBERED_TURNS) {
            turns.clear();
        }
        int first = Math.floorMod(turns.merge(group, 1, Integer::sum), processes.size());
        return IntStream.range(first, first + processes.size())
                .mapToObj(position -> position % processes.size())
                .sorted(Comparator.comparingInt(position -> load(routes.get(processes.get(position)))))
                .toList();
    }

    /** What comes too late, for a request that has ended, is dropped. */
    public synchronized void receive(Envelope.Response response) {
        switch (response) {
            case Envelope.Answer(long call, CallOutcome outcome) -> answer(call, outcome);
            case Envelope.BranchAnswers(long call, List<CallOutcome> outcomes) ->
                outcomes.forEach(outcome -> answer(call, outcome));
            case Envelope.Detour(long call, int position) -> {
                Part part = partOf(call, position);
                if (part != null && part.head != null) {
                    bypassHeads(part.route);
                }
            }
        }
    }

    private @Nullable Part partOf(long id, int position) {
        Call call = calls.get(id);
        return call == null ? null : call.parts.get(position);
    }

    private void answer(long id, CallOutcome outcome) {
        Part part = partOf(id, outcome.position());
        if (part == null) {
            return;
        }
        NavigableMap<Long, Part> ofRecipient = unansweredBy(part.route);
        ofRecipient.remove(id);
        if (ofRecipient.isEmpty()) {
            long generation = part.route.generation();
            unanswered.remove(generation);
            Optional.ofNullable(draining.remove(generation)).ifPresent(drained -> drained.complete(generation));
        }
        part.call.parts.remove(part.position);
        if (part.call.parts.isEmpty()) {
            calls.remove(id);
            byDeadline.remove(part.call);
        }
        part.call.sink.accept(outcome);
    }

    /** Learns where a process is. If it is lost, the requests that wait on it fail, and those that went by it go directly. */
    public synchronized void reroute(Order.Route route) {
        routes.put(route.process(), route);
        if (route.loss() != null) {
            fail(unansweredBy(route).values(), route.loss());
            calls.values().stream()
                    .flatMap(call -> call.parts.values().stream())
                    .filter(part -> part.head != null && part.head.generation() == route.generation())
                    .forEach(part -> bypassHeads(part.route));
        }
    }

    /** The result completes, under this object's lock, once no request waits for that generation of a process. */
    public synchronized CompletableFuture<?> whenDrained(long generation) {
        return unanswered.containsKey(generation)
                ? draining.computeIfAbsent(generation, _ -> new CompletableFuture<>())
                : CompletableFuture.completedFuture(generation);
    }

    /** Returns nothing if this process knows another generation under that number, or none that runs. */
    public synchronized Optional<ActorRef<Envelope>> inboxOf(int process, long generation) {
        return Optional.ofNullable(routes.get(process))
                .filter(route -> route.generation() == generation)
                .map(Order.Route::inbox);
    }

    public synchronized List<Order.Route> routes() {
        return List.copyOf(routes.values());
    }

    /** Fails the requests that wait, and all later ones. */
    public synchronized void close() {
        inbox = null;
        alarm.cancel(false);
        List.copyOf(calls.values()).forEach(call -> fail(call.parts.values(), CLOSED));
    }

    /** One alarm serves all calls, since setting or cancelling one wakes the timer's thread. So it may ring for nothing. */
    private void setAlarm() {
        if (byDeadline.isEmpty() || byDeadline.first().dueNanos >= alarmNanos) {
            return;
        }
        long dueNanos = byDeadline.first().dueNanos;
        alarm.cancel(false);
        // Pekko's scheduler is too coarse for a deadline of a few milliseconds.
        alarm = new CompletableFuture<Boolean>().completeOnTimeout(true, dueNanos - nowNanos(), TimeUnit.NANOSECONDS);
        alarmNanos = dueNanos;
        Futures.onEnd(alarm, (_, cancelled) -> {
            if (cancelled == null) {
                expire();
            }
        });
    }

    private synchronized void expire() {
        alarmNanos = Long.MAX_VALUE;
        while (!byDeadline.isEmpty() && byDeadline.first().dueNanos <= nowNanos()) {
            Call call = byDeadline.removeFirst();
            if (call.deadlineNanos <= nowNanos()) {
                fail(
                        call.parts.values(),
                        MeshProblem.of(Kind.TIMEOUT, "no answer within " + Failures.words(call.timeout)));
            } else {
                call.parts.values().stream().filter(part -> part.head != null).forEach(part -> bypassHeads(part.route));
                call.dueNanos = call.deadlineNanos;
                byDeadline.add(call);
            }
        }
        setAlarm();
    }

    private long nowNanos() {
        return System.nanoTime() - originNanos;
    }

    private void fail(Collection<Part> parts, MeshProblem problem) {
        List.copyOf(parts).forEach(part -> answer(part.call.id, CallOutcome.failed(part.position, problem)));
    }

    private NavigableMap<Long, Part> unansweredBy(Order.Route recipient) {
        return unanswered.getOrDefault(recipient.generation(), Collections.emptyNavigableMap());
    }

    private int load(Order.@Nullable Route route) {
        return route == null ? 0 : unansweredBy(route).size();
    }
}
