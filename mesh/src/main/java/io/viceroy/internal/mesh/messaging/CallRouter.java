package io.viceroy.internal.mesh.messaging;

import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.pekko.actor.typed.ActorRef;
import org.jspecify.annotations.Nullable;

/** Sends one process's requests, and ends each with its answer, its recipient's loss or its deadline. */
public final class CallRouter {
    /** Artery drops messages once 3,072 are queued for a process. This leaves room for as many answers. */
    static final int MOST_UNANSWERED = 1024;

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

    /** @param dueNanos the call's deadline, by {@link #nowNanos} */
    private record Call(
            long id,
            List<Integer> processes,
            BitSet waiting,
            Consumer<CallOutcome> sink,
            Duration timeout,
            long dueNanos) {}

    private final long originNanos = System.nanoTime();
    private final NavigableSet<Call> byDeadline =
            new TreeSet<>(Comparator.comparingLong(Call::dueNanos).thenComparingLong(Call::id));
    private final Map<Integer, Order.Route> routes = new HashMap<>();
    private final Map<Integer, Integer> unanswered = new HashMap<>();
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
        if (inbox == null || timeout.isZero()) {
            MeshProblem problem = inbox == null ? CLOSED : TOO_LATE;
            IntStream.range(0, processes.size())
                    .forEach(position -> sink.accept(CallOutcome.failed(position, problem)));
            return;
        }
        long id = ++lastCall;
        long dueNanos = nowNanos() + Math.min(timeout.toNanos(), LONGEST_NANOS);
        Call call = new Call(id, processes, new BitSet(), sink, timeout, dueNanos);
        byDeadline.add(call);
        calls.put(id, call);
        for (int position = 0; position < processes.size(); position++) {
            int process = processes.get(position);
            Order order = orders.apply(position);
            Order.Route route = routes.get(process);
            if (route == null || route.inbox() == null) {
                MeshProblem loss = route == null ? UNKNOWN : Objects.requireNonNull(route.loss());
                sink.accept(CallOutcome.failed(position, loss.undelivered()));
            } else if (load(process) >= MOST_UNANSWERED
                    && (order instanceof Order.Ask || order instanceof Order.Tell)) {
                sink.accept(CallOutcome.failed(position, BUSY.undelivered()));
            } else {
                call.waiting.set(position);
                unanswered.merge(process, 1, Integer::sum);
                route.inbox().tell(new Envelope.Request(id, position, inbox, order));
            }
        }
        forgetIfDone(id, call);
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
                .sorted(Comparator.comparingInt(position -> load(processes.get(position))))
                .toList();
    }

    /** Late answers, to calls that have ended, are dropped. */
    public synchronized void answer(long id, CallOutcome outcome) {
        Call call = calls.get(id);
        if (call != null && call.waiting.get(outcome.position())) {
            call.waiting.clear(outcome.position());
            unanswered.merge(call.processes.get(outcome.position()), -1, Integer::sum);
            call.sink.accept(outcome);
            forgetIfDone(id, call);
        }
    }

    /** Learns where a process is. If it is lost, the requests that wait on it fail. */
    public synchronized void reroute(Order.Route route) {
        routes.put(route.process(), route);
        MeshProblem loss = route.loss();
        if (loss != null && load(route.process()) > 0) {
            Map.copyOf(calls).forEach((id, call) -> {
                int position = call.processes.indexOf(route.process());
                if (position >= 0) {
                    answer(id, CallOutcome.failed(position, loss));
                }
            });
        }
    }

    public synchronized List<Order.Route> routes() {
        return List.copyOf(routes.values());
    }

    /** Fails the requests that wait, and all later ones. */
    public synchronized void close() {
        inbox = null;
        alarm.cancel(false);
        List.copyOf(calls.keySet()).forEach(id -> fail(id, CLOSED));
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
            fail(call.id, MeshProblem.of(Kind.TIMEOUT, "no answer within " + Failures.words(call.timeout)));
        }
        setAlarm();
    }

    private long nowNanos() {
        return System.nanoTime() - originNanos;
    }

    private void fail(long id, MeshProblem problem) {
        Call call = calls.get(id);
        if (call != null) {
            for (int position : call.waiting.stream().toArray()) {
                answer(id, CallOutcome.failed(position, problem));
            }
        }
    }

    private void forgetIfDone(long id, Call call) {
        if (call.waiting.isEmpty()) {
            calls.remove(id);
            byDeadline.remove(call);
        }
    }

    private int load(int process) {
        return unanswered.getOrDefault(process, 0);
    }
}
