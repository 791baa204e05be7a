package io.viceroy.internal.mesh.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.pekko.actor.ActorPath;
import org.apache.pekko.actor.typed.ActorRef;

/**
 * A caller and its workers, with the product's routers, heads and arrivals on a network that a seed drives. As in Artery,
 * only the messages from one process to one other stay in order. Each worker answers with its own number.
 */
final class SimulatedMesh {
    private static final MeshProblem DEATH = MeshProblem.death("killed");
    private static final int CALLER = -1;

    private record Link(int from, int to) {}

    private record Inbox(SimulatedMesh mesh, int process) implements ActorRef<Envelope> {
        @Override
        public void tell(Envelope envelope) {
            mesh.post(process, () -> mesh.receive(process, envelope));
            mesh.sentByCaller += mesh.running == CALLER ? 1 : 0;
        }

        @Override
        public <U extends Envelope> ActorRef<U> narrow() {
            throw new UnsupportedOperationException();
        }

        @Override
        public <U> ActorRef<U> unsafeUpcast() {
            throw new UnsupportedOperationException();
        }

        @Override
        public ActorPath path() {
            throw new UnsupportedOperationException();
        }

        @Override
        public int compareTo(ActorRef<?> other) {
            throw new UnsupportedOperationException();
        }
    }

    /** @param taken the groups of the orders that it has taken, which tests use as the orders' names */
    private record Worker(CallRouter router, BranchHead head, Arrivals arrivals, List<UUID> taken) {}

    final CallRouter caller = new CallRouter();
    final Set<Integer> dead = new HashSet<>();
    int sentByCaller;
    int receivedByCaller;

    private final Random random;
    private final List<Worker> workers = new ArrayList<>();
    private final Map<Link, Deque<Runnable>> queues = new HashMap<>();
    private final List<Link> busy = new ArrayList<>();
    private final Deque<Runnable> lingering = new ArrayDeque<>();
    private int running = CALLER;

    SimulatedMesh(int size, long seed) {
        random = new Random(seed);
        List<Order.Route> routes = IntStream.range(0, size)
                .mapToObj(process -> new Order.Route(process, process, new Inbox(this, process), null, false))
                .toList();
        caller.open(new Inbox(this, CALLER));
        routes.forEach(caller::reroute);
        for (int process : IntStream.range(0, size).toArray()) {
            CallRouter router = new CallRouter();
            // Enough for any branch, and far quicker than all.
            routes.subList(process, Math.min(process + CallRouter.WIDEST_BRANCH, size))
                    .forEach(router::reroute);
            Executor later = flush -> lingering.add(() -> runAs(process, flush));
            workers.add(new Worker(
                    router,
                    new BranchHead(new Inbox(this, process), router, later),
                    new Arrivals(),
                    new ArrayList<>()));
        }
    }

    List<UUID> takenBy(int process) {
        return workers.get(process).taken;
    }

    /** What the process has sent may still arrive, or not. Nobody is told. */
    void kill(int process) {
        dead.add(process);
    }

    void drain(int process) {
        runAs(process, workers.get(process).arrivals::bypassHeads);
    }

    void announceDeath(int process) {
        caller.reroute(new Order.Route(process, process, null, DEATH, false));
    }

    /** Makes a worker believe that another has been replaced. */
    void misinform(int worker, int about) {
        workers.get(worker).router.reroute(new Order.Route(about, -1, new Inbox(this, worker), null, false));
    }

    /** Delivers up to so many messages, and lets some heads' time to linger run out. */
    void run(int steps) {
        for (int step = 0; step < steps && deliver(); step++) {
            if (!lingering.isEmpty() && random.nextInt(100) == 0) {
                lingering.remove().run();
            }
        }
    }

    /** Runs until nothing is left to do. A head stops lingering only when the network is idle. */
    void settle() {
        while (true) {
            if (!deliver()) {
                if (lingering.isEmpty()) {
                    return;
                }
                lingering.remove().run();
            }
        }
    }

    /** Runs until the network is idle, while the heads go on lingering. */
    void deliverAll() {
        while (!busy.isEmpty()) {
            deliver();
        }
    }

    private boolean deliver() {
        Runnable delivery = next();
        if (delivery != null) {
            delivery.run();
        }
        return delivery != null;
    }

    private Runnable next() {
        if (busy.isEmpty()) {
            return null;
        }
        Collections.swap(busy, random.nextInt(busy.size()), busy.size() - 1);
        Link link = busy.getLast();
        Deque<Runnable> queue = queues.get(link);
        Runnable delivery = queue.remove();
        if (dead.contains(link.from) && random.nextBoolean()) {
            queue.clear();
        }
        if (queue.isEmpty()) {
            queues.remove(busy.removeLast());
        }
        return () -> runAs(link.to, delivery);
    }

    private void post(int to, Runnable delivery) {
        queues.computeIfAbsent(new Link(running, to), link -> {
                    busy.add(link);
                    return new ArrayDeque<>();
                })
                .add(delivery);
    }

    private void runAs(int process, Runnable step) {
        if (!dead.contains(process)) {
            running = process;
            step.run();
            running = CALLER;
        }
    }

    private void receive(int process, Envelope envelope) {
        if (envelope instanceof Envelope.Response response) {
            receivedByCaller++;
            caller.receive(response);
            return;
        }
        Worker worker = workers.get(process);
        Consumer<Incoming> obey = request -> {
            worker.taken.add(((Order.Tell) request.order()).group());
            request.succeed(Integer.toString(process).getBytes(UTF_8));
        };
        switch (envelope) {
            case Envelope.Request request -> worker.arrivals.take(request).ifPresent(obey);
            case Envelope.LeafRequest request -> worker.arrivals.take(request).ifPresent(obey);
            case Envelope.Branch branch -> worker.head.passOn(branch);
            case Envelope.LeafAnswer answer -> worker.head.gather(answer);
            default -> throw new AssertionError(envelope);
        }
    }
}
