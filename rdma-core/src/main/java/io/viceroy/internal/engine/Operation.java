package io.viceroy.internal.engine;

import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * One run of a plan. It ends when its last part has, and a part ends only when nothing can touch its local memory. So an
 * abort does not end the operation. It tells the holder of each part to stop posting, and to abandon or drain the requests
 * in flight.
 */
public class Operation implements Abortable {
    /** A deadline that slides is checked this often, and so is noticed at most that fraction late. */
    private static final int CHECKS_PER_TIMEOUT = 8;

    /** A transfer of more bytes than this holds up those behind it noticeably. */
    static final long SHORT_BYTES = 256 << 10;

    /** The job for the first lane, which a blocking caller drives. */
    final Job firstJob = new Job();

    /** What the router keeps from the first routing of one run for that of the next. */
    Router.@Nullable Groups groups;

    // Guarded by the node's pending operations, whose list these link.
    boolean isPending;

    @Nullable
    Operation previous;

    @Nullable
    Operation next;

    private final Part[] parts;
    private final boolean isBatch;
    private final @Nullable CompletableFuture<@Nullable Void> end;
    private final AtomicInteger openParts = new AtomicInteger();
    private final AtomicLong bytesMoved = new AtomicLong();
    private final @Nullable ViceroyException[] causes;
    private final boolean[] outcomesUnknown;
    private final List<Runnable> abortHooks = new ArrayList<>(0);

    // The jobs besides the first. Those past the count are kept for a later run, so that it allocates nothing.
    private final List<Job> otherJobs = new ArrayList<>(0);
    private volatile int otherJobCount;

    private volatile @Nullable ViceroyException abortCause;
    private volatile @Nullable Thread waiter;
    private volatile boolean isAbortDelivered;
    private volatile boolean failed;
    private volatile boolean shared;
    private boolean isLong;

    // For the trace, which can bear a race between threads.
    private @Nullable Part lastEnded;
    private boolean isClocked;
    private long startNanos;

    // The deadline is watched by one thread at a time: the blocked caller, or else the timer.
    private Duration timeout = Duration.ZERO;
    private boolean slides;
    private boolean clockRuns;
    private long sinceNanos;
    private long progressSeen;

    /** @param end completes normally when the operation ends, however it has ended */
    Operation(Plan plan, @Nullable CompletableFuture<@Nullable Void> end) {
        List<Copy> copies = plan.copies;
        this.isBatch = plan.isBatch;
        this.end = end;
        causes = new ViceroyException[copies.size()];
        outcomesUnknown = new boolean[copies.size()];
        parts = new Part[copies.size()];
        for (int index = 0; index < parts.length; index++) {
            parts[index] = new Part(this, copies.get(index), index, plan.shares[index]);
        }
    }

    /**
     * Takes a use of every local tensor, or throws and takes none.
     *
     * @param slides whether the timeout counts from the last progress, not from the start
     * @return the first of the linked parts
     */
    Part begin(Duration timeout, boolean slides) {
        isLong = false;
        long bytes = 0;
        for (int index = 0; index < parts.length; index++) {
            Copy copy = parts[index].copy;
            if (!copy.tryRetain()) {
                for (int taken = 0; taken < index; taken++) {
                    parts[taken].copy.release();
                }
                throw failureBeforeStart(copy.whyNotRetained());
            }
            bytes += copy.byteSize;
            isLong |= bytes > SHORT_BYTES;
            parts[index].reset(index + 1 < parts.length ? parts[index + 1] : null);
        }
        this.timeout = timeout;
        this.slides = slides;
        clockRuns = false;
        isClocked = false;
        firstJob.lane = null;
        if (otherJobCount > 0) {
            otherJobCount = 0;
        }
        openParts.setRelease(parts.length);
        return parts[0];
    }

    /** Nothing has run, so every part of a batch has failed. */
    ViceroyException failureBeforeStart(ViceroyException cause) {
        if (!isBatch) {
            return cause;
        }
        SortedMap<Integer, ViceroyException> all = new TreeMap<>();
        for (int index = 0; index < parts.length; index++) {
            all.put(index, cause);
        }
        return FailureDetails.ofBatch(all);
    }

    Copy firstCopy() {
        return parts[0].copy;
    }

    Copy copy(int index) {
        return parts[index].copy;
    }

    void clearCopies() {
        for (Part part : parts) {
            part.copy.clear();
        }
    }

    boolean isDone() {
        return openParts.get() == 0;
    }

    boolean isLong() {
        return isLong;
    }

    /**
     * Returns false for a part with no rows or no bytes, which must not fail the others if its owner is down. A transfer
     * of nothing but an empty tensor still finds out whether its handle is stale.
     */
    boolean needsOwner(Part part) {
        return part.copy.byteSize > 0 || !(isBatch || part.copy.remote.isIndexed());
    }

    Duration timeout() {
        return timeout;
    }

    int copyCount() {
        return parts.length;
    }

    Region regionOf(int copy) {
        return parts[copy].copy.region();
    }

    boolean usesClosedMemory() {
        for (Part part : parts) {
            if (part.copy.region().isClosed()) {
                return true;
            }
        }
        return false;
    }

    /** Notes that another thread may act on this operation after it has ended, so that it is not used again. */
    void share() {
        shared = true;
    }

    /** Returns whether all parts went straight to the first job, and have stayed there. */
    boolean isOnOneLane() {
        return !shared && otherJobCount == 0;
    }

    boolean isReusable() {
        return !shared && !failed && abortCause == null;
    }

    /** Has this thread unparked at the end. */
    void wakeAtEnd(@Nullable Thread thread) {
        waiter = thread;
    }

    void addPart() {
        openParts.incrementAndGet();
    }

    void moved(long bytes) {
        // Lanes may race here and lose bytes. It matters only that the number changes.
        bytesMoved.setOpaque(bytesMoved.getOpaque() + bytes);
    }

    /** Notes a copy's first failure, without allocating. */
    synchronized void partFailed(int index, ViceroyException cause, boolean mayHaveLanded) {
        if (causes[index] == null) {
            causes[index] = cause;
            outcomesUnknown[index] = mayHaveLanded;
        }
        failed = true;
    }

    void partEnded(Part part) {
        lastEnded = part;
        if (openParts.decrementAndGet() > 0) {
            return;
        }
        LockSupport.unpark(waiter);
        if (end != null) {
            end.complete(null);
        }
    }

    /** Returns why the operation, which has ended, failed. */
    @Nullable
    ViceroyException failure() {
        return failed ? describeFailure() : null;
    }

    private synchronized ViceroyException describeFailure() {
        SortedMap<Integer, ViceroyException> failures = new TreeMap<>();
        for (int index = 0; index < parts.length; index++) {
            ViceroyException cause = causes[index];
            if (cause == null) {
                continue;
            }
            Copy copy = parts[index].copy;
            if (!isBatch) {
                return copy.withPeerAndBuffer(
                        outcomesUnknown[index] ? FailureDetails.withUnknownOutcome(cause) : cause);
            }
            failures.put(
                    index,
                    FailureDetails.ofPart(
                            cause, copy.handle().owner(), copy.handle().name(), outcomesUnknown[index]));
        }
        return FailureDetails.ofBatch(failures);
    }

    /**
     * Fails every part that has not succeeded by the time its requests have drained. The first cause stands. This needs
     * no heap, and if it is cut short all the same, the next call completes it.
     */
    @Override
    public void abort(ViceroyException cause) {
        synchronized (this) {
            if (isAbortDelivered || isDone()) {
                return;
            }
            if (abortCause == null) {
                abortCause = cause;
            }
        }
        Lane lane = firstJob.lane;
        if (lane != null) {
            lane.abort(firstJob);
        }
        // A job that is added from now on is turned away by its lane.
        for (int index = 0; index < otherJobCount; index++) {
            Job job = otherJob(index);
            job.lane().abort(job);
        }
        // No hook is added once there is a cause.
        for (int index = 0; index < abortHooks.size(); index++) {
            abortHooks.get(index).run();
        }
        isAbortDelivered = true;
    }

    @Nullable
    ViceroyException abortCause() {
        return abortCause;
    }

    /** Has an action, which must be safe to repeat, run when the operation is aborted. */
    void onAbort(Runnable hook) {
        share();
        synchronized (this) {
            if (abortCause == null) {
                abortHooks.add(hook);
                return;
            }
        }
        hook.run();
    }

    /** Returns an empty job besides the first. */
    synchronized Job addJob(Lane lane) {
        int count = otherJobCount;
        if (count == otherJobs.size()) {
            otherJobs.add(new Job());
        }
        Job job = otherJobs.get(count);
        job.lane = lane;
        otherJobCount = count + 1;
        return job;
    }

    private synchronized Job otherJob(int index) {
        return otherJobs.get(index);
    }

    /** Returns a number that changes with progress. Waiting behind requests that move is progress. */
    private long progress() {
        long progress = bytesMoved.getOpaque() + firstJob.laneProgress();
        for (int index = 0; index < otherJobCount; index++) {
            progress += otherJob(index).laneProgress();
        }
        return progress;
    }

    /** Takes a run's first reading of the clock for its start. A short run that never waits has none. */
    void noteTime(long nowNanos) {
        if (!isClocked) {
            startNanos = nowNanos;
            isClocked = true;
        }
    }

    boolean isClocked() {
        return isClocked;
    }

    long startNanos() {
        return startNanos;
    }

    TransferTimer.Work work() {
        return isBatch ? TransferTimer.Work.BATCH : TransferTimer.Work.of(firstCopy().direction);
    }

    long byteSize() {
        long bytes = 0;
        for (Part part : parts) {
            bytes += part.copy.byteSize;
        }
        return bytes;
    }

    boolean hasFailed() {
        return failed;
    }

    /** Returns the part whose failure is the operation's, or else a batch's last to end, or else the caller's own. */
    Part decisivePart() {
        for (int index = 0; failed && index < parts.length; index++) {
            if (causes[index] != null) {
                return parts[index];
            }
        }
        // Only a batch's parts are all the caller's: a snapshot's read ends with that of its stamp.
        return isBatch && lastEnded != null ? lastEnded : parts[0];
    }

    /** Aborts if the deadline has passed. Returns the nanoseconds until the next check is due. */
    long checkDeadline(long nowNanos) {
        noteTime(nowNanos);
        long progress = slides ? progress() : 0;
        if (!clockRuns || progress != progressSeen) {
            clockRuns = true;
            sinceNanos = nowNanos;
            progressSeen = progress;
        }
        long timeoutNanos = TimeUnit.NANOSECONDS.convert(timeout);
        long leftNanos = timeoutNanos - (nowNanos - sinceNanos);
        if (leftNanos > 0) {
            return slides ? Math.min(leftNanos, timeoutNanos / CHECKS_PER_TIMEOUT) : leftNanos;
        }
        if (!isAbortDelivered) {
            abort(new ViceroyException(
                    Kind.TIMEOUT, (slides ? "no progress for " : "not done within ") + Failures.words(timeout)));
        }
        return Long.MAX_VALUE;
    }
}
