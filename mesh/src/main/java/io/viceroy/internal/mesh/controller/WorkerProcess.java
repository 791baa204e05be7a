package io.viceroy.internal.mesh.controller;

import io.viceroy.Deadline;
import io.viceroy.internal.jvm.ChildJvm;
import io.viceroy.internal.mesh.messaging.CallOutcomes;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.runtime.metrics.LogQuota;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.cluster.UniqueAddress;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One worker process, from before it starts until it is lost or stopped. Its replacement gets the same process number. */
final class WorkerProcess {
    private static final Logger log = LoggerFactory.getLogger(WorkerProcess.class);
    private static final LogQuota WAITING_LINES = new LogQuota(System::nanoTime);
    private static final Duration SILENT_WAIT = Duration.ofSeconds(20);
    private static final Duration PAUSE = Duration.ofMillis(200);

    private static final AtomicLong GENERATIONS = new AtomicLong();

    final long generation = GENERATIONS.incrementAndGet();
    final Origin origin;

    /** What its output is marked with. */
    final String label;

    final CompletableFuture<MeshProblem> end = new CompletableFuture<>();

    /** It changes only when this worker and its replacement swap their numbers. */
    volatile int process;

    /** Why the controller has dismissed this worker. */
    volatile @Nullable MeshProblem dismissal;

    volatile @Nullable ChildJvm forked;
    volatile @Nullable ActorRef<Envelope> inbox;
    volatile @Nullable UniqueAddress member;
    volatile @Nullable String node;
    volatile boolean isDraining;

    private volatile @Nullable ProcessSearch search;
    private volatile @Nullable CompletableFuture<ActorRef<Envelope>> applicant;

    WorkerProcess(int process, Origin origin, String label) {
        this.label = label;
        this.process = process;
        this.origin = origin;
    }

    /** Identifies a worker that has joined the cluster, but may not yet have told the controller its member id. */
    boolean listensAt(Address address) {
        ActorRef<Envelope> invited = inbox;
        return invited != null && address.equals(MeshSystem.plain(invited.path().address()));
    }

    Order.Route route() {
        MeshProblem loss = end.getNow(null);
        return new Order.Route(process, generation, loss == null ? inbox : null, loss, isDraining);
    }

    boolean isWanted() {
        return dismissal == null && !end.isDone();
    }

    /**
     * Waits for the worker, and has it join the cluster. It may not listen yet, or still serve an earlier controller.
     *
     * @param limit the deadline under which this thread runs
     * @param invite sends an order to the inbox that was found, unless this worker is no longer wanted
     * @return what went wrong, if it has not joined
     */
    Optional<MeshProblem> enlist(
            MeshSystem meshSystem,
            Deadline limit,
            BiFunction<ActorRef<Envelope>, Order, Optional<CallOutcomes>> invite) {
        long start = System.nanoTime();
        Supplier<MeshProblem> problem = () -> MeshProblem.of(Kind.TIMEOUT, "its process did not start within " + limit);
        Supplier<@Nullable ActorRef<Envelope>> attempt;
        if (origin instanceof Origin.Joined(int rank)) {
            attempt = () -> findApplicant(meshSystem);
            problem = () -> nobodyJoined(meshSystem, rank);
        } else {
            Address address = address(limit);
            if (address == null) {
                return Optional.of(end.getNow(problem.get()));
            }
            ProcessSearch search = ProcessSearch.forWorker(meshSystem, address);
            this.search = search;
            attempt = () -> find(search, start);
            problem = origin instanceof Origin.Attached ? search::failure : problem;
        }
        Order order = new Order.Enlist(
                UUID.randomUUID(),
                ShardHook.DIRECTORIES.of(meshSystem.node()).homeAddress().toString());
        boolean warned = false;
        while (isWanted() && limit.remaining().isPositive()) {
            ActorRef<Envelope> found = attempt.get();
            CallOutcome outcome = found == null
                    ? null
                    : invite.apply(found, order).map(CallOutcomes::next).orElse(null);
            if (found != null && outcome != null) {
                MeshProblem refusal = outcome.problem();
                if (refusal == null) {
                    Order.Enlisted enlisted = (Order.Enlisted)
                            Objects.requireNonNull(meshSystem.codec().unpack(outcome.value(), null));
                    node = enlisted.node();
                    member = new UniqueAddress(found.path().address(), enlisted.uid());
                    return Optional.empty();
                }
                problem = refusal.kind() == Kind.REFUSED ? () -> refusal : problem;
            }
            if (!warned && forked == null && System.nanoTime() - start > SILENT_WAIT.toNanos()) {
                warned = true;
                String reason = problem.get().reason();
                WAITING_LINES.takeLine().ifPresent(skipped -> log.warn("Still waiting: {}{}", reason, skipped));
            }
            await(new CompletableFuture<>(), Timeouts.forCaller(PAUSE));
        }
        return Optional.of(end.getNow(problem.get()));
    }

    /** A worker that is refused never gets to say its rank. */
    private static MeshProblem nobodyJoined(MeshSystem meshSystem, int rank) {
        String refusal = meshSystem
                .tls()
                .lastRefusedCaller()
                .map(". The controller has refused "::concat)
                .orElse("");
        return MeshProblem.of(
                Kind.TIMEOUT, "no worker has joined %s as rank %d%s".formatted(meshSystem.address(), rank, refusal));
    }

    private @Nullable ActorRef<Envelope> find(ProcessSearch search, long startNanos) {
        ActorRef<Envelope> found = await(search.attempt(), Timeouts.forCaller(ProcessSearch.ATTEMPT));
        // A forked worker is most likely just slow, and probing it would slow it more.
        if (found == null && isWanted() && (forked == null || System.nanoTime() - startNanos > SILENT_WAIT.toNanos())) {
            search.investigate();
        }
        return found;
    }

    /** A worker that has been invited no longer applies, so it is asked first. Otherwise the next applicant is taken. */
    private @Nullable ActorRef<Envelope> findApplicant(MeshSystem meshSystem) {
        ActorRef<Envelope> invited = inbox;
        if (invited != null) {
            Address address = MeshSystem.plain(invited.path().address());
            if (invited.equals(await(
                    meshSystem.find(address, ProcessSearch.ATTEMPT), Timeouts.forCaller(ProcessSearch.ATTEMPT)))) {
                return invited;
            }
        }
        CompletableFuture<ActorRef<Envelope>> next = new CompletableFuture<>();
        applicant = next;
        await(next, Timeouts.forCaller(ProcessSearch.ATTEMPT));
        next.cancel(false);
        return next.isCancelled() ? null : next.resultNow();
    }

    /** Returns whether this worker was waiting for an applicant of its rank. */
    boolean takes(ActorRef<Envelope> candidate) {
        CompletableFuture<ActorRef<Envelope>> next = applicant;
        return next != null && next.complete(candidate);
    }

    void heard(Envelope.Alias alias) {
        ProcessSearch current = search;
        if (current != null && member == null && isWanted()) {
            current.heard(alias);
        }
    }

    private @Nullable Address address(Deadline limit) {
        if (origin instanceof Origin.Attached attached) {
            return attached.address();
        }
        return forked == null ? null : await(forked.address(), limit.remaining());
    }

    /** Returns null if the future fails or is late, or if this worker ends first. */
    private <T> @Nullable T await(CompletableFuture<T> future, Duration limit) {
        CompletableFuture.anyOf(future.exceptionallyCompose(_ -> new CompletableFuture<>()), end)
                .completeOnTimeout(limit, limit.toNanos(), TimeUnit.NANOSECONDS)
                .join();
        return future.state() == Future.State.SUCCESS ? future.resultNow() : null;
    }
}
