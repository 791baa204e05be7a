package io.viceroy.shard;

import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.Viceroy;
import io.viceroy.internal.protocol.Commit;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** What all gathers know of one run of a publisher: which versions it holds, where they lie, and whether it is down. Thread-safe. */
final class RowSource {
    private static final Duration PAUSE_BETWEEN_PROBES = Duration.ofMillis(10);

    private final Viceroy node;
    private final Survey.Rank rank;
    private final Changes changes;
    private final Map<Long, CompletableFuture<Snapshot>> unpinned = new ConcurrentHashMap<>();
    private final SharedPins pins;
    private final AtomicBoolean isProbing = new AtomicBoolean();
    private volatile List<Long> numbers = List.of();
    private volatile @Nullable ViceroyException trouble;
    private volatile long heardNanos = System.nanoTime();
    private volatile long nextProbeNanos = System.nanoTime();
    private volatile long highest = -1;
    private Entry.@Nullable Publisher lastListed;

    RowSource(Viceroy node, Survey.Rank rank, Changes changes) {
        this.node = node;
        this.rank = rank;
        this.changes = changes;
        this.pins = new SharedPins(rank.publisher().versions());
    }

    /** Returns the rank as it was first surveyed, so its commits are out of date. */
    Survey.Rank rank() {
        return rank;
    }

    UUID id() {
        return rank.id();
    }

    RemoteVersions versions() {
        return rank.publisher().versions();
    }

    SharedPins pins() {
        return pins;
    }

    List<Long> numbers() {
        return numbers;
    }

    /** Returns whether the rank is known to have committed this number or a higher one. */
    boolean hasReached(long number) {
        return highest >= number;
    }

    /** Takes the directory's entry once, as a repeated one may list a version that has since been found gone. */
    synchronized void learn(Entry.Publisher listed) {
        if (!listed.equals(lastListed)) {
            lastListed = listed;
            learn(listed.commits().stream().map(Commit::number).toList());
        }
    }

    /** Takes news from the directory or from the rank itself, unless later news has come by the other way. */
    private synchronized void learn(List<Long> held) {
        long newest = held.stream().reduce(-1L, Math::max);
        if (newest >= highest) {
            highest = newest;
            setNumbers(held.stream().sorted().toList());
        }
    }

    synchronized void forget(long number) {
        pins.retire();
        setNumbers(numbers.stream().filter(held -> held != number).toList());
    }

    private void setNumbers(List<Long> held) {
        if (!held.equals(numbers)) {
            numbers = held;
            unpinned.keySet().retainAll(held);
            changes.announce();
        }
    }

    /**
     * Returns a snapshot that all gathers share. Its pin only finds the version's slot and stamp, and is given up at once:
     * the stamp alone keeps reads whole, and so the publisher waits for nobody.
     */
    CompletableFuture<Snapshot> unpinned(long number) {
        CompletableFuture<Snapshot> known = unpinned.get(number);
        return known != null && !known.isCompletedExceptionally()
                ? known
                : unpinned.compute(
                        number, (_, old) -> old == null || old.isCompletedExceptionally() ? find(number) : old);
    }

    private CompletableFuture<Snapshot> find(long number) {
        CompletableFuture<Snapshot> found = new CompletableFuture<>();
        Futures.completeOn(Thread::startVirtualThread, found, () -> {
            Snapshot snapshot = versions().at(number);
            ShardHook.UNPIN.of(snapshot).run();
            return snapshot;
        });
        return found;
    }

    boolean isUp() {
        return trouble == null;
    }

    Optional<ViceroyException> trouble() {
        return Optional.ofNullable(trouble);
    }

    /** Returns whether the rank is up, or may be only slow. */
    boolean mayAnswer() {
        ViceroyException cause = trouble;
        return cause == null || cause.kind() == Kind.TIMEOUT;
    }

    /** Has gathers avoid the rank until a probe has succeeded. */
    void markDown(ViceroyException cause) {
        setTrouble(cause);
        probe();
    }

    private synchronized void setTrouble(@Nullable ViceroyException cause) {
        boolean wasUp = isUp();
        trouble = cause;
        if (wasUp != isUp()) {
            changes.announce();
        }
    }

    /** Notes that a read from this rank has succeeded. */
    void noteHeard() {
        heardNanos = System.nanoTime();
    }

    boolean isSilentSince(long nanos) {
        return heardNanos - nanos < 0;
    }

    /** Returns whether a failure may be this rank's. */
    boolean isNamedBy(ViceroyException failure) {
        return failure.peer().map(versions().owner()::equals).orElse(true);
    }

    /**
     * Finds out in the background whether the rank is up and what it holds, unless that is under way or has just been
     * done. A probe has the node's whole timeout, so that even a late answer brings the rank back.
     */
    void probe() {
        long startNanos = System.nanoTime();
        if (startNanos - nextProbeNanos < 0 || !isProbing.compareAndSet(false, true)) {
            return;
        }
        CompletableFuture<Boolean> answered = new CompletableFuture<>();
        Futures.onEnd(answered, (_, failure) -> {
            nextProbeNanos = System.nanoTime() + PAUSE_BETWEEN_PROBES.toNanos();
            isProbing.set(false);
            if (failure == null) {
                noteHeard();
                setTrouble(null);
            } else if (isSilentSince(startNanos)) {
                setTrouble(Failures.typed(failure, Kind.PEER_LOST));
            }
        });
        Futures.completeOn(Thread::startVirtualThread, answered, () -> {
            learn(versions().numbers());
            readAStamp();
            return true;
        });
    }

    /** A rank whose control link answers may still be cut off on the data path. */
    private void readAStamp() {
        try (Tensor word = node.wrap(MemorySegment.ofArray(new long[1]), DType.I64, 1)) {
            node.read(ShardHook.STAMPS.of(versions()).slice(0, 0, 1), word);
        }
    }
}
