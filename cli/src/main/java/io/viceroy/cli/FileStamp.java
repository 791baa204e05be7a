package io.viceroy.cli;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Collection;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What tells one state of a file from the next, with symbolic links followed.
 *
 * @param folder the identity of its folder, as a folder that is swapped in may link to some of the old files
 * @param changed the time of its last change of any kind, which a writer cannot set back
 */
record FileStamp(@Nullable Object folder, @Nullable Object inode, long size, FileTime modified, FileTime changed) {

    /** Returns nothing for a file that is missing or out of reach. */
    static Optional<FileStamp> of(Path file) {
        try {
            Map<String, Object> stat = Files.readAttributes(file, "unix:fileKey,size,lastModifiedTime,ctime");
            return Optional.of(new FileStamp(
                    Files.getAttribute(Folders.of(file), "fileKey"),
                    stat.get("fileKey"),
                    (long) requireNonNull(stat.get("size")),
                    (FileTime) requireNonNull(stat.get("lastModifiedTime")),
                    (FileTime) requireNonNull(stat.get("ctime"))));
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    static Map<Path, FileStamp> ofAll(Collection<Path> files) {
        Map<Path, FileStamp> stamps = new TreeMap<>();
        files.forEach(file -> of(file).ifPresent(stamp -> stamps.put(file, stamp)));
        return stamps;
    }

    /** Returns whether a later stamp is of the very same file, and that file has changed. */
    boolean isChangedInPlace(FileStamp later) {
        return Objects.equals(inode, later.inode)
                && !(size == later.size && modified.equals(later.modified) && changed.equals(later.changed));
    }
}
