package io.viceroy.benchmark;

import io.viceroy.benchmark.program.Statistic;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The fabric transport against a C program, both on the tcp provider of the libfabric that the loader finds. */
final class FabricRows {
    private static final long MEBIBYTE = 1 << 20;
    private static final int DEPTH = 16;
    /** The provider is set up as Viceroy sets it up. */
    private static final Map<String, String> ENVIRONMENT = Map.of("FI_OFI_RXM_ENABLE_PASSTHRU", "1");

    private final Nodes nodes;
    private final Pace pace;

    FabricRows(Nodes nodes, Pace pace) {
        this.nodes = nodes;
        this.pace = pace;
    }

    static Optional<String> lack() {
        return Files.exists(Path.of("/usr/include/rdma/fabric.h"))
                ? Programs.lack("gcc", "gcc")
                : Optional.of(Programs.missing("libfabric", "libfabric-dev"));
    }

    Stream<Row> all() {
        return Stream.of("read", "write")
                .map(verb -> new Row(
                                Row.Group.FABRIC,
                                "fabric-" + verb,
                                "%ss of 1 MiB, %d at once".formatted(verb, DEPTH),
                                Scale.bandwidth(DEPTH * MEBIBYTE),
                                nodes.job(Nodes.Path.FABRIC, Statistic.MEAN, verb + "s", DEPTH, MEBIBYTE))
                        .against(Contender.other("libfabric from C", lack(), () -> bare(verb)), Target.atLeast(0.9)));
    }

    private double bare(String verb) throws IOException {
        List<String> words = List.of(
                Native.compile("bare_fabric", "-lfabric").toString(),
                verb,
                "" + DEPTH,
                "" + MEBIBYTE,
                "" + pace.slice().toMillis());
        return Programs.figure(Programs.run(words, ENVIRONMENT), 0);
    }
}
