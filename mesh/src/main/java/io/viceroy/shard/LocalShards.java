package io.viceroy.shard;

import static io.viceroy.internal.runtime.Failures.misuse;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** The tensors that hold one rank's shards in this process: a plan's destination, or a source. Thread-safe. */
public final class LocalShards implements AutoCloseable {
    /** A cache line, and a multiple of every dtype's width, the six-bit ones' too. */
    private static final long ALIGNMENT_BYTES = 192;

    private final Viceroy node;
    private final Sharding sharding;
    private final Map<String, Tensor> tensors;
    private final List<Tensor> owned = new ArrayList<>();
    private final List<Export> exports = new ArrayList<>();
    private boolean closed;

    private LocalShards(Viceroy node, Sharding sharding, Map<String, Tensor> tensors) {
        this.node = node;
        this.sharding = sharding;
        this.tensors = tensors;
    }

    /** Returns a tensor of zeros for each shard. They are views of one allocation, which {@link #close} frees. */
    public static LocalShards allocate(Viceroy node, Sharding sharding) {
        Tensor memory = node.allocate(
                sharding.shards().values().stream().mapToLong(LocalShards::room).sum());
        LocalShards shards = new LocalShards(node, sharding, new HashMap<>());
        shards.owned.add(memory);
        long offset = 0;
        for (Map.Entry<String, Shard> entry : sharding.shards().entrySet()) {
            Shard shard = entry.getValue();
            shards.tensors.put(
                    entry.getKey(), memory.bytes(offset, shard.byteSize()).reshape(shard.dtype(), shard.shape()));
            offset += room(shard);
        }
        return shards;
    }

    private static long room(Shard shard) {
        return Math.ceilDiv(shard.byteSize(), ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
    }

    /**
     * Says that the node's tensors hold the shards of their names. They stay the caller's. A destination may be any view,
     * such as a part of a fused tensor or a transposed one.
     */
    public static LocalShards of(Viceroy node, Sharding sharding, Map<String, Tensor> tensors) {
        Map<String, Tensor> checked = new HashMap<>();
        sharding.shards().forEach((name, shard) -> {
            Tensor tensor = tensors.get(name);
            if (tensor == null) {
                throw misuse("no tensor was given for the shard '" + name + "'");
            }
            shard.checkHeldBy(name, tensor);
            checked.put(name, tensor);
        });
        return new LocalShards(node, sharding, checked);
    }

    public Sharding sharding() {
        return sharding;
    }

    public Tensor tensor(String name) {
        Tensor tensor = tensors.get(name);
        if (tensor == null) {
            throw misuse("this rank holds no shard of '" + name + "'");
        }
        return tensor;
    }

    /**
     * Lets peers find these shards with {@link RemoteShards#lookup}, and read them until this is closed. The tensors must
     * be contiguous. Nothing orders a reader against your writes: for that, use {@link ShardedVersions}.
     */
    public synchronized void publish(String name) {
        if (closed) {
            throw new ViceroyException(Kind.CLOSED, "the shards are closed");
        }
        List<Export> made = new ArrayList<>();
        try {
            Map<String, UUID> ids = new HashMap<>();
            tensors.forEach((each, tensor) -> {
                made.add(node.export(tensor));
                ids.put(each, made.getLast().handle().id());
            });
            owned.add(Manifests.publish(node, name, new RemoteShards.Manifest(sharding, ids)));
        } catch (RuntimeException e) {
            drop(made);
            throw e;
        }
        exports.addAll(made);
    }

    Map<String, Tensor> tensors() {
        return tensors;
    }

    Viceroy node() {
        return node;
    }

    /** Drops what was published, and frees what {@link #allocate} made. Closing twice is fine. */
    @Override
    public synchronized void close() {
        closed = true;
        try {
            drop(exports);
        } finally {
            owned.reversed().forEach(Tensor::close);
        }
    }

    private static void drop(List<Export> exports) {
        Futures.awaitUninterruptibly(CompletableFuture.allOf(exports.stream()
                .map(export -> export.dropAsync().toCompletableFuture())
                .toArray(CompletableFuture<?>[]::new)));
    }
}
