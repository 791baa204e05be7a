package io.viceroy.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;

/**
 * Finds processes that have a file open for writing, as far as Linux's {@code /proc} shows them to this user. Nothing else
 * gives away a writer that pauses halfway through a file that has its full size already.
 */
final class FileWriters {
    private FileWriters() {}

    static void checkNone(Collection<Path> files) throws IOException {
        Map<Path, Path> byRealPath = new HashMap<>();
        for (Path file : files) {
            byRealPath.put(file.toRealPath(), file);
        }
        for (Path process : Folders.entries(Path.of("/proc"), "[0-9]*")) {
            for (Path descriptor : Folders.entries(process.resolve("fd"), "*")) {
                Path file = byRealPath.get(targetOf(descriptor));
                if (file != null && isForWriting(descriptor)) {
                    throw new UnfinishedSave(
                            "%s: process %s still has it open for writing".formatted(file, process.getFileName()));
                }
            }
        }
    }

    private static boolean isForWriting(Path descriptor) {
        try {
            // The link's own permissions are the mode in which the file was opened.
            return Files.getPosixFilePermissions(descriptor, LinkOption.NOFOLLOW_LINKS)
                    .contains(PosixFilePermission.OWNER_WRITE);
        } catch (IOException _) {
            return false;
        }
    }

    private static Path targetOf(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor);
        } catch (IOException _) {
            return descriptor;
        }
    }
}
