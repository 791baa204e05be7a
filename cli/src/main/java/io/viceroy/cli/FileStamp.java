package io.viceroy.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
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
record FileStamp(
        @Nullable Object folder,
        @Nullable Object inode,
        @Nullable Object size,
        @Nullable Object modified,
        @Nullable Object changed) {

    /** Returns nothing for a file that is missing or out of reach. */
    static Optional<FileStamp> of(Path file) {
        try {
            Map<String, Object> stat = Files.readAttributes(file, "unix:fileKey,size,lastModifiedTime,ctime");
            return Optional.of(new FileStamp(
                    Files.getAttribute(folderOf(file), "fileKey"),
                    stat.get("fileKey"),
                    stat.get("size"),
                    stat.get("lastModifiedTime"),
                    stat.get("ctime")));
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    static Map<Path, FileStamp> ofAll(Collection<Path> files) {
        Map<Path, FileStamp> stamps = new TreeMap<>();
        files.forEach(file -> of(file).ifPresent(stamp -> stamps.put(file, stamp)));
        return stamps;
    }

    static Path folderOf(Path file) {
        return Objects.requireNonNullElse(file.getParent(), Path.of("."));
    }

    /** Returns whether a later stamp is of the very same file, and that file has changed. */
    boolean isChangedInPlace(FileStamp later) {
        return Objects.equals(inode, later.inode) && (isWrittenTo(later) || !Objects.equals(changed, later.changed));
    }

    /** The same, but a change of the file's permissions or links does not count. */
    boolean isWrittenTo(FileStamp later) {
        return Objects.equals(inode, later.inode)
                && !(Objects.equals(size, later.size) && Objects.equals(modified, later.modified));
    }
}
