package io.viceroy.internal.engine;

import io.viceroy.internal.runtime.Counter;
import io.viceroy.internal.runtime.Counters;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Request;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The jobs and requests on one channel: posts in turns, completes, drains and fences. For the lane's driver alone. */
final class Traffic implements Channel.Completions {
    private static final Logger log = LoggerFactory.getLogger(Traffic.class);

    /** Shared by all parts, of which there may be many. Each reports a copy. */
    @SuppressWarnings("StaticAssignmentOfThrowable")
    private static final ViceroyException DROPPED = new ViceroyException(Kind.STALE_HANDLE, "the export was dropped");

    private final Lane.Connection connection;
    private final Channel channel;
    private final Engine engine;
    private final Environment environment;
    private final Counters counters;
    private final Staging staging;
    private final Window window;
    private final ArrayDeque<Job> jobs = new ArrayDeque<>();
    private final List<Part> stranded = new ArrayList<>();
    private final CompletableFuture<@Nullable Void> retirement = new CompletableFuture<>();
    private final AtomicLong bytesMoved = new AtomicLong();
    private volatile @Nullable ViceroyException retiredBy;
    private boolean draining;
    private boolean broken;
    /** Whether the owner may still be serving a lost request. Only its fence frees the exports then, not our word. */
    private boolean haunted;

    /** Whether jobs have met since the channel was last idle. */
    private boolean crowded;

    Traffic(Lane.Connection connection, Engine engine, Staging staging) {
        this.connection = connection;
        this.channel = connection.channel();
        this.engine = engine;
        this.environment = engine.environment();
        this.counters = environment.counters();
        this.staging = staging;
        this.window = new Window(channel, staging);
    }

    boolean isRetired() {
        return retiredBy != null;
    }

    CompletableFuture<@Nullable Void> retirement() {
        return retirement;
    }

    long bytesMoved() {
        return bytesMoved.getOpaque();
    }

    boolean isBusy() {
        return !jobs.isEmpty() || (!window.isEmpty() && !isRetired());
    }

    boolean isDraining() {
        return draining;
    }

    void admit(Job job) {
        if (isRetired() || job.first().operation.abortCause() != null) {
            turnAway(job);
            rerouteStranded();
        } else {
            crowded = isBusy();
            jobs.addLast(job);
        }
    }

    boolean step() {
        if (!isBusy()) {
            draining = false;
            return false;
        }
        try {
            boolean moved = post();
            moved |= channel.poll(this);
            if (broken) {
                throw new IOException("the channel stopped");
            }
            if (draining) {
                checkDrain();
            }
            return moved;
        } catch (IOException e) {
            breakDown(e);
        } catch (RuntimeException | InternalError e) {
            // Such as a wrapped segment whose arena was closed too early, or a mapped file that was cut short.
            log.warn("A {} channel failed unexpectedly", connection.domain().transport(), e);
            breakDown(e);
        }
        return true;
    }

    private boolean post() throws IOException {
        boolean moved = false;
        while (!jobs.isEmpty()) {
            Job job = jobs.getFirst();
            Part part = job.first();
            if (part.route().revoked) {
                part.fail(DROPPED);
            }
            if (part.mayGoOn() && !part.isOver() && !window.post(part, !crowded)) {
                break;
            }
            moved = true;
            jobs.removeFirst();
            if (part.isOver()) {
                job.removeFirst();
            }
            if (!job.isEmpty()) {
                jobs.addLast(job);
            }
            boolean copiedFromDevice = part.staged && part.copy.region().device() != null;
            settle(part);
            if (copiedFromDevice) {
                // This buffer travels while the next is filled.
                channel.flush();
            }
        }
        if (moved) {
            channel.flush();
        }
        return moved;
    }

    @Override
    public void ended(Request request, Outcome outcome) {
        Slot slot = (Slot) request;
        Part part = slot.part();
        Route route = part.route();
        if (outcome == Outcome.DONE) {
            succeeded(slot, part);
        } else {
            failed(slot, part, outcome);
        }
        window.remove(slot);
        if (route.revoked) {
            releaseIfUnused(route);
        }
        settle(part);
    }

    private void succeeded(Slot slot, Part part) {
        boolean isRead = part.copy.direction == Direction.READ;
        if (isRead && slot.buffer != null && part.mayGoOn()) {
            staging.deliver(slot);
        }
        bytesMoved.setOpaque(bytesMoved.getPlain() + slot.length);
        part.moved(slot.length);
        counters.add(isRead ? Counter.BYTES_READ : Counter.BYTES_WRITTEN, slot.length);
    }

    private void failed(Slot slot, Part part, Outcome outcome) {
        if (outcome == Outcome.REFUSED) {
            part.mayHaveReachedOwner();
            part.fail(new ViceroyException(
                    Kind.STALE_HANDLE, "the owner refused the key: the export was dropped, or its device failed"));
            return;
        }
        broken = true;
        haunted |= outcome == Outcome.LOST && connection.domain().fencesToRevoke();
        if (outcome == Outcome.LOST && part.copy.direction == Direction.WRITE) {
            // The fence must stand before the caller can learn of the failure and write again.
            engine.fences().raise(connection.incarnation(), connection.id());
            part.mayHaveReachedOwner();
            ViceroyException cause = retiredBy;
            part.fail(cause != null ? cause : new ViceroyException(Kind.PEER_LOST, "the channel broke"));
        } else {
            part.rewind(slot.from);
        }
    }

    /** Ends a part that is neither in line nor in flight, or keeps it for another channel. */
    private void settle(Part part) {
        if (part.queued || part.requestsInFlight > 0) {
            return;
        }
        if (!part.isOver() && part.mayGoOn()) {
            stranded.add(part);
        } else {
            part.end(counters);
        }
    }

    void releaseIfUnused(Route route) {
        if (route.requestsInFlight == 0 && !haunted) {
            route.released.complete(null);
        }
    }

    /** Takes aborted operations out of line, and starts to time their requests that are in flight. */
    void sweep() {
        for (int left = jobs.size(); left > 0; left--) {
            Job job = jobs.removeFirst();
            if (job.first().operation.abortCause() != null) {
                turnAway(job);
            } else {
                jobs.addLast(job);
            }
        }
        draining = !window.isEmpty();
    }

    private void checkDrain() throws IOException {
        long waitedNanos = window.longestDrainNanos(environment.nanoTime());
        draining = waitedNanos >= 0;
        if (waitedNanos >= environment.settings().drainTime().toNanos()) {
            throw new IOException("an aborted transfer did not drain within "
                    + Failures.words(environment.settings().drainTime()));
        }
    }

    private void breakDown(Throwable cause) {
        counters.add(Counter.CHANNELS_BROKEN, 1);
        retire(new ViceroyException(
                Kind.PEER_LOST,
                "the " + connection.domain().transport() + " channel broke: " + Failures.words(cause),
                cause));
    }

    void retire(ViceroyException cause) {
        if (isRetired()) {
            return;
        }
        retiredBy = cause;
        draining = false;
        boolean fenced = fence();
        while (!jobs.isEmpty()) {
            turnAway(jobs.removeFirst());
        }
        if (fenced) {
            retirement.complete(null);
        }
        rerouteStranded();
    }

    private boolean fence() {
        try {
            channel.fence(this);
            return true;
        } catch (RuntimeException e) {
            log.error("A channel cannot be stopped, so its transfers cannot end and their memory stays in use", e);
            return false;
        }
    }

    private void turnAway(Job job) {
        // Once its last part has settled, the job may be running again.
        for (boolean more = true; more; ) {
            Part part = job.removeFirst();
            more = !job.isEmpty();
            settle(part);
        }
    }

    private void rerouteStranded() {
        ViceroyException cause = retiredBy;
        if (cause == null || stranded.isEmpty()) {
            return;
        }
        counters.add(Counter.RETRIES, stranded.size());
        Map<Operation, List<Part>> byOperation = new LinkedHashMap<>();
        for (Part part : stranded) {
            if (cause.kind() == Kind.CLOSED) {
                part.fail(cause);
            }
            part.attempt(cause.reason());
            byOperation.computeIfAbsent(part.operation, _ -> new ArrayList<>()).add(part);
        }
        stranded.clear();
        byOperation.values().forEach(engine.router()::reroute);
    }
}
