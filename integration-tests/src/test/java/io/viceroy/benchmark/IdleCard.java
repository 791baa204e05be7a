package io.viceroy.benchmark;

import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A libibverbs whose one card does nothing. A node finds it as it would the real library, so all of Viceroy's own code
 * runs, from the public API down to the native calls.
 */
final class IdleCard {
    private static Map<String, String> environment;

    private IdleCard() {}

    static Optional<String> lack() {
        boolean hasHeader = Files.exists(Path.of("/usr/include/infiniband/verbs.h"));
        return Programs.lack("gcc", "gcc")
                .or(() -> hasHeader ? Optional.empty() : Optional.of(Programs.missing("verbs.h", "libibverbs-dev")));
    }

    /** Compiles the library at the first call, and returns the variables that lead a process to it. */
    static Map<String, String> environment() throws IOException {
        if (environment == null) {
            Path source = Needs.projectRoot().resolve("rdma-core/src/test/c/idle_card.c");
            Path folder = Needs.projectRoot().resolve("integration-tests/target/idle-card");
            Files.createDirectories(folder.resolve("class/infiniband/idle0"));
            Programs.run(
                    List.of(
                            "gcc",
                            "-O2",
                            "-Wall",
                            "-shared",
                            "-fPIC",
                            "-o",
                            folder.resolve("libibverbs.so.1").toString(),
                            source.toString()),
                    Map.of());
            environment = Map.of("LD_LIBRARY_PATH", folder.toString(), "SYSFS_PATH", folder.toString());
        }
        return environment;
    }
}
