package io.viceroy.internal.mesh.controller;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.Deadline;
import io.viceroy.internal.jvm.ChildJvm;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.messaging.CallOutcomes;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.cluster.UniqueAddress;
import org.apache.pekko.cluster.typed.Cluster;
import org.apache.pekko.cluster.typed.Down;

/** A controller's worker processes. It starts, replaces and stops them. Thread-safe. */
final class WorkerPool {
    private static final MeshProblem STOPPED = MeshProblem.of(Kind.CLOSED, "its process was stopped");
    private static final MeshProblem UNSTARTED = MeshProblem.death("its process could not be started");
    private static final Duration TIME_TO_END = Duration.ofSeconds(10);

    /** A process to start. Its output is marked with the label. */
    record NewWorker(int process, Origin origin, String label) {}

    private final MeshSystem meshSystem;
    private final MeshConfig config;
    private final BiConsumer<Integer, MeshProblem> onLoss;
    private final Map<Integer, WorkerProcess> workers = new HashMap<>();
    private final Map<Integer, String> hosts = new HashMap<>();
    private final Set<Integer> retired = new HashSet<>();
    private final WaitingList waitingList = new WaitingList();
    private final RouteAnnouncer announcer;
    private final StartupGrace startupGrace;
    private boolean closed;

    /** @param onLoss is called for each process that ends, under this object's lock and so before it can be replaced */
    WorkerPool(MeshSystem meshSystem, MeshConfig config, BiConsumer<Integer, MeshProblem> onLoss) {
        this.meshSystem = meshSystem;
        this.config = config;
        this.onLoss = onLoss;
        this.announcer = new RouteAnnouncer(meshSystem.router(), config.detectionTime(), this::serving);
        this.startupGrace = new StartupGrace(config.tick(), config.startTimeout(), System::nanoTime);
    }

    /** Starts all of the processes, or else none, and throws the error for the position of the first that failed. */
    void start(List<NewWorker> newWorkers, BiFunction<Integer, MeshProblem, RuntimeException> error) {
        Deadline limit = Deadline.in(Timeouts.forCaller(config.startTimeout()));
        List<WorkerProcess> started = admit(newWorkers);
        startupGrace.begin(started);
        CallOutcomes outcomes = new CallOutcomes(started.size());
        for (int i = 0; i < started.size(); i++) {
            int position = i;
            Thread.startVirtualThread(() -> outcomes.add(new CallOutcome(
                    position,
                    CallOutcome.NOTHING,
                    limit.call(() -> bringUp(started.get(position), limit)).orElse(null))));
        }
        try {
            for (int i = 0; i < started.size(); i++) {
                CallOutcome outcome = outcomes.next();
                if (outcome.problem() != null) {
                    throw error.apply(outcome.position(), outcome.problem());
                }
            }
            for (CallOutcomes answers : introduce(started)) {
                answers.settleWithin(
                        Timeouts.forCaller(Timeouts.NONE), "the workers had not all learned of each other");
            }
        } catch (RuntimeException e) {
            dismiss(started, UNSTARTED);
            throw e;
        } finally {
            startupGrace.end(started);
        }
    }

    private synchronized List<WorkerProcess> admit(List<NewWorker> newWorkers) {
        if (closed || newWorkers.stream().anyMatch(newWorker -> retired.contains(newWorker.process))) {
            throw new ViceroyException(Kind.CLOSED, closed ? "the controller is closed" : "the mesh was stopped");
        }
        Set<Origin> taken = new HashSet<>(Set.of(new Origin.Attached(meshSystem.address())));
        workers.values().stream().filter(worker -> !worker.end.isDone()).forEach(worker -> taken.add(worker.origin));
        for (NewWorker newWorker : newWorkers) {
            if (workers.containsKey(newWorker.process) && end(newWorker.process).isEmpty()) {
                throw misuse("the process of " + newWorker.label + " is still running");
            }
            if (newWorker.origin instanceof Origin.Attached(Address address) && !taken.add(newWorker.origin)) {
                throw alreadyTaken(address);
            }
        }
        List<WorkerProcess> admitted = newWorkers.stream()
                .map(each -> new WorkerProcess(each.process, each.origin, each.label))
                .toList();
        admitted.forEach(worker -> workers.put(worker.process, worker));
        return admitted;
    }

    private Optional<MeshProblem> bringUp(WorkerProcess worker, Deadline limit) {
        try {
            if (worker.origin instanceof Origin.Forked origin) {
                fork(worker, origin);
            }
            return worker.enlist(meshSystem, limit, (inbox, order) -> invite(worker, inbox, order));
        } catch (ViceroyException e) {
            return Optional.of(MeshProblem.of(e));
        } catch (IOException | RuntimeException e) {
            return Optional.of(MeshProblem.death("its process could not be started: " + Failures.words(e)));
        }
    }

    private synchronized void fork(WorkerProcess worker, Origin.Forked origin) throws IOException {
        if (worker.isWanted()) {
            ChildJvm forked = WorkerLauncher.fork(config, origin, worker.label);
            worker.forked = forked;
            Futures.onEnd(forked.exitStatus(), (status, _) -> lose(worker, "its process exited with status " + status));
        }
    }

    /** Under the lock, so that no invitation follows a dismissal. */
    private synchronized Optional<CallOutcomes> invite(WorkerProcess worker, ActorRef<Envelope> inbox, Order order) {
        if (!worker.isWanted()) {
            return Optional.empty();
        }
        // Only the inbox shows whether two addresses lead to one process.
        if (inbox.path().address().hasLocalScope()
                || workers.values().stream()
                        .anyMatch(other -> !other.equals(worker) && other.isWanted() && inbox.equals(other.inbox))) {
            throw alreadyTaken(worker.origin instanceof Origin.Attached(Address given) ? given : inbox);
        }
        if (worker.inbox != null && !inbox.equals(worker.inbox)) {
            // The one that was invited before has fallen silent, and may yet accept.
            giveUp(worker);
            down(worker.inbox.path().address());
        }
        waitingList.remove(inbox);
        worker.inbox = inbox;
        hosts.put(worker.process, MeshSystem.plain(inbox.path().address()).host());
        meshSystem.router().reroute(worker.route());
        return Optional.of(meshSystem
                .router()
                .send(List.of(worker.process), _ -> order, Timeouts.forCaller(ProcessSearch.ATTEMPT)));
    }

    private static ViceroyException alreadyTaken(Object worker) {
        return misuse(worker + " is already part of this controller's meshes");
    }

    synchronized void heard(Envelope.Alias alias) {
        workers.values().forEach(worker -> worker.heard(alias));
    }

    synchronized void heard(Envelope.Application application) {
        waitingList.consider(application, workers.values());
    }

    private synchronized List<CallOutcomes> introduce(List<WorkerProcess> newcomers) {
        return announcer.introduce(
                newcomers.stream().map(worker -> worker.process).collect(Collectors.toSet()));
    }

    void resendRoutes() {
        if (announcer.isAnyoneUninformed()) {
            synchronized (this) {
                announcer.resend();
            }
        }
    }

    private List<Integer> serving() {
        return workers.values().stream()
                .filter(worker -> worker.member != null && worker.isWanted())
                .map(worker -> worker.process)
                .toList();
    }

    /** Returns how a process ended, unless it is running or starting. */
    synchronized Optional<MeshProblem> end(int process) {
        return Optional.ofNullable(workers.get(process)).map(worker -> worker.end.getNow(null));
    }

    synchronized Origin origin(int process) {
        return Objects.requireNonNull(workers.get(process)).origin;
    }

    /** Returns the host that a process advertises, or last did. */
    synchronized String host(int process) {
        return Objects.requireNonNull(hosts.get(process));
    }

    /** Returns the address of a process's node, unless the process is still starting or has ended. */
    synchronized Optional<String> node(int process) {
        return Optional.ofNullable(workers.get(process))
                .filter(WorkerProcess::isWanted)
                .map(worker -> worker.node);
    }

    /**
     * Gives a spare process the number of one that it replaces, and that one the spare's number.
     *
     * @param then runs before the loss of either can be reported
     * @return why not, if the spare has ended or the mesh was stopped
     */
    synchronized Optional<MeshProblem> swap(int process, int spare, Runnable then) {
        Optional<MeshProblem> obstacle = closed || retired.contains(process) ? Optional.of(STOPPED) : end(spare);
        if (obstacle.isEmpty()) {
            WorkerProcess old = Objects.requireNonNull(workers.get(process));
            hosts.put(process, host(spare));
            renumber(Objects.requireNonNull(workers.get(spare)), process);
            renumber(old, spare);
            then.run();
        }
        return obstacle;
    }

    private void renumber(WorkerProcess worker, int process) {
        worker.process = process;
        workers.put(process, worker);
        meshSystem.router().reroute(worker.route());
    }

    /** After a swap, waits until all processes call the new worker, and their calls to the old one have ended. */
    void drain(int process, int spare) {
        Supplier<ViceroyException> late = () -> new ViceroyException(
                Kind.TIMEOUT, "the process was replaced, but its last calls had not ended by the deadline");
        List<CallOutcome> outcomes;
        do {
            if (Timeouts.forCaller(Timeouts.NONE).isZero()) {
                throw late.get();
            }
            outcomes = announceSwap(process, spare).settle();
        } while (outcomes.stream()
                .map(CallOutcome::problem)
                .anyMatch(problem -> problem != null && problem.kind() == Kind.TIMEOUT));
        Futures.await(meshSystem.router().whenDrained(generationOf(spare)), Timeouts.forCaller(Timeouts.NONE), late);
    }

    private synchronized long generationOf(int process) {
        return Objects.requireNonNull(workers.get(process)).generation;
    }

    private synchronized CallOutcomes announceSwap(int process, int spare) {
        List<Order.Route> routes = Stream.of(process, spare)
                .map(workers::get)
                .map(WorkerProcess::route)
                .toList();
        return announcer.handOver(routes, generationOf(spare));
    }

    /** Has all processes stop calling a worker that drains, and tells it once their last calls have ended. */
    synchronized void passOver(ActorRef<Envelope> inbox) {
        WorkerProcess worker = latestAt(inbox).filter(WorkerProcess::isWanted).orElse(null);
        if (worker == null) {
            inbox.tell(new Envelope.PassedOver());
            return;
        }
        worker.isDraining = true;
        meshSystem.router().reroute(worker.route());
        CallOutcomes answers = announcer.handOver(List.of(worker.route()), worker.generation);
        Thread.startVirtualThread(() -> {
            answers.settle();
            meshSystem.router().whenDrained(worker.generation).join();
            inbox.tell(new Envelope.PassedOver());
        });
    }

    synchronized boolean isForked(int process) {
        return origin(process) instanceof Origin.Forked;
    }

    synchronized Optional<String> labelOf(ActorRef<Envelope> inbox) {
        return latestAt(inbox).map(worker -> worker.label);
    }

    /** An inbox that has missed one invitation may have taken the next. */
    private Optional<WorkerProcess> latestAt(ActorRef<Envelope> inbox) {
        return workers.values().stream()
                .filter(worker -> inbox.equals(worker.inbox))
                .max(Comparator.comparingLong(worker -> worker.generation));
    }

    synchronized boolean isInboxOf(int process, ActorRef<Envelope> inbox) {
        return inbox.equals(Objects.requireNonNull(workers.get(process)).inbox);
    }

    StartupGrace startupGrace() {
        return startupGrace;
    }

    /** Returns the workers that have joined the cluster and are still wanted, by their uids. */
    synchronized Map<Long, UniqueAddress> members() {
        return workers.values().stream()
                .filter(WorkerProcess::isWanted)
                .flatMap(worker -> Stream.ofNullable(worker.member))
                .collect(Collectors.toMap(UniqueAddress::longUid, member -> member));
    }

    /** @param why what the member's process has done, such as "stopped answering" */
    synchronized void expel(UniqueAddress member, String why) {
        // The member may match no worker, if it joined just as the controller gave up on it.
        down(member.address());
        workers.values().stream()
                .filter(worker -> member.equals(worker.member))
                .forEach(worker -> lose(worker, "its process at " + MeshSystem.plain(member.address()) + " " + why));
    }

    synchronized void saidFarewell(ActorRef<Envelope> inbox) {
        for (WorkerProcess worker : workers.values()) {
            // For a forked worker, the exit status gives a better reason.
            if (inbox.equals(worker.inbox) && worker.member != null && worker.forked == null) {
                lose(worker, "its process at " + MeshSystem.plain(worker.member.address()) + " was shut down");
            }
        }
    }

    private synchronized void lose(WorkerProcess worker, String reason) {
        if (worker.isWanted()) {
            // A worker that was only frozen must not carry on when it wakes.
            if (worker.forked != null) {
                worker.forked.kill();
            } else {
                giveUp(worker);
            }
        }
        end(worker, Objects.requireNonNullElse(worker.dismissal, MeshProblem.death(reason)));
    }

    private void giveUp(WorkerProcess worker) {
        meshSystem.router().send(List.of(worker.process), _ -> new Order.Dismiss(false), config.detectionTime());
    }

    private synchronized void end(WorkerProcess worker, MeshProblem problem) {
        if (!worker.end.complete(problem)) {
            return;
        }
        // A worker may have joined the cluster although its answer was lost, and then so may its dismissal be.
        if (worker.inbox != null) {
            down(worker.inbox.path().address());
        }
        Order.Route lost = worker.route();
        meshSystem.router().reroute(lost);
        announcer.announceLoss(lost);
        onLoss.accept(worker.process, problem);
    }

    private void down(org.apache.pekko.actor.Address address) {
        Cluster.get(meshSystem.system()).manager().tell(new Down(address));
    }

    void stop(List<Integer> processes) {
        List<WorkerProcess> stopping;
        synchronized (this) {
            retired.addAll(processes);
            stopping = processes.stream().map(workers::get).toList();
        }
        dismiss(stopping, STOPPED);
    }

    /** Lets go of a spare process that was not used. A worker that had dialed the controller applies again. */
    void discard(int spare) {
        WorkerProcess worker;
        synchronized (this) {
            worker = Objects.requireNonNull(workers.get(spare));
        }
        dismiss(List.of(worker), UNSTARTED);
    }

    void close() {
        List<WorkerProcess> stopping;
        synchronized (this) {
            closed = true;
            waitingList.releaseAll();
            stopping = List.copyOf(workers.values());
        }
        dismiss(stopping, STOPPED);
    }

    private void dismiss(List<WorkerProcess> stopping, MeshProblem why) {
        sendAway(stopping, why).settle();
        stopping.forEach(worker -> end(worker, why));
        stopping.stream()
                .map(worker -> worker.forked)
                .filter(Objects::nonNull)
                .forEach(forked -> forked.stop(TIME_TO_END));
    }

    private synchronized CallOutcomes sendAway(List<WorkerProcess> stopping, MeshProblem why) {
        List<Integer> reachable = new ArrayList<>();
        for (WorkerProcess worker : stopping) {
            worker.dismissal = why;
            if (worker.member == null && worker.forked != null) {
                worker.forked.kill();
            } else if (worker.inbox != null && !worker.end.isDone()) {
                reachable.add(worker.process);
            }
        }
        return meshSystem.router().send(reachable, _ -> new Order.Dismiss(why.equals(STOPPED)), config.detectionTime());
    }
}
