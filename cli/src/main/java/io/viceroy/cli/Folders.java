package io.viceroy.cli;

import java.io.IOException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Finds and lists folders, which may change meanwhile. */
final class Folders {
    private Folders() {}

    /** Returns the folder of a file, also if its path is a bare name. */
    static Path of(Path file) {
        return Objects.requireNonNullElse(file.getParent(), Path.of("."));
    }

    /** Returns what can be listed of a folder, which may be gone or another user's. */
    static List<Path> entries(Path folder, String glob) {
        List<Path> entries = new ArrayList<>();
        try (DirectoryStream<Path> stream = Files.newDirectoryStream(folder, glob)) {
            stream.forEach(entries::add);
            return entries;
        } catch (IOException | DirectoryIteratorException _) {
            return entries;
        }
    }
}
