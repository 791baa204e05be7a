package io.viceroy.cli;

import java.io.IOException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Lists folders that change meanwhile. */
final class Folders {
    private Folders() {}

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
