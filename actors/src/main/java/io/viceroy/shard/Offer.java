package io.viceroy.shard;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.internal.delta.RelayedDeltas;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.directory.Reporter;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Exports a reader's shards, so that other readers can take a version from them while it arrives and after. Thread-safe. */
final class Offer implements AutoCloseable {
    private final Viceroy node;
    private final UUID layout;
    private final RelayedDeltas deltas;
    private final List<Export> exports = new ArrayList<>();
    private final List<Tensor> buffers = new ArrayList<>();
    private final List<Reporter> reporters = new ArrayList<>();
    private final Tensor header;
    private final RemoteTensor headerHandle;
    private final RemoteTensor shardingHandle;
    private Metadata metadata = Metadata.NONE;
    private @Nullable Tensor metadataBuffer;
    private @Nullable RemoteTensor metadataHandle;
    private long stamp;
    private @Nullable VersionId version;
    private int mark;

    /** @param deltas the caller's to close, as a follower's copies share them */
    Offer(Viceroy node, Holding<Tensor> holding, RelayedDeltas deltas) {
        this.deltas = deltas;
        this.node = node;
        Geometry.Source offered = asSource(holding.sharding());
        this.layout = offered.key();
        try {
            long[] words = RelayHeader.of(holding, tensor -> {
                exports.add(node.export(tensor));
                return exports.getLast().handle().id();
            });
            header = node.allocate(DType.I64, words.length);
            buffers.add(header);
            header.copyFrom(words);
            headerHandle = node.export(header).handle();
            buffers.add(Manifests.bufferOf(node, Manifests.encode(offered.sharding())));
            shardingHandle = node.export(buffers.getLast()).handle();
        } catch (RuntimeException e) {
            free();
            throw e;
        }
    }

    /** Returns what a reader can offer, with the digest by which the directory knows that layout. */
    static Geometry.Source asSource(Sharding reader) {
        Sharding offered = reader.untied().alone().withoutCasts();
        return new Geometry.Source(Manifests.digest(offered), offered);
    }

    /** Takes back the version that was offered, and returns the relay of one that is about to arrive. */
    synchronized Relay begin(UUID id, Choice choice) {
        retract();
        if (!choice.metadata().equals(metadata)) {
            replaceMetadata(choice.metadata());
        }
        version = choice.id();
        return new Relay(id, layout, headerHandle, stamp, shardingHandle, choice.modelTensors(), metadataHandle);
    }

    private void replaceMetadata(Metadata next) {
        Tensor old = metadataBuffer;
        metadataBuffer = Manifests.bufferOf(node, next.toJson());
        metadataHandle = node.export(metadataBuffer).handle();
        metadata = next;
        if (old != null) {
            // A frozen reader may hold its export, and must not hold up this one.
            CompletableFuture<?> _ = CompletableFuture.runAsync(old::close, Thread::startVirtualThread);
        }
    }

    synchronized void raiseMark(Relay relay, int raised) {
        if (relay.stamp() == stamp) {
            mark = raised;
            deltas.handle().ifPresent(log -> RelayHeader.showLog(header, log));
            VarHandle.releaseFence();
            header.setLong(RelayHeader.word(mark, stamp), RelayHeader.MARK);
        }
    }

    RelayedDeltas deltas() {
        return deltas;
    }

    synchronized boolean hasAllOf(VersionId wanted) {
        return wanted.equals(version) && mark == Fill.FULL;
    }

    /** Keeps a relay's entry in a directory until the relay is retracted. */
    synchronized void keep(Relay relay, Reporter reporter) {
        if (relay.stamp() == stamp) {
            reporters.add(reporter);
        } else {
            reporter.close();
        }
    }

    /** Changes the stamp, after which the shards may be overwritten. It waits for no reader: they go on at another source. */
    synchronized void retract() {
        reporters.forEach(Reporter::close);
        reporters.clear();
        version = null;
        mark = 0;
        stamp = ThreadLocalRandom.current().nextLong();
        header.setLong(stamp, RelayHeader.STAMP);
        VarHandle.fullFence();
    }

    @Override
    public synchronized void close() {
        try {
            retract();
        } catch (ViceroyException ignored) {
            // The header has been closed, with the node or by an earlier call.
        }
        free();
    }

    /** Frees side by side, so that a frozen reader costs one timeout. */
    private void free() {
        Futures.awaitUninterruptibly(CompletableFuture.allOf(Stream.concat(
                        exports.stream().map(export -> export.dropAsync().toCompletableFuture()),
                        Stream.concat(buffers.stream(), Stream.ofNullable(metadataBuffer))
                                .map(buffer -> CompletableFuture.runAsync(buffer::close, Thread::startVirtualThread)))
                .toArray(CompletableFuture<?>[]::new)));
    }
}
