package io.viceroy.internal.engine;

import io.viceroy.internal.cache.RegistrationCache;
import io.viceroy.internal.cache.RegistrationQueue;
import io.viceroy.internal.engine.TransferTimer.Work;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Domain;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs one node's transfers. Thread-safe.
 *
 * <p>A deadline that is given bounds the whole transfer. Without one, the node's timeout bounds each wait for progress.
 */
public final class Engine implements AutoCloseable {
    /** The manual names this logger, which tells of slow and failed transfers and of falls to a slower transport. */
    public static final String TRANSFERS_LOGGER = "io.viceroy.transfers";

    private static final Logger log = LoggerFactory.getLogger(Engine.class);

    /** A transfer that runs in the background. Its completion's dependents run on Viceroy's threads. */
    public record Submitted(Abortable operation, CompletableFuture<@Nullable Void> completion) {
        static Submitted done() {
            return new Submitted(_ -> {}, CompletableFuture.completedFuture(null));
        }
    }

    private final Environment environment;
    private final Settings settings;
    private final Memory memory;
    private final Driver.Pool drivers;
    private final Routes routes = new Routes();
    private final UnfencedChannels unfenced;
    private final PendingOperations pending = new PendingOperations();
    private final TransferTimer stopwatch = new TransferTimer();
    private final TransferTrace trace;
    private final Router router;
    private final DirectCopy directCopy;
    private final Casts casts;
    private final DataSignals signals;
    private final SpareWaiters singles = new SpareWaiters(() -> newWaiter(Plan.of(new Copy())));
    private final SpareWaiters pairs = new SpareWaiters(() -> newWaiter(Plan.of(new Copy(), new Copy())));
    private final RegistrationCache registrations;
    private final Set<Lane> lanes = new LinkedHashSet<>();
    private Overlaps.OwnExports ownExports = Overlaps.OwnExports.NONE;

    public Engine(
            Environment environment,
            Memory memory,
            Resolver resolver,
            Driver.Pool drivers,
            Function<Domain, RegistrationQueue> registrationQueues) {
        this.environment = environment;
        this.settings = environment.settings();
        this.memory = memory;
        this.drivers = drivers;
        this.unfenced = new UnfencedChannels(settings.limits().peers());
        this.registrations = new RegistrationCache(environment, registrationQueues);
        this.router = new Router(environment, resolver, routes, unfenced);
        this.trace = new TransferTrace(environment);
        this.directCopy = new DirectCopy(router, stopwatch, trace);
        this.casts = new Casts(this, memory);
        this.signals = new DataSignals(this, memory, router);
        Causes.load();
        memory.onClosingInUse(pending::abortUsersOf);
    }

    /** Tells the engine of the node's own exports, before the first transfer. */
    public void checkOverlapsWith(Overlaps.OwnExports exports) {
        ownExports = exports;
    }

    /** Has failed transfers traced, and those that take this long. Called before the first transfer. */
    public void traceFrom(Duration slow) {
        trace.start(slow);
    }

    /** Runs one copy to its end, without allocating once it is warm. */
    public void run(
            Direction direction,
            LocalTensor tensor,
            RemoteTensor handle,
            long @Nullable [] remoteRows,
            @Nullable Duration deadline) {
        if (direction == Direction.READ && tensor.castsFrom(handle.dtype())) {
            run(Plan.of(new Copy().set(direction, tensor, null, handle, remoteRows)), deadline);
            return;
        }
        long start = stopwatch.start();
        try {
            if (Overlaps.arePossible(tensor.region(), ownExports.memoryOf(handle))) {
                checkOverlaps(Plan.of(new Copy().set(direction, tensor, null, handle, remoteRows)));
            }
        } catch (ViceroyException e) {
            stopwatch.stop(start, Work.of(direction), (Route) null, e);
            throw e;
        }
        if (remoteRows != null || !mayStartAtOnce(deadline) || !directCopy.tryRun(start, direction, tensor, handle)) {
            runOnLane(start, direction, tensor, handle, remoteRows, deadline);
        }
    }

    /**
     * Reads as {@link #run} does. Where the channel keeps requests in order, it then reads a word of the same owner's in
     * the same round trip.
     *
     * @return whether the word has been read, and after the last of the other bytes
     */
    public boolean readAndThenWord(
            LocalTensor tensor,
            RemoteTensor handle,
            long @Nullable [] remoteRows,
            LocalTensor word,
            RemoteTensor wordHandle,
            @Nullable Duration deadline) {
        Route route = router.cachedRoute(handle, 0);
        if (route == null
                || !route.lane.isStream()
                || tensor.castsFrom(handle.dtype())
                || ownExports.memoryOf(handle) != null) {
            run(Direction.READ, tensor, handle, remoteRows, deadline);
            return false;
        }
        long start = stopwatch.start();
        Waiter waiter = pairs.take();
        Operation operation = waiter.operation();
        try {
            Copy bytes = operation.copy(0).set(Direction.READ, tensor, null, handle, remoteRows);
            operation.copy(1).set(Direction.READ, word, null, wordHandle, null);
            run(waiter, bytes.pieceCount(), deadline);
        } catch (ViceroyException e) {
            stopwatch.stop(start, Work.READ, operation, e);
            throw e;
        }
        stopwatch.stop(start, Work.READ, operation, null);
        boolean wasInOrder =
                operation.isOnOneLane() && operation.firstJob.lane().isStream();
        pairs.giveBack(waiter);
        return wasInOrder;
    }

    private void checkOverlaps(Plan plan) {
        if (!plan.isChecked) {
            Overlaps.refuse(plan.copies, plan.isBatch, ownExports);
            plan.isChecked = true;
        }
    }

    boolean mayStartAtOnce(@Nullable Duration deadline) {
        return (deadline == null || deadline.isPositive())
                && !pending.isClosed()
                && !Thread.currentThread().isInterrupted();
    }

    private void runOnLane(
            long start,
            Direction direction,
            LocalTensor tensor,
            RemoteTensor handle,
            long @Nullable [] remoteRows,
            @Nullable Duration deadline) {
        Waiter waiter = singles.take();
        Operation operation = waiter.operation();
        try {
            Copy copy = operation.firstCopy().set(direction, tensor, null, handle, remoteRows);
            run(waiter, copy.pieceCount(), deadline);
        } catch (ViceroyException e) {
            stopwatch.stop(start, Work.of(direction), operation, e);
            throw e;
        }
        stopwatch.stop(start, Work.of(direction), operation, null);
        singles.giveBack(waiter);
    }

    public void run(Plan plan, @Nullable Duration deadline) {
        if (plan.copies.isEmpty()) {
            admit(0, deadline);
            return;
        }
        if (plan.casts) {
            admitCasts(plan, deadline);
            casts.run(plan, deadline);
            return;
        }
        Waiter waiter = plan.spare.getAndSet(null);
        if (waiter == null) {
            waiter = newWaiter(plan);
        }
        long start = stopwatch.start();
        try {
            checkOverlaps(plan);
            run(waiter, plan.pieceCount, deadline);
        } catch (ViceroyException e) {
            stopwatch.stop(start, Work.of(plan), waiter.operation(), e);
            throw e;
        }
        stopwatch.stop(start, Work.of(plan), waiter.operation(), null);
        if (waiter.operation().isReusable()) {
            plan.spare.setRelease(waiter);
        }
    }

    private void admitCasts(Plan plan, @Nullable Duration deadline) {
        checkOverlaps(plan);
        try {
            admit(0, deadline);
        } catch (ViceroyException e) {
            throw new Operation(plan, null).failureBeforeStart(e);
        }
    }

    Waiter newWaiter(Plan plan) {
        return new Waiter(environment, pending, new Operation(plan, null));
    }

    void run(Waiter waiter, long pieces, @Nullable Duration deadline) {
        Operation operation = waiter.operation();
        if (Thread.currentThread().isInterrupted()) {
            throw operation.failureBeforeStart(operation.firstCopy().withPeerAndBuffer(Failures.interrupted()));
        }
        router.route(begin(operation, pieces, deadline), operation.firstJob);
        waiter.await();
        ViceroyException failure = operation.failure();
        trace.ended(operation, failure);
        if (failure != null) {
            throw Futures.fromHere(failure);
        }
    }

    /** Starts a transfer and returns without blocking. */
    public Submitted submit(Plan plan, @Nullable Duration deadline) {
        if (plan.casts) {
            admitCasts(plan, deadline);
            return casts.submit(plan, deadline);
        }
        CompletableFuture<@Nullable Void> end = new CompletableFuture<>();
        Operation operation = new Operation(plan, end);
        Submitted submitted = new Submitted(operation, new CompletableFuture<>());
        if (plan.copies.isEmpty()) {
            admit(0, deadline);
            submitted.completion.complete(null);
            return submitted;
        }
        long start = plan.isSignal() ? TransferTimer.UNTIMED : stopwatch.start();
        DeadlineTimer timer = new DeadlineTimer(environment, operation);
        Futures.insistOnEnd(end, (_, _) -> finish(operation, submitted.completion, timer, start, Work.of(plan)));
        Part first;
        try {
            checkOverlaps(plan);
            first = begin(operation, plan.pieceCount, deadline);
        } catch (ViceroyException e) {
            stopwatch.stop(start, Work.of(plan), operation, e);
            throw e;
        }
        pending.add(operation);
        router.route(first, operation.firstJob);
        if (!operation.firstJob.isEmpty()) {
            operation.firstJob.lane().send(operation.firstJob);
        }
        try {
            timer.check();
        } catch (Error e) {
            Waiter.giveUp(operation, environment);
            throw e;
        }
        return submitted;
    }

    /** Reports the end of a background transfer. Safe to repeat. */
    private void finish(
            Operation operation,
            CompletableFuture<@Nullable Void> completion,
            DeadlineTimer timer,
            long start,
            Work work) {
        ViceroyException failure = operation.failure();
        try {
            // Whoever sees the end must be able to submit another transfer in this one's place.
            pending.remove(operation);
            timer.stop();
            stopwatch.stop(start, work, operation, failure);
            trace.ended(operation, failure);
        } finally {
            if (failure == null) {
                completion.complete(null);
            } else {
                completion.completeExceptionally(failure);
            }
        }
    }

    private Part begin(Operation operation, long pieces, @Nullable Duration deadline) {
        try {
            admit(pieces, deadline);
        } catch (ViceroyException e) {
            throw operation.failureBeforeStart(e);
        }
        Part first = operation.begin(deadline != null ? deadline : settings.timeout(), deadline == null);
        // Over shm, the caller may copy it all before it first checks the deadline.
        if (operation.isLong()) {
            operation.noteTime(environment.nanoTime());
        }
        return first;
    }

    private void admit(long pieces, @Nullable Duration deadline) {
        Settings.Limits limits = settings.limits();
        if (pending.isClosed()) {
            throw Failures.nodeClosed();
        }
        if (deadline != null && deadline.isNegative()) {
            throw Failures.misuse("a deadline cannot be negative");
        }
        if (deadline != null && deadline.isZero()) {
            throw Failures.deadlinePassed();
        }
        if (pieces > limits.piecesPerTransfer()) {
            throw Failures.overLimit(
                    "pieces in one transfer, " + pieces, "pieces-per-transfer", limits.piecesPerTransfer());
        }
        if (pending.size() >= limits.pendingTransfers()) {
            throw Failures.overLimit("pending transfers", "pending-transfers", limits.pendingTransfers());
        }
    }

    /** Puts a connected channel to work, and closes it when it retires. May block. */
    public synchronized Lane open(Lane.Connection connection) {
        if (pending.isClosed()) {
            throw Failures.nodeClosed();
        }
        Domain domain = connection.domain();
        Driver driver = drivers.assign(domain, connection.incarnation());
        Lane lane = new Lane(connection, this, driver, registrations.of(domain));
        lanes.add(lane);
        lane.counters().add(Counter.CHANNELS, 1);
        Futures.onEnd(lane.closure(), (_, _) -> {
            driver.laneClosed(connection.incarnation());
            forget(lane);
        });
        return lane;
    }

    private synchronized void forget(Lane lane) {
        lanes.remove(lane);
        lane.counters().add(Counter.CHANNELS, -1);
    }

    public TransferTimer stopwatch() {
        return stopwatch;
    }

    /** Has the next transfers to an owner ask for their routes again, as there may be better ones now. */
    public void routeAnew(UUID incarnation) {
        routes.forget(incarnation);
    }

    public DataSignals signals() {
        return signals;
    }

    public UnfencedChannels unfenced() {
        return unfenced;
    }

    Environment environment() {
        return environment;
    }

    Memory memory() {
        return memory;
    }

    Routes routes() {
        return routes;
    }

    Router router() {
        return router;
    }

    /** Fails every transfer, and returns once none touches local memory. */
    @Override
    public void close() {
        pending.close();
        List<Lane> open;
        synchronized (this) {
            open = List.copyOf(lanes);
        }
        open.forEach(lane -> lane.retire(Failures.nodeClosed()));
        try {
            Futures.awaitUninterruptibly(
                    CompletableFuture.allOf(open.stream().map(Lane::closure).toArray(CompletableFuture<?>[]::new)),
                    settings.timeout(),
                    () -> new ViceroyException(Kind.TIMEOUT, "a channel is slow to close"));
        } catch (ViceroyException e) {
            log.warn("Closing goes on, although {}", e.getMessage());
        }
        drivers.close();
    }
}
