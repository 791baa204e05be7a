package io.viceroy.internal.file;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.SYNC;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A model's folder, with the hidden subfolders of its unfinished saves. The files of each save have names of their own, so
 * one rename of the index replaces the model, and a reader of the earlier index never finds a file of the new save.
 */
final class SaveFolder {
    private static final Logger log = LoggerFactory.getLogger(SaveFolder.class);

    private static final String HIDDEN = ".viceroy-save-";
    private static final String ENDING = ".safetensors";
    private static final String SINGLE_FILE = "model" + ENDING;
    private static final String INDEX = SINGLE_FILE + ".index.json";
    private static final Pattern SAVED_FILE = Pattern.compile("model-[0-9a-f]{16}-\\d{5,}-of-\\d{5,}\\.safetensors");

    private final Path folder;

    SaveFolder(Path folder) throws IOException {
        if (Files.exists(folder) && !Files.isDirectory(folder)) {
            throw new IOException("it exists, and is not a folder");
        }
        Files.createDirectories(folder);
        this.folder = folder;
    }

    Path hidden(String key) {
        return folder.resolve(HIDDEN + key);
    }

    List<String> unfinishedSaves() throws IOException {
        return namesIn(folder, HIDDEN);
    }

    boolean mayBeOnNfs() {
        try {
            return Files.getFileStore(folder).type().startsWith("nfs");
        } catch (IOException _) {
            return true;
        }
    }

    /** Moves a save's complete files out of its hidden subfolder, and replaces the folder's model with them. */
    void install(Path hidden, List<Path> files, FolderLayout layout) throws IOException {
        String tag = HexFormat.of().toHexDigits(UUID.randomUUID().getLeastSignificantBits());
        List<String> names = IntStream.rangeClosed(1, files.size())
                .mapToObj(number ->
                        String.format(Locale.ROOT, "model-%s-%05d-of-%05d%s", tag, number, files.size(), ENDING))
                .toList();
        // The index comes first, so that whoever discards this save knows which files may have been moved.
        Files.write(hidden.resolve(INDEX), layout.index(names), CREATE_NEW, SYNC);
        for (int file = 0; file < files.size(); file++) {
            Files.move(files.get(file), folder.resolve(names.get(file)), ATOMIC_MOVE);
        }
        flushNames();

        replaceModel(hidden.resolve(INDEX), ".replaced-" + tag);
    }

    /** Deletes what an earlier save wrote. The files of another program may be their only copy, so they just get a suffix. */
    private void replaceModel(Path newIndex, String suffix) throws IOException {
        Path index = folder.resolve(INDEX);
        List<Path> replaced = filesNamedBy(index);
        if (!replaced.stream().allMatch(SaveFolder::isOfASave)) {
            Files.copy(index, folder.resolve(INDEX + suffix), NOFOLLOW_LINKS);
        }
        Files.move(newIndex, index, ATOMIC_MOVE);
        flushNames();
        // Readers would prefer this file to the index.
        if (Files.exists(folder.resolve(SINGLE_FILE))) {
            Files.move(folder.resolve(SINGLE_FILE), folder.resolve(SINGLE_FILE + suffix));
            flushNames();
        }
        for (Path file : replaced) {
            if (isOfASave(file)) {
                delete(file);
            } else {
                setAside(file, suffix);
            }
        }
    }

    private static boolean isOfASave(Path file) {
        return SAVED_FILE.matcher(file.getFileName().toString()).matches();
    }

    /** No index names the file any more, so it does no harm where it is. */
    private static void setAside(Path file, String suffix) {
        try {
            Files.move(file, file.resolveSibling(file.getFileName() + suffix));
        } catch (IOException e) {
            log.debug("Could not rename {}", file, e);
        }
    }

    /** Ends a save, even one that is being written or installed, and frees its space. An installed model stays. */
    void discard(Path hidden) {
        Path discarded = hidden(UUID.randomUUID().toString());
        try {
            Files.move(hidden, discarded, ATOMIC_MOVE);
            List<Path> moved = filesNamedBy(discarded.resolve(INDEX));
            // Only once its index is deleted is it certain that the save will never be installed.
            if (Files.deleteIfExists(discarded.resolve(INDEX))) {
                moved.forEach(SaveFolder::delete);
            }
            namesIn(discarded, "").forEach(name -> delete(discarded.resolve(name)));
            delete(discarded);
        } catch (NoSuchFileException _) {
            // Another rank is discarding it.
        } catch (IOException e) {
            warn(hidden, e);
        }
    }

    /** Returns the safetensors files that an index would name if it lay in the folder itself. */
    private List<Path> filesNamedBy(Path index) {
        try {
            return ShardIndex.read(index).keySet().stream()
                    .filter(file -> file.equals(index.resolveSibling(file.getFileName()))
                            && file.toString().endsWith(ENDING))
                    .map(file -> folder.resolve(file.getFileName()))
                    .toList();
        } catch (IOException _) {
            // An index that is missing or malformed stands for no model.
            return List.of();
        }
    }

    private void flushNames() throws IOException {
        try (FileChannel channel = FileChannel.open(folder)) {
            channel.force(true);
        } catch (ClosedByInterruptException e) {
            throw e;
        } catch (IOException e) {
            // Some file systems cannot flush a folder.
            log.debug("Could not flush {}", folder, e);
        }
    }

    static List<String> namesIn(Path folder, String prefix) throws IOException {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.map(entry -> entry.getFileName().toString())
                    .filter(name -> name.startsWith(prefix))
                    .toList();
        } catch (UncheckedIOException e) {
            throw e.getCause();
        }
    }

    /** What is left behind costs only space, so it does not fail the save. */
    static void delete(Path path) {
        try {
            Files.deleteIfExists(path);
        } catch (IOException e) {
            warn(path, e);
        }
    }

    private static void warn(Path path, IOException cause) {
        log.warn("Could not remove {}", FileErrors.of(path, cause).getMessage());
    }
}
