package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Objects.requireNonNull;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.internal.delta.RelayedDeltas;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The tensors that hold one rank's shards in this process: a plan's destination, or a source. Thread-safe. */
public final class LocalShards implements AutoCloseable {
    /** A cache line, and a multiple of every dtype's width, the six-bit ones' too. */
    private static final long ALIGNMENT_BYTES = 192;

    static {
        ShardHook.HAND_OVER.provide(LocalShards.class, shards -> {
            LastSync last = shards.lastSync;
            return successor -> ((LocalShards) successor).lastSync = last;
        });
    }

    private record Filled(String name, long number) {}

    private final Viceroy node;
    private final Holding<Tensor> holding;
    private final List<Tensor> owned = new ArrayList<>();
    private final List<Export> exports = new ArrayList<>();
    private volatile @Nullable LastSync lastSync;
    private volatile @Nullable Filled filled;
    private final AtomicBoolean isBeingFilled = new AtomicBoolean();
    private final AtomicLong overwrites = new AtomicLong();
    private volatile @Nullable Offer offer;
    private @Nullable RelayedDeltas ownDeltas;
    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();

    private LocalShards(Viceroy node, Holding<Tensor> holding) {
        this.node = node;
        this.holding = holding;
    }

    /** Returns a contiguous tensor of zeros for each shard. They are views of one allocation, which {@link #close} frees. */
    public static LocalShards allocate(Viceroy node, Sharding sharding) {
        return allocate(node, sharding, Device.HOST);
    }

    /** The same, on the host or on a CUDA device. */
    public static LocalShards allocate(Viceroy node, Sharding sharding, Device device) {
        requireNonNull(node, "node");
        requireNonNull(sharding, "sharding");
        List<Layout> stacks =
                sharding.groups().stream().map(Sharding.Group::stackLayout).toList();
        long[] starts = new long[stacks.size() + 1];
        for (int group = 0; group < stacks.size(); group++) {
            starts[group + 1] =
                    starts[group] + Math.ceilDiv(stacks.get(group).byteSize(), ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
        }
        Tensor memory = node.allocate(device, DType.U8, starts[stacks.size()]);
        LocalShards shards = new LocalShards(node, Holding.stacked(sharding, group -> {
            Layout stack = stacks.get(group);
            return memory.bytes(starts[group], stack.byteSize()).reshape(stack.dtype(), stack.shape());
        }));
        shards.owned.add(memory);
        return shards;
    }

    /**
     * Says that the node's tensors hold the shards of their names. They stay the caller's. A destination may be any view,
     * such as a part of a fused tensor or a transposed one. A plan has a read for each tensor and each rank that gives to
     * it, so for many thousands of tensors prefer {@link #allocate}.
     */
    public static LocalShards of(Viceroy node, Sharding sharding, Map<String, Tensor> tensors) {
        requireNonNull(node, "node");
        requireNonNull(sharding, "sharding");
        requireNonNull(tensors, "tensors");
        Map<String, Tensor> checked = new HashMap<>();
        sharding.forEach((name, shard) -> {
            Tensor tensor = tensors.get(name);
            if (tensor == null) {
                throw misuse("no tensor was given for the shard '" + name + "'");
            }
            if (tensor.dtype() != shard.dtype() || !Arrays.equals(tensor.shape(), shard.shape())) {
                throw misuse("'%s' is %s, but its shard %s needs %s"
                        .formatted(name, tensor.layout(), shard, shard.layout()));
            }
            checked.put(name, tensor);
        });
        return new LocalShards(node, Holding.apart(sharding, name -> requireNonNull(checked.get(name))));
    }

    /** Returns which box of each global tensor is held here. */
    public Sharding sharding() {
        return holding.sharding();
    }

    /** Returns the memory of one shard, which is not a copy. */
    public Tensor tensor(String name) {
        sharding().position(name);
        return holding.tensors().apply(name);
    }

    /**
     * Copies each shard's box out of whole tensors, given by their global names. Of the tensors of
     * {@link io.viceroy.file.Checkpoint#map}, this reads only those boxes. A tied weight is filled from the first of its
     * global names that is there.
     *
     * @throws ViceroyException of the kind {@code MISUSE}, before any shard has changed. It lists the tensors that are
     *     missing, have another shape, or have another dtype and the sharding does not {@linkplain Sharding#casting() cast}
     */
    public void restore(Map<String, ? extends Tensor> tensors) {
        beginOverwrite();
        Restore.fill(holding, requireNonNull(tensors, "tensors"));
    }

    /**
     * Lets peers find these shards with {@link RemoteShards#lookup}, and read them until this is closed. The tensors must
     * be contiguous. Nothing orders a reader against your writes: for that, use {@link ShardedVersions}.
     */
    public synchronized void publish(String name) {
        requireNonNull(name, "name");
        checkOpen();
        List<Export> made = new ArrayList<>();
        try {
            Function<Tensor, UUID> export = tensor -> {
                made.add(node.export(tensor));
                return made.getLast().handle().id();
            };
            owned.add(Manifests.publish(node, name, RemoteShards.Manifest.of(holding, export)));
        } catch (RuntimeException e) {
            drop(made);
            throw e;
        }
        exports.addAll(made);
    }

    /**
     * Lends these shards to other readers: from now on, a {@link VersionSync} that was planned with one address offers each
     * version to them, while it arrives and until the next begins to. The node must listen, and the tensors must be
     * contiguous. Call {@link #retract} before you change a shard yourself. A version that is cast on its way is not
     * offered.
     */
    public synchronized LocalShards relay() {
        checkOpen();
        if (offer == null) {
            ownDeltas = new RelayedDeltas(ShardHook.DELTAS.of(node));
            relayWith(ownDeltas);
        }
        return this;
    }

    /** @param deltas the caller's to close */
    synchronized void relayWith(RelayedDeltas deltas) {
        ShardHook.CLOSE_WITH_ACTOR.of(node).accept(this::stopRelaying, closed);
        offer = new Offer(node, holding, deltas);
    }

    private synchronized void stopRelaying() {
        CompletableFuture<?> freed = ownDeltas == null ? CompletableFuture.completedFuture(true) : ownDeltas.close();
        try (Offer _ = offer) {
            offer = null;
        }
        Futures.awaitUninterruptibly(freed);
    }

    /** Stops offering the present version, so that the shards may be changed. This waits for no reader. */
    public void retract() {
        Offer offered = offer;
        if (offered != null) {
            offered.retract();
        }
    }

    private void checkOpen() {
        if (closed.isDone()) {
            throw new ViceroyException(Kind.CLOSED, "the shards are closed");
        }
    }

    Holding<Tensor> holding() {
        return holding;
    }

    boolean isOnHost() {
        List<Tensor> stacks = holding.stacks();
        return (stacks != null ? stacks.stream() : sharding().names().stream().map(holding.tensors()))
                .allMatch(tensor -> tensor.device().equals(Device.HOST));
    }

    /** Returns the version of a set that these shards were last filled with. They may have been changed since. */
    Catchup.@Nullable Base base(String name) {
        Filled last = filled;
        return last != null && last.name.equals(name) ? new Catchup.Base(last.number, holding) : null;
    }

    void filledWith(String name, long number) {
        filled = new Filled(name, number);
    }

    /** Ends every claim that these shards hold some version. */
    void beginOverwrite() {
        overwrites.incrementAndGet();
        retract();
    }

    long overwrites() {
        return overwrites.get();
    }

    /** Returns whether all of a version is on offer, which vouches that the shards have not been changed since. */
    boolean relays(VersionId version) {
        Offer offered = offer;
        return offered != null && offered.hasAllOf(version);
    }

    /** Runs a sync, unless another is running. */
    <T> T filling(Supplier<T> sync) {
        if (!isBeingFilled.compareAndSet(false, true)) {
            throw misuse("another sync is filling this destination");
        }
        try {
            return sync.get();
        } finally {
            isBeingFilled.set(false);
        }
    }

    /** The destination keeps this, so that it outlasts a new plan. */
    @Nullable
    LastSync lastSync(String name) {
        LastSync last = lastSync;
        return last != null && last.name().equals(name) ? last : null;
    }

    @Nullable
    Offer offer() {
        return offer;
    }

    void synced(LastSync sync) {
        lastSync = sync;
    }

    Viceroy node() {
        return node;
    }

    /** Drops what was published, and frees what {@link #allocate} made. Closing twice is fine. */
    @Override
    public synchronized void close() {
        closed.complete(true);
        try {
            try {
                drop(exports);
            } finally {
                stopRelaying();
            }
        } finally {
            closeAll(owned.reversed().iterator());
        }
    }

    /** A manifest that a frozen reader holds must not keep the shards' memory from being freed. */
    private static void closeAll(Iterator<Tensor> tensors) {
        if (tensors.hasNext()) {
            try {
                tensors.next().close();
            } finally {
                closeAll(tensors);
            }
        }
    }

    private static void drop(List<Export> exports) {
        Futures.awaitUninterruptibly(CompletableFuture.allOf(exports.stream()
                .map(export -> export.dropAsync().toCompletableFuture())
                .toArray(CompletableFuture<?>[]::new)));
    }
}
