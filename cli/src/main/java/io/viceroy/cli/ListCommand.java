package io.viceroy.cli;

import io.viceroy.Peer;
import io.viceroy.SetInfo;
import io.viceroy.Viceroy;
import io.viceroy.internal.text.Printable;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.Shaped;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

@Command(
        name = "ls",
        description = "Lists the tensors and the sets that a node publishes.",
        footer = "%nExample: viceroy ls 127.0.0.1:7400")
final class ListCommand extends ClientCommand {
    private static final List<String> TENSOR_HEADINGS = List.of("NAME", "DTYPE", "SHAPE", "SIZE", "ACCESS");
    private static final int ADDRESSES_SHOWN = 4;

    record Row(String name, DType dtype, List<Long> shape) {
        static Row of(String name, Shaped<?> tensor) {
            return new Row(
                    name, tensor.dtype(), Arrays.stream(tensor.shape()).boxed().toList());
        }
    }

    @Option(names = "--json", description = "Print a JSON array with each tensor's name, dtype and shape.")
    boolean json;

    @Option(names = "--versions", paramLabel = "NAME", description = "List the tensors of this set.")
    @Nullable
    String versions;

    @Option(
            names = "--sets",
            description = "List only the sets. In JSON, each has its name, numbers, publishers and relays.")
    boolean onlySets;

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Override
    void run(Viceroy node) throws IOException {
        if (onlySets && versions != null) {
            throw new ParameterException(spec.commandLine(), "give either --sets or --versions");
        }
        List<RemoteTensor> tensors = new NamedTensors(node, owner).tensors();
        Peer peer = node.peer(owner.toString());
        if (versions != null) {
            listModel(SetModel.of(
                    node,
                    owner,
                    WantedVersion.named(peer.sets(), versions, owner).name()));
        } else if (json) {
            Output.json(
                    onlySets
                            ? peer.sets()
                            : tensors.stream()
                                    .map(each -> Row.of(each.name(), each))
                                    .toList());
        } else if (onlySets) {
            printSets(peer.sets());
        } else {
            printAll(tensors, peer);
        }
    }

    private void listModel(SetModel model) throws IOException {
        if (json) {
            Output.json(model.tensors().entrySet().stream()
                    .map(each -> Row.of(each.getKey(), each.getValue()))
                    .toList());
            return;
        }
        List<List<String>> rows = new ArrayList<>(List.of(TENSOR_HEADINGS));
        model.tensors().forEach((name, tensor) -> rows.add(cells(name, tensor, Access.READ)));
        Output.table(rows);
    }

    /** The tensors come first, since the sets may be in another node's directory, which may be down. */
    private static void printAll(List<RemoteTensor> tensors, Peer peer) {
        List<List<String>> rows = new ArrayList<>(List.of(TENSOR_HEADINGS));
        tensors.forEach(tensor -> rows.add(cells(tensor.name(), tensor, tensor.access())));
        if (!tensors.isEmpty()) {
            Output.table(rows);
        }
        List<SetInfo> sets = setsIfKnown(peer);
        if (!sets.isEmpty()) {
            System.out.print(tensors.isEmpty() ? "" : System.lineSeparator());
            printSets(sets);
        } else if (tensors.isEmpty()) {
            Output.table(rows);
        }
    }

    static List<SetInfo> setsIfKnown(Peer peer) {
        try {
            return peer.sets();
        } catch (ViceroyException e) {
            if (e.peer().filter(failed -> !failed.equals(peer.address())).isEmpty()) {
                throw e;
            }
            System.err.println("viceroy: no sets are listed: " + Printable.of(String.valueOf(e.getMessage())));
            return List.of();
        }
    }

    private static List<String> cells(String name, Shaped<?> tensor, Access access) {
        return List.of(
                name,
                tensor.dtype().name(),
                Arrays.toString(tensor.shape()),
                new Size(tensor.byteSize()).toString(),
                access.name());
    }

    static void printSets(List<SetInfo> sets) {
        List<List<String>> rows = new ArrayList<>();
        rows.add(List.of("SET", "VERSIONS", "PUBLISHERS", "RELAYS"));
        for (SetInfo set : sets) {
            rows.add(List.of(set.name(), joined(set.numbers()), some(set.publishers()), some(set.relays())));
        }
        Output.table(rows);
    }

    private static String some(List<String> addresses) {
        int more = addresses.size() - ADDRESSES_SHOWN;
        return more > 0 ? joined(addresses.subList(0, ADDRESSES_SHOWN)) + " and " + more + " more" : joined(addresses);
    }

    private static String joined(List<?> items) {
        return items.isEmpty() ? "-" : items.stream().map(String::valueOf).collect(Collectors.joining(", "));
    }
}
