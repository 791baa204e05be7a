package io.viceroy.cli;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.viceroy.Batch;
import io.viceroy.Export;
import io.viceroy.Peer;
import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.memory.number.Cast;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Spelling;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Gatherers;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An owner's tensors, as the commands name them. A checkpoint's metadata travels among them, as JSON in a plain buffer
 * under the one name that safetensors lets no tensor have.
 */
final class NamedTensors implements Catalog<RemoteTensor> {
    private static final String METADATA = "__metadata__";
    private static final int MAX_METADATA_BYTES = 100_000_000;

    /** Published while the tensors are not all there. It sorts first, so it is on the first page of any partial list. */
    private static final String LOADING = "!viceroy.loading";

    private static final String SHARDING_SUFFIX = "/sharding";
    private static final int MAX_MANIFEST_BYTES = 256 << 20;
    private static final int PARTS_PER_BATCH = 1024;

    /** What {@code LocalShards} publishes. Sharded versions publish a bare {@link Sharding}. */
    @JsonIgnoreProperties(ignoreUnknown = true)
    record ShardsManifest(@Nullable Sharding sharding) {}

    interface Source {
        Checkpoint read() throws IOException;
    }

    private final Viceroy node;
    private final Peer peer;
    private @Nullable List<RemoteTensor> listed;

    NamedTensors(Viceroy node, Address owner) {
        this.node = node;
        this.peer = node.peer(owner.toString());
    }

    /** Runs a publisher. The node listens meanwhile, so clients are told that it is not whole yet. */
    static void whileLoading(Viceroy node, ServingProcess.Publisher publisher) throws IOException {
        Export loading = node.publish(LOADING, node.allocate(0));
        publisher.publish(node);
        // After a failure the mark stays until the node has closed.
        loading.drop();
    }

    /**
     * Loads and publishes a checkpoint.
     *
     * @param dtype what its floating-point tensors are cast to, if anything
     */
    static void publish(Viceroy node, Source source, Device device, @Nullable DType dtype, Access access)
            throws IOException {
        whileLoading(node, _ -> {
            Checkpoint checkpoint = source.read();
            boolean moves = !device.equals(Device.HOST) || dtype != null;
            publish(
                    node,
                    checkpoint,
                    moves ? loaded -> moved(node, loaded, device, dtype) : UnaryOperator.identity(),
                    access);
            if (moves) {
                // Its tensors have moved, but its files may still be mapped.
                checkpoint.close();
            }
        });
    }

    static void checkNames(Checkpoint checkpoint) throws IOException {
        if (checkpoint.tensors().containsKey(METADATA)) {
            throw new IOException("a tensor cannot be named '" + METADATA + "': rename that array");
        }
    }

    private static void publish(Viceroy node, Checkpoint checkpoint, UnaryOperator<Tensor> place, Access access)
            throws IOException {
        checkNames(checkpoint);
        if (!checkpoint.metadata().isEmpty()) {
            byte[] json = new JsonMapper().writeValueAsBytes(checkpoint.metadata());
            Tensor buffer = node.allocate(json.length);
            buffer.copyFrom(json);
            node.publish(METADATA, buffer);
        }
        for (Map.Entry<String, Tensor> each : checkpoint.tensors().entrySet()) {
            try {
                node.publish(each.getKey(), place.apply(each.getValue()), access);
            } catch (ViceroyException e) {
                throw new IOException("cannot publish the tensor '" + each.getKey() + "': " + e.reason(), e);
            }
        }
    }

    private static Tensor moved(Viceroy node, Tensor loaded, Device device, @Nullable DType dtype) {
        try (loaded) {
            Tensor there = node.allocate(
                    device, dtype == null ? loaded.dtype() : Cast.dtypeAfter(loaded.dtype(), dtype), loaded.shape());
            there.casting().copyFrom(loaded);
            return there;
        }
    }

    /** Asks the owner only once. */
    List<RemoteTensor> tensors() {
        if (listed == null) {
            listed = peer.list().stream()
                    .filter(tensor -> !isShardingOfASet(tensor))
                    .toList();
        }
        if (listed.stream().anyMatch(tensor -> tensor.name().equals(LOADING))) {
            throw FailureDetails.at(
                    new ViceroyException(
                            ViceroyException.Kind.NOT_FOUND,
                            "it is still loading its files: try again once it has printed 'ready'"),
                    peer.address(),
                    null);
        }
        return listed.stream().filter(tensor -> !tensor.name().equals(METADATA)).toList();
    }

    private boolean isShardingOfASet(RemoteTensor tensor) {
        String name = tensor.name();
        int setLength = name.length() - SHARDING_SUFFIX.length();
        return setLength > 0
                && name.endsWith(SHARDING_SUFFIX)
                && publishesSet(name.substring(0, setLength))
                && firstManifest(List.of(tensor)).isPresent();
    }

    /** Returns whether the owner itself publishes a set. Its directory may list those of other nodes too. */
    boolean publishesSet(String name) {
        try {
            var _ = peer.versions(name);
            return true;
        } catch (ViceroyException e) {
            if (e.kind() != ViceroyException.Kind.NOT_FOUND) {
                throw e;
            }
            return false;
        }
    }

    void refuseShards(List<RemoteTensor> tensors) throws IOException {
        Optional<RemoteTensor> manifest = firstManifest(tensors);
        if (manifest.isPresent()) {
            throw new IOException(("%s has shards without versions, which '%s' describes and get cannot read."
                            + " Name the tensors that you want, or read the shards from Java")
                    .formatted(peer.address(), manifest.get().name()));
        }
    }

    /** Returns the first of these that is not a tensor of the user's, but the JSON that describes a rank's shards. */
    private Optional<RemoteTensor> firstManifest(List<RemoteTensor> tensors) {
        return tensors.stream()
                .filter(each -> each.dtype() == DType.U8 && each.layout().rank() == 1)
                .filter(each -> each.byteSize() > 0 && each.byteSize() <= MAX_MANIFEST_BYTES)
                .gather(Gatherers.windowFixed(PARTS_PER_BATCH))
                .flatMap(this::beginningWithBrace)
                .filter(buffer -> isManifest(bytesOf(buffer)))
                .findFirst();
    }

    private Stream<RemoteTensor> beginningWithBrace(List<RemoteTensor> buffers) {
        byte[] firstBytes = new byte[buffers.size()];
        try (Tensor local = node.allocate(firstBytes.length)) {
            Batch batch = node.batch();
            for (int i = 0; i < firstBytes.length; i++) {
                batch.read(buffers.get(i).bytes(0, 1), local.bytes(i, 1));
            }
            batch.run();
            local.copyTo(firstBytes);
        }
        return IntStream.range(0, firstBytes.length)
                .filter(i -> firstBytes[i] == '{')
                .mapToObj(buffers::get);
    }

    private static boolean isManifest(byte[] json) {
        JsonMapper mapper = new JsonMapper();
        try {
            return mapper.readValue(json, ShardsManifest.class).sharding() != null
                    || mapper.readValue(json, Sharding.class) != null;
        } catch (IOException _) {
            return false;
        }
    }

    @Override
    public Map<String, RemoteTensor> matching(String pattern) throws IOException {
        Map<String, RemoteTensor> byName = new LinkedHashMap<>();
        tensors().forEach(tensor -> byName.put(tensor.name(), tensor));
        Map<String, RemoteTensor> matches = NamePattern.matching(pattern, byName, peer.address());
        refuseShards(List.copyOf(matches.values()));
        return matches;
    }

    @Override
    public RemoteTensor lookup(String name) {
        try {
            return peer.lookup(name);
        } catch (ViceroyException e) {
            if (e.kind() != ViceroyException.Kind.NOT_FOUND) {
                throw e;
            }
            List<String> names = tensors().stream().map(RemoteTensor::name).toList();
            String suggestion = publishesSet(name) ? WantedVersion.suggestion(name) : Spelling.suggestion(name, names);
            throw FailureDetails.at(new ViceroyException(e.kind(), e.reason() + suggestion, e), peer.address(), name);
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
        try {
            Map<String, String> metadata =
                    new JsonMapper().readValue(bytesOf(published.get()), new TypeReference<>() {});
            if (metadata == null || metadata.containsValue(null)) {
                throw new IOException(published.get() + " is not a JSON map of texts");
            }
            return metadata;
        } catch (JsonProcessingException e) {
            throw new IOException(published.get() + " is not a JSON map of texts: " + e.getOriginalMessage(), e);
        }
    }

    private byte[] bytesOf(RemoteTensor remote) {
        try (Tensor buffer = node.read(remote)) {
            byte[] bytes = new byte[(int) buffer.byteSize()];
            buffer.copyTo(bytes);
            return bytes;
        }
    }

    @Override
    public Optional<RemoteTensor> find(String name) {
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
