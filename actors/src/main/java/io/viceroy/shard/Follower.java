package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.tensor.Device;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the newest whole version of a set in local memory, for a service. A new version arrives beside the current one, and
 * takes its place without disturbing the requests that use the old. The follower rides out restarts of the publishers and of
 * the directory, and relays to other readers if its node listens. Thread-safe.
 *
 * {@snippet :
 * Follower policy = Follower.of(node, "policy", "trainer-0:7400").start();
 * try (LocalVersion version = policy.latest(Duration.ofSeconds(30))) {
 *     infer(version.tensor("lm_head"));
 * }
 * }
 */
public final class Follower implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(Follower.class);

    /** Shorter troubles are part of any launch or restart. */
    private static final Duration SILENT_TROUBLE = Duration.ofSeconds(3);

    /** What waiting cannot fix, so that those who wait for a version hear of it at once. */
    private static final Set<Kind> LASTING = Set.of(Kind.MISUSE, Kind.REFUSED, Kind.OUT_OF_RESOURCES, Kind.CLOSED);

    /** Shared, so that a version can be passed to {@link #after} of a follower that has replaced its own. */
    private static final AtomicLong ARRIVALS = new AtomicLong();

    static {
        ShardHook.IS_RECEIVING.provide(Follower.class, follower -> follower.isReceiving);
    }

    private final SetReader reader;
    private final Want want;
    private final FollowedCopies copies;
    private final Thread thread;
    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();

    /** Announces that a version has arrived, or the trouble has changed. */
    private final Changes changes = new Changes();

    private volatile @Nullable FollowedCopy current;

    private volatile @Nullable ViceroyException trouble;
    private volatile OptionalLong behindSinceNanos = OptionalLong.empty();

    /** Unlike the lag, this ends with a fetch that has failed. */
    private volatile boolean isReceiving;

    // These belong to the follower's thread.
    private @Nullable LastSync last;
    private @Nullable FollowedCopy lastFilled;
    private long troubleSinceNanos;
    private boolean hasWarned;

    private Follower(Builder builder) {
        reader = new SetReader(builder.node, builder.name, builder.address);
        want = new Want.Derived(builder.rule);
        copies = new FollowedCopies(builder.node, builder.name, builder.device);
        thread = Threads.platform("follower", this::follow);
    }

    /**
     * Begins to declare a follower.
     *
     * @param address the {@code host:port} of the set's directory, of any of its ranks, or of a relay. None need be up yet
     */
    public static Builder of(Viceroy node, String name, String address) {
        return new Builder(
                requireNonNull(node, "node"), requireNonNull(name, "name"), requireNonNull(address, "address"));
    }

    /**
     * Takes the current version, which costs no message and no lock. Before the first has arrived, this waits for it.
     *
     * @throws ViceroyException of the kind {@code TIMEOUT}, which says what the follower is waiting for. It fails at once
     *     for what waiting cannot fix, such as a wrong token
     */
    public LocalVersion latest(Duration deadline) {
        return take(0, deadline);
    }

    /** Like {@link #latest}, but waits for a version that has arrived after the given one, which may have been closed. */
    public LocalVersion after(LocalVersion earlier, Duration deadline) {
        return take(requireNonNull(earlier, "earlier").arrival().serial(), deadline);
    }

    private LocalVersion take(long afterSerial, Duration limit) {
        Deadline deadline = Deadline.in(limit);
        while (true) {
            CompletableFuture<Boolean> next = changes.next();
            FollowedCopy copy = current;
            if (closed.isDone()) {
                throw reader.failure(Kind.CLOSED, "the follower is closed");
            }
            if (copy != null && copy.arrival().serial() > afterSerial) {
                Optional<LocalVersion> taken = copy.tryTake();
                // A copy that has been refilled meanwhile must not show its version before that is current.
                if (taken.isPresent() && copy.equals(current)) {
                    return taken.get();
                }
                taken.ifPresent(LocalVersion::close);
            } else {
                await(next, deadline);
            }
        }
    }

    private void await(CompletableFuture<Boolean> next, Deadline deadline) {
        ViceroyException cause = trouble;
        if (cause != null && LASTING.contains(cause.kind())) {
            throw FailureDetails.at(
                    new ViceroyException(cause.kind(), cause.reason(), cause),
                    cause.peer().orElse(reader.surveyor().directory().toString()),
                    reader.name());
        }
        Duration left = deadline.call(() -> Deadline.current().orElseThrow().remaining());
        boolean _ = Futures.await(
                next,
                left,
                () -> reader.failure(Kind.TIMEOUT, "no new version has arrived within " + deadline + obstacle(cause)));
    }

    private String obstacle(@Nullable ViceroyException cause) {
        if (cause != null) {
            return ": " + cause.reason();
        }
        return lag().isZero() ? "" : ": one is still arriving, or waits for older ones to be closed";
    }

    /** Returns how long ago the current version was committed, unless none has arrived yet. The hosts' clocks need not agree. */
    public Optional<Duration> age() {
        return Optional.ofNullable(current)
                .map(copy -> Duration.ofNanos(System.nanoTime() - copy.arrival().committedNanos()));
    }

    /** Returns for how long a newer version than the current one has been known to exist, which is zero if none is. */
    public Duration lag() {
        OptionalLong since = behindSinceNanos;
        return since.isEmpty() ? Duration.ZERO : Duration.ofNanos(System.nanoTime() - since.getAsLong());
    }

    String name() {
        return reader.name();
    }

    Optional<Long> number() {
        return Optional.ofNullable(current).map(copy -> copy.arrival().number());
    }

    private void follow() {
        boolean looksAtOnce = true;
        while (!closed.isDone() && (trouble == null || trouble.kind() != Kind.CLOSED)) {
            try {
                Survey survey = looksAtOnce
                        ? reader.surveyor().now()
                        : reader.surveyor().next();
                looksAtOnce = false;
                Choice choice = reader.chooser()
                        .choose(survey, want, last == null ? Wish.latest(null) : Wish.after(last.newest(), last));
                isReceiving = true;
                fetch(choice);
                looksAtOnce = true;
                note(null);
            } catch (Chooser.NoChoice e) {
                note(e.isOnlyEarly ? null : reader.failure(Kind.NOT_FOUND, e.reason()));
            } catch (InterruptedException e) {
                return;
            } catch (RuntimeException | OutOfMemoryError e) {
                looksAtOnce = false;
                reader.surveyor().lookAgainSoon();
                Faults.insist(this::note, Failures.typed(e, Kind.MISUSE));
            } finally {
                isReceiving = false;
            }
        }
    }

    private void fetch(Choice choice) throws InterruptedException {
        long startNanos = System.nanoTime();
        if (behindSinceNanos.isEmpty()) {
            // What kept this version from being found is over.
            note(null);
            behindSinceNanos = OptionalLong.of(startNanos);
        }
        FollowedCopy copy = copies.idle(choice.wanted());
        if (!copy.equals(lastFilled)) {
            reader.startAfresh();
        }
        lastFilled = copy;
        FollowedCopy old = current;
        long savedBytes = reader.fetch(choice, copy.shards(), old == null ? null : old.asBaseOf(copy));
        last = LastSync.of(reader.name(), choice, last);
        copy.becomeCurrent(new FollowedCopy.Arrival(
                ARRIVALS.incrementAndGet(),
                choice.number(),
                choice.committedNanos(),
                choice.metadata(),
                Duration.ofNanos(System.nanoTime() - startNanos),
                choice.sent().byteSize() - savedBytes));
        current = copy;
        behindSinceNanos = OptionalLong.empty();
        if (old != null) {
            old.release();
        }
        Optional<FollowedCopy> _ = copies.keepOneIdle(choice.wanted());
    }

    private void note(@Nullable ViceroyException cause) {
        if (trouble == null) {
            troubleSinceNanos = System.nanoTime();
            hasWarned = false;
        }
        trouble = cause;
        if (cause != null
                && !closed.isDone()
                && !hasWarned
                && System.nanoTime() - troubleSinceNanos > SILENT_TROUBLE.toNanos()) {
            hasWarned = true;
            log.warn("A follower gets no new version, and goes on trying: {}", cause.getMessage());
        }
        changes.announce();
    }

    /** Stops following and frees the memory, also that of versions which are still open. Closing twice is fine. */
    @Override
    public synchronized void close() {
        closed.complete(true);
        thread.interrupt();
        Threads.join(thread);
        changes.announce();
        copies.close();
    }

    /** Declares what a follower keeps, and where. Not thread-safe. */
    public static final class Builder {
        private final Viceroy node;
        private final String name;
        private final String address;
        private UnaryOperator<Sharding> rule = UnaryOperator.identity();
        private Device device = Device.HOST;

        private Builder(Viceroy node, String name, String address) {
            this.node = node;
            this.name = name;
            this.address = address;
        }

        /** Keeps what a rule makes of the model, such as {@code model -> model.columns(rank, 2)}, in place of all of it. */
        public Builder sharding(UnaryOperator<Sharding> rule) {
            this.rule = requireNonNull(rule, "rule");
            return this;
        }

        /** Keeps the versions on a CUDA device. */
        public Builder device(Device device) {
            this.device = requireNonNull(device, "device");
            return this;
        }

        /** Starts to follow, and returns at once. The follower runs until it or its node is closed, or the node's actor stops. */
        public Follower start() {
            Follower follower = new Follower(this);
            follower.thread.start();
            ShardHook.CLOSE_WITH_ACTOR.of(node).accept(follower::close, follower.closed);
            return follower;
        }
    }
}
