package io.viceroy.testing;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Builds a file of {@code rdma-core/src/test/c} into a shared library. */
public final class CLibrary {
    private CLibrary() {}

    public static Path compile(Path folder, String soname, String source, String... flags) throws IOException {
        Needs.command("gcc");
        Path library = Files.createDirectories(folder).resolve(soname);
        Path sources = Needs.projectRoot().resolve("rdma-core/src/test/c");
        Command.of("gcc", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-o", library.toString())
                .with(List.of(sources.resolve(source).toString()))
                .with(List.of(flags))
                .run();
        return library;
    }
}
