package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.Batch;
import io.viceroy.Viceroy;
import io.viceroy.internal.delta.BlockGrid;
import io.viceroy.internal.delta.Box;
import io.viceroy.internal.delta.Deltas;
import io.viceroy.internal.delta.Patcher;
import io.viceroy.internal.delta.RemoteLog;
import io.viceroy.internal.directory.SourceLost;
import io.viceroy.internal.protocol.Edge;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One try to bring a destination to a version by deltas, from the version that the reader holds. Thread-safe. */
final class Catchup {
    /** A smaller reader is done sooner than it could ask. */
    private static final long LEAST_BYTES = BlockGrid.LEAST_BLOCK_BYTES;

    /** Shards that were last filled with some version, and have the destination's sharding. They may be the destination. */
    record Base(long number, Holding<Tensor> shards) {}

    private final Viceroy node;
    private final Deltas deltas;
    private final VersionId version;
    private final Sharding sent;
    private final Holding<Tensor> destination;
    private final @Nullable Base base;
    private final boolean isPossible;
    private final boolean isRelay;
    private final Patcher patcher;
    private final Map<UUID, CompletableFuture<Optional<RemoteTensor>>> requests = new ConcurrentHashMap<>();

    /** What deltas have spared the reader, less what they have cost it. */
    private final AtomicLong savedBytes = new AtomicLong();

    /** @param sent the destination's shards in the version's own dtypes */
    Catchup(VersionId version, Sharding sent, LocalShards destination, @Nullable Base base, @Nullable Offer offer) {
        this.sent = sent;
        this.node = destination.node();
        this.deltas = ShardHook.DELTAS.of(node);
        this.version = version;
        this.destination = destination.holding();
        this.isPossible = deltas.policy() != Deltas.Policy.OFF
                && patchableBytes() >= Math.max(LEAST_BYTES, sent.byteSize() / 2)
                && destination.isOnHost();
        this.base = isPossible && base != null && base.number < version.number() ? base : null;
        this.isRelay = offer != null;
        this.patcher = new Patcher(
                deltas,
                version.number(),
                offer == null || this.base == null
                        ? null
                        : offer.deltas()
                                .step(
                                        version,
                                        this.base.number,
                                        sent.byteSize(),
                                        sent.names().size()));
    }

    private long patchableBytes() {
        return sent.equals(destination.sharding())
                ? sent.byteSize()
                : sent.names().stream()
                        .filter(this::isPatchable)
                        .mapToLong(name -> sent.shard(name).byteSize())
                        .sum();
    }

    /** A cast to a wider dtype can be undone, which gives the base back. */
    private boolean isPatchable(String name) {
        DType from = sent.shard(name).dtype();
        DType to = destination.sharding().shard(name).dtype();
        return from == to || from.bits() < to.bits();
    }

    boolean hasBase() {
        return base != null;
    }

    /** Returns whether the reader gains from deltas that come the same way as some export. This may have to connect. */
    boolean gainsFrom(RemoteTensor export) {
        return isPossible && deltas.policy().paysOver(node.explain(export).transport());
    }

    /** A relay takes deltas even where it gains nothing, as it cannot pass on what it has not taken. */
    boolean takesAnyDelta() {
        return isRelay && hasBase();
    }

    /** Asks publishers to make deltas of this version and of the next few, and does not wait. */
    void askFor(List<Publisher> publishers) {
        List<Edge> edges = edgesOf(destination.sharding());
        publishers.forEach(publisher -> requests.computeIfAbsent(publisher.id(), _ -> request(publisher, true, edges)));
    }

    private static List<Edge> edgesOf(Sharding reader) {
        return reader.groups().stream()
                .flatMap(group -> edgesOf(group.shard()))
                .distinct()
                .limit(Protocol.MAX_ITEMS)
                .toList();
    }

    private static Stream<Edge> edgesOf(Shard shard) {
        List<Long> shape = LongStream.of(shard.globalShape()).boxed().toList();
        return IntStream.range(0, shard.rank())
                .boxed()
                .flatMap(dimension -> LongStream.of(shard.start(dimension), shard.end(dimension))
                        .filter(position -> position > 0 && position < shape.get(dimension))
                        .mapToObj(position -> new Edge(shape, dimension, position)));
    }

    private CompletableFuture<Optional<RemoteTensor>> request(Publisher publisher, boolean asks, List<Edge> edges) {
        long from = base == null ? VersionedSet.NO_VERSION : base.number;
        return ShardHook.GET_DELTAS
                .of(publisher.versions())
                .apply(new Message.GetDeltas(0, publisher.id(), asks, from, version.blockBytes(), edges))
                .exceptionally(_ -> Optional.empty());
    }

    /** Returns a publisher's log, if it has one and says so in time. Reading in full will show what else is wrong. */
    Optional<RemoteTensor> findLog(Publisher publisher, Duration limit) {
        return Futures.await(requests.computeIfAbsent(publisher.id(), _ -> request(publisher, false, List.of()))
                .copy()
                .completeOnTimeout(Optional.empty(), limit.toNanos(), TimeUnit.NANOSECONDS));
    }

    /**
     * @param run the id of the publisher, or for a relay the version's run
     * @param reading runs each batch of reads
     */
    RemoteLog open(UUID run, RemoteTensor log, Consumer<Batch> reading) {
        RemoteLog.Reads reads = (spans, into) -> read(log, spans, into, reading);
        return new RemoteLog(run, log.byteSize(), reads, requireNonNull(base).number, version.number());
    }

    private boolean read(RemoteTensor log, List<RemoteLog.Span> spans, byte[] into, Consumer<Batch> reading) {
        try (Tensor buffer = node.wrap(MemorySegment.ofArray(into))) {
            Batch batch = node.batch();
            long filled = 0;
            for (RemoteLog.Span span : spans) {
                batch.read(log.bytes(span.start(), span.length()), buffer.bytes(filled, span.length()));
                filled += span.length();
            }
            reading.accept(batch);
            savedBytes.addAndGet(-filled);
            return true;
        } catch (RuntimeException e) {
            ViceroyException failure =
                    SourceLost.within(e).map(SourceLost::failure).orElseGet(() -> Failures.typed(e, Kind.PEER_LOST));
            if (failure.kind() == Kind.TIMEOUT
                    || failure.kind() == Kind.PEER_LOST
                    || failure.kind() == Kind.CANCELLED) {
                throw e;
            }
            // The source has freed its log, and may well still hold the version.
            return false;
        }
    }

    /** Patches what the logs have of some blocks, and returns the rest. This blocks, and an interrupt ends it. */
    List<Piece> patch(List<Blocks.Block> stretch, List<RemoteLog> logs) {
        List<Blocks.Block> untouched = new ArrayList<>();
        List<Blocks.Block> blocks = new ArrayList<>();
        stretch.forEach(block -> (isPatchable(block.name()) ? blocks : untouched).add(block));
        List<List<Box>> patched =
                patcher.patch(blocks.stream().map(this::toPatch).toList(), logs);
        List<Piece> rest = new ArrayList<>();
        for (int index = 0; index < blocks.size(); index++) {
            if (patched.get(index).isEmpty()) {
                untouched.add(blocks.get(index));
            } else {
                addGaps(blocks.get(index), patched.get(index), rest);
            }
        }
        rest.addAll(Blocks.piecesOf(untouched));
        return rest;
    }

    private Patcher.Block toPatch(Blocks.Block block) {
        return new Patcher.Block(
                sent.tensorOf(block.name()),
                block.cut().box().dtype(),
                block.cut().inGrid(),
                sent.shard(block.name()).box(),
                requireNonNull(base).shards.tensors().apply(block.name()),
                destination.tensors().apply(block.name()));
    }

    private void addGaps(Blocks.Block block, List<Box> patched, List<Piece> gaps) {
        Shard whole = block.cut().box();
        long bytes =
                patched.stream().mapToLong(box -> box.byteSize(whole.dtype())).sum();
        savedBytes.addAndGet(bytes);
        if (bytes < whole.byteSize()) {
            Tile.covering(
                            whole,
                            patched.stream()
                                    .map(box -> new Tiling.Holder(0, whole.with(box)))
                                    .toList())
                    .stream()
                    .filter(tile -> tile.replicas().isEmpty())
                    .forEach(tile -> gaps.add(new Piece(tile.box(), List.of(block.name()))));
        }
    }

    /** Counts what deltas have saved, once the destination is full, and returns it. It is negative if they were of no use. */
    long finish() {
        long saved = Math.min(savedBytes.get(), sent.byteSize());
        deltas.counters().add(Counter.BYTES_SAVED, Math.max(0, saved));
        return saved;
    }
}
