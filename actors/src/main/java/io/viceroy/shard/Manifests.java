package io.viceroy.shard;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.viceroy.Export;
import io.viceroy.Peer;
import io.viceroy.Viceroy;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A rank's description of its shards is JSON in a buffer that it publishes, so no message has to hold it. */
final class Manifests {
    /** Room for some millions of tensors. */
    private static final int MAX_BYTES = 256 << 20;

    private static final ObjectMapper JSON = JsonMapper.builder(JsonFactory.builder()
                    // Tensors' names are keys, and would flood the table of symbols.
                    .disable(JsonFactory.Feature.INTERN_FIELD_NAMES)
                    .build())
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .enable(DeserializationFeature.FAIL_ON_NULL_CREATOR_PROPERTIES)
            .build();

    private Manifests() {}

    /** Returns the published buffer, which the caller closes. */
    static Tensor publish(Viceroy node, String name, Object manifest) {
        return publishUntil(new CompletableFuture<>(), node, name, manifest);
    }

    /** The same, but the name is free again once a future has ended. */
    static Tensor publishUntil(CompletableFuture<?> end, Viceroy node, String name, Object manifest) {
        Tensor buffer = bufferOf(node, encode(manifest));
        try {
            Export export = node.publish(name, buffer);
            Futures.onEnd(end, (_, _) -> export.dropAsync());
            return buffer;
        } catch (RuntimeException e) {
            buffer.close();
            throw e;
        }
    }

    static Tensor bufferOf(Viceroy node, byte[] json) {
        Tensor buffer = node.allocate(json.length);
        buffer.copyFrom(json);
        return buffer;
    }

    /** Returns an id that equal manifests share. */
    static UUID digest(Object manifest) {
        return UUID.nameUUIDFromBytes(encode(manifest));
    }

    static Metadata metadata(Viceroy node, @Nullable RemoteTensor handle) {
        return handle == null ? Metadata.NONE : read(node, handle, Metadata.class);
    }

    static byte[] encode(Object manifest) {
        try {
            return JSON.writeValueAsBytes(manifest);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** @param absence what it means to the user if there is none */
    static RemoteTensor lookup(Peer peer, String name, String absence) {
        try {
            return peer.lookup(name);
        } catch (ViceroyException e) {
            throw e.kind() == Kind.NOT_FOUND
                    ? FailureDetails.at(new ViceroyException(e.kind(), absence), peer.address(), name)
                    : e;
        }
    }

    static <T> T read(Viceroy node, RemoteTensor handle, Class<T> type) {
        if (handle.byteSize() > MAX_BYTES) {
            throw notAManifest(handle, "it has more than " + MAX_BYTES + " bytes");
        }
        byte[] json = new byte[(int) handle.byteSize()];
        try (Tensor buffer = node.wrap(MemorySegment.ofArray(json))) {
            node.read(handle, buffer);
        }
        try {
            T manifest = JSON.readValue(json, type);
            if (manifest == null) {
                throw notAManifest(handle, "it is null");
            }
            return manifest;
        } catch (IOException e) {
            throw notAManifest(handle, Failures.words(e).lines().findFirst().orElse(""));
        }
    }

    private static ViceroyException notAManifest(RemoteTensor handle, String why) {
        return FailureDetails.at(
                new ViceroyException(Kind.MISUSE, "this does not describe a rank's shards: " + why),
                handle.owner(),
                handle.name());
    }
}
