package io.viceroy.shard;

import io.viceroy.Batch;
import io.viceroy.Deadline;
import io.viceroy.Snapshot;
import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.internal.directory.Feed;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.directory.SourceLost;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.snapshot.PinnedSlot;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Address;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A relay, or a publisher's pinned slot, from which a {@link PlannedFeed} reads. Either has shards, and a stamp that vouches for them. */
final class OpenSource implements AutoCloseable {
    private final Viceroy node;
    private final UUID id;
    private final Holding<RemoteTensor> holding;

    /** The stamp and, for a relay, its fill mark and where its deltas are. */
    private final RemoteTensor polled;

    private final long stamp;
    private final @Nullable Snapshot pin;
    private final @Nullable Publisher publisher;
    private final long[] seen;
    private final Tensor seenTensor;
    private final AtomicBoolean hasUncheckedReads = new AtomicBoolean();
    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();

    private OpenSource(
            Viceroy node,
            UUID id,
            Holding<RemoteTensor> holding,
            RemoteTensor polled,
            long stamp,
            @Nullable Snapshot pin,
            @Nullable Publisher publisher) {
        this.node = node;
        this.id = id;
        this.holding = holding;
        this.polled = polled;
        this.stamp = stamp;
        this.pin = pin;
        this.publisher = publisher;
        this.seen = new long[(int) polled.layout().elementCount()];
        this.seenTensor = node.wrap(MemorySegment.ofArray(seen), DType.I64, seen.length);
    }

    static OpenSource of(Viceroy node, Relay relay, Sharding sharding) {
        OpenSource source = new OpenSource(
                node,
                relay.id(),
                RelayHeader.read(node, relay, sharding),
                relay.header().slice(0, 0, RelayHeader.POLLED_WORDS),
                relay.stamp(),
                null,
                null);
        ShardHook.DIRECTORIES.of(node).readRelay(Address.parse(relay.header().owner()), source.closed);
        return source;
    }

    static OpenSource of(Viceroy node, Survey.Rank rank, long number) {
        Snapshot pin = rank.publisher().versions().at(number);
        try {
            PinnedSlot slot = ShardHook.SLOT.of(pin);
            return new OpenSource(
                    node,
                    rank.id(),
                    rank.publisher().holding().map(slot.handleOf()),
                    slot.stamp(),
                    slot.expected(),
                    pin,
                    rank.publisher());
        } catch (RuntimeException e) {
            pin.close();
            throw e;
        }
    }

    /** Makes blocking calls to a source, and blames it if they fail or are late. */
    static <T> T within(Duration patience, UUID source, Supplier<T> calls) {
        try {
            return Deadline.in(patience).call(calls);
        } catch (ViceroyException e) {
            throw SourceLost.blame(source, e);
        }
    }

    /** The same, for a question about the way to this source. */
    <T> T within(Duration patience, Function<RemoteTensor, T> question) {
        return within(patience, id, () -> question.apply(polled));
    }

    /** The same, for reads that no stamp has to vouch for. */
    void run(Batch batch, Duration patience) {
        boolean _ = within(patience, id, () -> {
            batch.run();
            return true;
        });
    }

    UUID id() {
        return id;
    }

    Sharding sharding() {
        return holding.sharding();
    }

    boolean isRelay() {
        return publisher == null;
    }

    Optional<Publisher> publisher() {
        return Optional.ofNullable(publisher);
    }

    /** Returns the log of deltas that a relay had at the last check. */
    Optional<RemoteTensor> relaysLog() {
        return isRelay() ? RelayHeader.log(seen, polled) : Optional.empty();
    }

    /** Starts the reads that a plan has for this source, whose rank in that plan is given. */
    Feed.Read read(ReshardPlan plan, int rank, Holding<Tensor> destination, Duration patience) {
        Feed.Read read = start(batch -> plan.addReads(rank, holding, destination, batch::read), patience);
        return new Feed.Read(read.end().thenRun(() -> hasUncheckedReads.set(true)), read.cancel());
    }

    /** Vouches for the reads that have ended, and returns the fill mark. */
    CompletableFuture<Integer> check(Duration patience) {
        boolean isPublisher = !isRelay();
        if (!hasUncheckedReads.getAndSet(false) && isPublisher) {
            return CompletableFuture.completedFuture(Fill.FULL);
        }
        return start(batch -> batch.read(polled, seenTensor), patience).end().thenApply(_ -> {
            if (seen[RelayHeader.STAMP] != stamp) {
                ViceroyException overtaken =
                        new ViceroyException(Kind.OVERTAKEN, "the version was overtaken by a newer one");
                throw SourceLost.blame(id, FailureDetails.at(overtaken, polled.owner(), null));
            }
            return isPublisher ? Fill.FULL : RelayHeader.mark(seen[RelayHeader.MARK], stamp);
        });
    }

    /** Never throws, as the caller must hear of the end of every other read that it has begun. */
    private Feed.Read start(Consumer<Batch> parts, Duration patience) {
        try {
            Batch batch = node.batch();
            parts.accept(batch);
            Transfer transfer = batch.submit(patience);
            return new Feed.Read(
                    transfer.completion().toCompletableFuture().exceptionally(failure -> {
                        throw SourceLost.blame(id, failure);
                    }),
                    transfer::cancel);
        } catch (RuntimeException | OutOfMemoryError e) {
            return new Feed.Read(CompletableFuture.failedFuture(SourceLost.blame(id, e)), () -> {});
        }
    }

    @Override
    public void close() {
        closed.complete(true);
        if (pin != null) {
            pin.close();
        }
        seenTensor.close();
    }
}
