package io.viceroy.internal.linux;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Says which files the dynamic linker chose. */
public final class LoadedLibraries {
    private LoadedLibraries() {}

    /** Returns the file of a library that has been loaded. Its name often ends in the release's number. */
    public static String fileOf(String soname) throws IOException {
        try (Stream<String> mappings = Files.lines(Path.of("/proc/self/maps"))) {
            return mappings.filter(line -> line.contains("/" + soname))
                    .map(line -> line.substring(line.indexOf('/')))
                    .findFirst()
                    .orElse(soname);
        }
    }
}
