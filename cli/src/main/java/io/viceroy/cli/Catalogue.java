package io.viceroy.cli;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.viceroy.Peer;
import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Spelling;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * An owner's tensors, as the commands name them. A checkpoint's metadata travels among them, as JSON in a plain buffer
 * under the one name that safetensors lets no tensor have.
 */
final class Catalogue {
    private static final String METADATA = "__metadata__";
    private static final int MAX_METADATA_BYTES = 100_000_000;

    private final Viceroy node;
    private final Peer peer;

    Catalogue(Viceroy node, Address owner) {
        this.node = node;
        this.peer = node.peer(owner.toString());
    }

    static void publish(Viceroy node, Checkpoint checkpoint, Device device, Access access) throws IOException {
        if (checkpoint.tensors().containsKey(METADATA)) {
            throw new IOException("a tensor cannot be named '" + METADATA + "'");
        }
        if (!checkpoint.metadata().isEmpty()) {
            byte[] json = new JsonMapper().writeValueAsBytes(checkpoint.metadata());
            Tensor buffer = node.allocate(json.length);
            buffer.copyFrom(json);
            node.publish(METADATA, buffer);
        }
        checkpoint.tensors().forEach((name, tensor) -> node.publish(name, moved(node, tensor, device), access));
    }

    private static Tensor moved(Viceroy node, Tensor loaded, Device device) {
        if (device.equals(Device.HOST)) {
            return loaded;
        }
        try (loaded) {
            Tensor there = node.allocate(device, loaded.dtype(), loaded.shape());
            there.copyFrom(loaded);
            return there;
        }
    }

    List<RemoteTensor> tensors() {
        return peer.list().stream()
                .filter(tensor -> !tensor.name().equals(METADATA))
                .toList();
    }

    /** Returns the tensor or the view that {@code NAME[SLICE]} stands for. A name may itself end in brackets. */
    RemoteTensor select(String selector) {
        int bracket = selector.lastIndexOf('[');
        if (bracket < 1 || !selector.endsWith("]")) {
            return lookup(selector);
        }
        return find(selector)
                .orElseGet(() -> lookup(selector.substring(0, bracket))
                        .slice(selector.substring(bracket + 1, selector.length() - 1)));
    }

    private RemoteTensor lookup(String name) {
        try {
            return peer.lookup(name);
        } catch (ViceroyException e) {
            if (e.kind() != ViceroyException.Kind.NOT_FOUND) {
                throw e;
            }
            List<String> names = tensors().stream().map(RemoteTensor::name).toList();
            throw new ViceroyException(e.kind(), e.reason() + Spelling.suggestion(name, names), e)
                    .at(peer.address(), name);
        }
    }

    Map<String, String> metadata() throws IOException {
        Optional<RemoteTensor> published = find(METADATA);
        if (published.isEmpty()) {
            return Map.of();
        }
        if (published.get().byteSize() > MAX_METADATA_BYTES) {
            throw new IOException(published.get() + " is too large to be metadata");
        }
        try (Tensor buffer = node.read(published.get())) {
            byte[] json = new byte[(int) buffer.byteSize()];
            buffer.copyTo(json);
            Map<String, String> metadata = new JsonMapper().readValue(json, new TypeReference<>() {});
            if (metadata == null || metadata.containsValue(null)) {
                throw new IOException(published.get() + " is not a JSON map of texts");
            }
            return metadata;
        } catch (JsonProcessingException e) {
            throw new IOException(published.get() + " is not a JSON map of texts: " + e.getOriginalMessage(), e);
        }
    }

    private Optional<RemoteTensor> find(String name) {
        try {
            return Optional.of(peer.lookup(name));
        } catch (ViceroyException e) {
            if (e.kind() == ViceroyException.Kind.NOT_FOUND) {
                return Optional.empty();
            }
            throw e;
        }
    }
}
