package io.viceroy.cli;

import io.viceroy.Peer;
import io.viceroy.SetInfo;
import io.viceroy.Viceroy;
import io.viceroy.file.TensorWriter;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "get",
        description = "Reads tensors, or slices of them, into a file.",
        footer = "%nExample: viceroy get 127.0.0.1:7400 'w[0:128, 4:]' -o w.npy")
final class GetCommand extends ClientCommand {
    @Parameters(
            index = "1..*",
            paramLabel = "NAME[SLICE]",
            description =
                    "A tensor's name or a pattern such as 'layers.0.*', with an optional NumPy slice (default: all tensors).")
    List<String> selectors = new ArrayList<>();

    @Option(
            names = {"-o", "--output"},
            required = true,
            paramLabel = "FILE",
            description = "A .safetensors or .npy file. It is replaced only once every byte has arrived.")
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    Path file;

    @Option(
            names = "--versions",
            paramLabel = "NAME[@NUMBER]",
            description = "Read one whole version of this set: the latest, unless a number is given.")
    @Nullable
    String versions;

    @Override
    void run(Viceroy node) throws IOException {
        NamedTensors published = new NamedTensors(node, owner);
        Peer peer = node.peer(owner.toString());
        if (versions != null) {
            getVersion(node, WantedVersion.among(setsOnceLoaded(peer, published), versions, owner));
        } else if (selectors.isEmpty()) {
            getEverything(node, published, setsOnceLoaded(peer, published));
        } else if (namesATensor(published) || !published.tensors().isEmpty()) {
            getTensors(
                    node, published, List.copyOf(published.selectAll(selectors).values()));
        } else {
            getOnlySet(node, peer.sets());
        }
    }

    private static List<SetInfo> setsOnceLoaded(Peer peer, NamedTensors published) {
        // This fails while the owner is loading.
        var _ = published.tensors();
        return peer.sets();
    }

    /** Spares an owner of many tensors from listing them. */
    private boolean namesATensor(NamedTensors published) {
        return published.find(Selector.parse(selectors.getFirst()).name()).isPresent();
    }

    private void getEverything(Viceroy node, NamedTensors published, List<SetInfo> sets) throws IOException {
        List<RemoteTensor> tensors = published.tensors();
        if (tensors.isEmpty()) {
            getOnlySet(node, sets);
            return;
        }
        Optional<String> set =
                sets.stream().map(SetInfo::name).filter(published::publishesSet).findFirst();
        if (set.isPresent()) {
            throw new IOException(("%s has both tensors and the set '%s', so %s was not written."
                            + " Choose a set with --versions, or all the tensors with '*'")
                    .formatted(owner, set.get(), file));
        }
        published.refuseShards(tensors);
        getTensors(node, published, tensors);
    }

    private void getOnlySet(Viceroy node, List<SetInfo> sets) throws IOException {
        if (sets.isEmpty()) {
            throw new IOException("%s publishes no tensor and no set, so %s was not written".formatted(owner, file));
        }
        if (sets.size() > 1) {
            throw new IOException("%s has %d sets, such as '%s' and '%s': choose one with --versions"
                    .formatted(
                            owner, sets.size(), sets.get(0).name(), sets.get(1).name()));
        }
        getVersion(node, new WantedVersion(sets.getFirst().name(), OptionalLong.empty()));
    }

    private void getVersion(Viceroy node, WantedVersion wanted) throws IOException {
        new VersionDownload(node, owner, wanted, options.timeoutInForce()).into(file, selectors);
    }

    private void getTensors(Viceroy node, NamedTensors published, List<RemoteTensor> tensors) throws IOException {
        Map<String, Layout> layouts = new LinkedHashMap<>();
        tensors.forEach(tensor -> layouts.put(tensor.name(), tensor.layout()));
        long bytes = tensors.stream().mapToLong(RemoteTensor::byteSize).sum();
        try (TensorWriter writer = TensorWriter.create(file, layouts, published.metadata());
                ExitHook _ = new ExitHook(writer);
                ProgressBar _ = new ProgressBar(node, Counter.BYTES_READ, bytes)) {
            Download.run(node, tensors, writer);
            writer.commit();
        }
    }
}
