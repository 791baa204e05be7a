package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.internal.directory.Directories;
import io.viceroy.internal.directory.Directory;
import io.viceroy.internal.directory.Feed;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.directory.Pace;
import io.viceroy.internal.directory.Reporter;
import io.viceroy.internal.net.Hosts;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One try to fill a destination with one version. It runs a {@link Fill} on a thread of its own, and reports for it. */
final class Fetch implements Fill.Reader, Reporter.Listener {
    /** How soon a closed node is noticed, whose clock no longer wakes the fill. */
    private static final Duration WAKE_UP = Duration.ofMillis(500);

    /** Each source of a stretch has buffers of its own to cast from, so this bounds them however many ranks there are. */
    private static final long MAX_CAST_STRETCH_BYTES = 8 << 20;

    private static final UUID HOST = UUID.nameUUIDFromBytes(
            Hosts.networkStack().orElseGet(() -> UUID.randomUUID().toString()).getBytes(StandardCharsets.UTF_8));

    private final UUID id = UUID.randomUUID();
    private final String name;
    private final PlannedFeed.Job job;
    private final Catchup catchup;
    private final Directories directories;
    private final @Nullable Offer offer;
    private final @Nullable Relay relay;
    private final Reporter reporter;
    private final long maxStretchBytes;
    private final BlockingQueue<Fill.Event> events = new LinkedBlockingQueue<>();
    private volatile Fill.Status status = new Fill.Status(Entry.Progress.STARTING, List.of(), List.of());
    private volatile Map<UUID, ViceroyException> losses = Map.of();
    private volatile int filled;
    private volatile boolean hasEnded;

    /** @param filled how much of this very version the destination has already */
    Fetch(String name, PlannedFeed.Job job, Catchup catchup, Address directory, @Nullable Offer offer, int filled) {
        this.name = name;
        this.job = job;
        this.catchup = catchup;
        this.directories = ShardHook.DIRECTORIES.of(job.node());
        this.offer = offer;
        this.maxStretchBytes = job.choice().casts() ? MAX_CAST_STRETCH_BYTES : Long.MAX_VALUE;
        this.relay = offer == null ? null : offer.begin(id, job.choice());
        this.reporter = new Reporter(directories.environment(), directories.at(directory), this::entry, this);
        raiseMark(filled);
    }

    /** Returns once the destination is full, and throws only once nothing touches it any more. */
    void run(Pace pace) {
        Fill fill = new Fill(
                directories.environment(),
                events::add,
                this,
                pace,
                job.choice().id().blockBytes(),
                filled);
        Optional<Deadline> deadline = Deadline.current();
        events.add(new Fill.Start());
        // Not under the caller's deadline, whose passing would be blamed on a source.
        Threads.virtual("fill", () -> drive(fill, deadline));
        try {
            boolean _ = Futures.awaitOrCancel(fill.ended(), () -> events.add(new Fill.Stop(Failures.interrupted())));
        } catch (RuntimeException e) {
            reporter.close();
            throw e;
        } finally {
            hasEnded = true;
        }
        if (offer == null || relay == null) {
            reporter.close();
            return;
        }
        offer.keep(relay, reporter);
        // So that this node's address, too, leads readers to the version.
        for (Directory own : directories.own().stream().toList()) {
            Reporter here = new Reporter(directories.environment(), own, this::entry, this);
            offer.keep(relay, here);
            CompletableFuture<Boolean> _ = here.refresh();
        }
    }

    private void drive(Fill fill, Optional<Deadline> deadline) {
        for (boolean isStopping = false; !fill.isOver(); ) {
            Duration left =
                    isStopping ? WAKE_UP : deadline.map(Deadline::remaining).orElse(WAKE_UP);
            Fill.Event event;
            if (!isStopping && (left.isZero() || directories.isNodeClosed())) {
                isStopping = true;
                event = new Fill.Stop(
                        left.isZero()
                                ? new ViceroyException(
                                        Kind.TIMEOUT,
                                        "version %d was still arriving"
                                                .formatted(job.choice().number()))
                                : Failures.nodeClosed());
            } else {
                event = nextEvent(Collections.min(List.of(left, WAKE_UP)));
            }
            if (event != null) {
                Faults.containStep(fill::receive, event, fill::recover);
            }
        }
    }

    private Fill.@Nullable Event nextEvent(Duration limit) {
        try {
            return events.poll(limit.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            return new Fill.Stop(Failures.interrupted());
        }
    }

    int filled() {
        return filled;
    }

    /** Returns the sources that have failed. */
    Map<UUID, ViceroyException> losses() {
        return losses;
    }

    private Entry entry() {
        Fill.Status now = status;
        Choice choice = job.choice();
        return new Entry.Reader(
                id,
                name,
                choice.id(),
                System.nanoTime() - choice.committedNanos(),
                HOST,
                job.twin().key(),
                relay,
                now.progress(),
                now.unused(),
                now.lost());
    }

    @Override
    public CompletableFuture<Feed> open(List<Relay> relays, Map<UUID, ViceroyException> lost, Duration patience) {
        losses = lost;
        CompletableFuture<Feed> feed = new CompletableFuture<>();
        Futures.completeOn(
                Thread::startVirtualThread,
                feed,
                () -> DeltaFeed.around(PlannedFeed.open(job, relays, lost, patience), job, catchup, patience));
        return feed;
    }

    @Override
    public int stretchEnd(int from, long bytes) {
        return job.blocks().stretchEnd(from, Math.min(bytes, maxStretchBytes));
    }

    @Override
    public void raiseMark(int mark) {
        filled = mark;
        if (offer != null && relay != null) {
            offer.raiseMark(relay, mark);
        }
    }

    @Override
    public void report(Fill.Status latest) {
        status = latest;
        CompletableFuture<Boolean> _ = reporter.refresh();
    }

    @Override
    public void answered(List<Relay> sources) {
        tell(new Fill.Advised(sources));
    }

    @Override
    public void failed(ViceroyException cause) {
        tell(new Fill.Unadvised());
    }

    private void tell(Fill.Event event) {
        if (!hasEnded) {
            events.add(event);
        }
    }
}
