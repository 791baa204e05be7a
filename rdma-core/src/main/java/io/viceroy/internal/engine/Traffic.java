package io.viceroy.internal.engine;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Request;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The jobs and requests on one channel: posts in turns, completes, drains and stops. For the lane's driver alone.
 *
 * <p>A part that leaves one list must reach another or end, even if the heap is full, or its caller would hang. So the
 * lists are linked through the parts, and any other fault breaks the channel, which returns every request.
 */
final class Traffic implements Channel.Completions {
    private static final Logger log = LoggerFactory.getLogger(Traffic.class);
    private static final BiConsumer<Channel, Channel.Completions> STOP = Channel::stop;
    private static final Consumer<Traffic> NOTE_UNFENCED = Traffic::noteUnfenced;

    private final Lane.Connection connection;
    private final Channel channel;
    private final Engine engine;
    private final Counters counters;
    private final Staging staging;
    private final Window window;
    private final RequestSize requestSize;
    private final DrainTimer drain;
    private final boolean fencesToRevoke;
    private final JobQueue jobs = new JobQueue();
    private final CompletableFuture<@Nullable Void> retirement = new CompletableFuture<>();
    private final AtomicLong progress = new AtomicLong();
    private volatile @Nullable ViceroyException retiredBy;
    private long bytesCrossed;
    private boolean broken;

    // The parts that need another channel, linked through themselves.
    private @Nullable Part firstStranded;
    private @Nullable Part lastStranded;

    /** A lost request may still land, so the owner must fence this channel before it frees an export. */
    private boolean hasLostRequests;

    /** Whether several jobs have shared the channel since it was last idle. */
    private boolean isContended;

    Traffic(Lane.Connection connection, Engine engine, Staging staging) {
        this.connection = connection;
        this.channel = connection.channel();
        this.engine = engine;
        this.fencesToRevoke = connection.domain().fencesToRevoke();
        Environment environment = engine.environment();
        this.counters = environment.counters().of(connection.domain().transport());
        this.staging = staging;
        this.requestSize = new RequestSize(environment);
        this.drain = new DrainTimer(environment);
        this.window = new Window(channel, staging, requestSize);
    }

    boolean isRetired() {
        return retiredBy != null;
    }

    CompletableFuture<@Nullable Void> retirement() {
        return retirement;
    }

    /** Returns a number that changes as the oldest request moves, and so all others come nearer. Any thread may ask. */
    long progress() {
        return progress.getOpaque();
    }

    private void noteProgress() {
        progress.setOpaque(progress.getPlain() + 1);
    }

    boolean isBusy() {
        return !jobs.isEmpty() || (!window.isEmpty() && !isRetired());
    }

    /** Any thread may ask. */
    long abandonedBytes() {
        return window.abandonedBytes();
    }

    boolean isDraining() {
        return !drain.isOver();
    }

    void admit(Job job) {
        if (isRetired() || job.first().operation.abortCause() != null) {
            settleAll(job);
            rerouteStranded();
        } else {
            isContended = isBusy();
            jobs.addLast(job);
        }
    }

    boolean step() {
        if (!isBusy()) {
            return false;
        }
        try {
            checkUnbroken();
            boolean moved = post();
            moved |= channel.poll(this);
            checkUnbroken();
            if (moved && channel.bytesCrossed() != bytesCrossed) {
                bytesCrossed = channel.bytesCrossed();
                noteProgress();
            }
            if (isDraining()) {
                drain.check(progress(), window.isWriting());
            }
            return moved;
        } catch (IOException e) {
            breakDown(e);
        } catch (RuntimeException | Error e) {
            breakAfterFault(e);
        }
        return true;
    }

    private void checkUnbroken() throws IOException {
        if (broken) {
            throw new IOException("the channel stopped");
        }
    }

    private boolean post() throws IOException {
        boolean moved = false;
        while (!jobs.isEmpty()) {
            Job job = jobs.first();
            Part part = job.first();
            if (part.route().revoked) {
                part.fail(Causes.DROPPED);
            }
            if (part.mayGoOn() && !part.isOver() && !window.post(part, !isContended)) {
                break;
            }
            moved = true;
            jobs.remove(job);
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
    public void ended(Request ended, Outcome outcome) {
        PostedRequest request = (PostedRequest) ended;
        Part part = request.part;
        if (outcome == Outcome.DONE && request.older == null) {
            noteProgress();
        }
        if (part != null && outcome == Outcome.DONE) {
            succeeded(request, part);
        } else if (part != null) {
            failed(request, part, outcome);
        }
        remove(request);
        if (part != null) {
            settle(part);
        }
    }

    private void remove(PostedRequest request) {
        Route route = request.route();
        drain.ended(request);
        window.remove(request);
        if (route.revoked) {
            releaseIfUnused(route);
        }
    }

    private void succeeded(PostedRequest request, Part part) {
        boolean isRead = part.copy.direction == Direction.READ;
        if (isRead && request.buffer != null && part.mayGoOn()) {
            try {
                staging.deliver(request);
            } catch (Error e) {
                part.fail(Causes.of(e));
            }
        }
        requestSize.succeeded(request);
        part.moved(request.length);
        if (part.copy.signal() == null) {
            counters.add(isRead ? Counter.BYTES_READ : Counter.BYTES_WRITTEN, request.length);
        }
    }

    private void failed(PostedRequest request, Part part, Outcome outcome) {
        if (outcome == Outcome.REFUSED) {
            part.mayHaveReachedOwner();
            part.fail(Causes.KEY_REFUSED);
            return;
        }
        broken = true;
        hasLostRequests |= outcome == Outcome.LOST && fencesToRevoke;
        if (outcome == Outcome.LOST && part.copy.direction == Direction.WRITE) {
            // Later transfers must be held back before the caller can learn of the failure and write again.
            Faults.insist(NOTE_UNFENCED, this);
            part.mayHaveReachedOwner();
            ViceroyException cause = retiredBy;
            part.fail(cause != null ? cause : Causes.CHANNEL_BROKE);
        } else {
            part.rewind(request.from);
        }
    }

    private void noteUnfenced() {
        engine.unfenced().add(connection.incarnation(), connection.id());
    }

    /** Ends a part that is neither queued nor in flight, or keeps it for another channel. */
    private void settle(Part part) {
        if (part.queued || part.requestsInFlight > 0) {
            return;
        }
        if (part.isOver() || !part.mayGoOn()) {
            part.end(counters);
            return;
        }
        part.next = null;
        if (lastStranded == null) {
            firstStranded = part;
        } else {
            lastStranded.next = part;
        }
        lastStranded = part;
    }

    void releaseIfUnused(Route route) {
        if (route.requestsInFlight == 0 && !hasLostRequests) {
            route.released.complete(null);
        }
    }

    /** Ends the job of an aborted operation as far as the channel allows, and starts to time what is left in flight. */
    void abort(Job job) {
        if (jobs.contains(job)) {
            dequeue(job);
        }
        try {
            abortRequests(job);
        } catch (RuntimeException | Error e) {
            breakAfterFault(e);
        }
    }

    private void abortRequests(Job job) {
        for (PostedRequest request = window.oldest(), newer;
                request != null && job.requestsInFlight > 0;
                request = newer) {
            newer = request.newer;
            if (!request.isAbandoned() && request.part().job().equals(job)) {
                abort(request, request.part());
            }
        }
    }

    private void abort(PostedRequest request, Part part) {
        if (channel.withdraw(request)) {
            remove(request);
        } else if (channel.isStream() && request.direction == Direction.READ) {
            window.abandon(request);
            drain.addAbandonedRead();
        } else {
            drain.await(request);
            return;
        }
        part.fail(Objects.requireNonNull(part.operation.abortCause()));
        settle(part);
    }

    /** After a fault such as an arena that was closed too early, a mapped file that was cut short, or a full heap. */
    private void breakAfterFault(Throwable fault) {
        broken = true;
        Faults.report(fault);
        breakDown(fault);
    }

    private void breakDown(Throwable failure) {
        counters.add(Counter.CHANNELS_BROKEN, 1);
        ViceroyException cause = Causes.CHANNEL_BROKE;
        try {
            cause = new ViceroyException(
                    Kind.PEER_LOST,
                    "the " + connection.domain().transport() + " channel broke: " + Failures.words(failure),
                    failure);
        } catch (VirtualMachineError e) {
            Faults.report(e);
        }
        retire(cause);
    }

    void retire(ViceroyException cause) {
        if (retirement.isDone()) {
            return;
        }
        retiredBy = Objects.requireNonNullElse(retiredBy, cause);
        boolean stopped = stopChannel();
        while (!jobs.isEmpty()) {
            dequeue(jobs.first());
        }
        if (stopped) {
            retirement.complete(null);
        }
        rerouteStranded();
    }

    private boolean stopChannel() {
        try {
            // No request in flight can end before the channel has stopped.
            Faults.insist(STOP, channel, this);
            return true;
        } catch (RuntimeException e) {
            log.error("A channel cannot be stopped, so its transfers cannot end and their memory stays in use", e);
            return false;
        }
    }

    private void dequeue(Job job) {
        jobs.remove(job);
        settleAll(job);
    }

    private void settleAll(Job job) {
        // Once its last part has settled, the job may be running again.
        for (boolean more = true; more; ) {
            Part part = job.removeFirst();
            more = !job.isEmpty();
            settle(part);
        }
    }

    /** Gives the stranded parts of a retired channel back to the router, each run of one operation's parts together. */
    private void rerouteStranded() {
        ViceroyException cause = retiredBy;
        while (cause != null && firstStranded != null) {
            Part first = firstStranded;
            Part last = first;
            countRetry(last, cause);
            while (last.next != null && last.next.operation.equals(first.operation)) {
                last = last.next;
                countRetry(last, cause);
            }
            firstStranded = last.next;
            lastStranded = firstStranded == null ? null : lastStranded;
            last.next = null;
            engine.router().reroute(first);
        }
    }

    private void countRetry(Part part, ViceroyException cause) {
        counters.add(Counter.RETRIES, 1);
        if (cause.kind() == Kind.CLOSED) {
            part.fail(cause);
        }
        try {
            part.countFailedChannel(cause.reason());
        } catch (OutOfMemoryError _) {
            // The part has had its last attempt, and there is no room to say so.
            part.fail(cause);
        }
    }
}
