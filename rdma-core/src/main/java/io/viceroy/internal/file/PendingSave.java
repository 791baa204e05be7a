package io.viceroy.internal.file;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.DSYNC;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * One rank's view of a save that several ranks write into a hidden subfolder of the model's folder. The ranks agree through
 * that subfolder alone. For one thread. The subfolder holds:
 *
 * <ul>
 *   <li>{@code data-N}: the files, into which every rank writes at its own offsets;
 *   <li>{@code report-RANK}, empty from when the rank begins, and {@code done-RANK} once its bytes are on the disk;
 *   <li>{@code ranks-N}: some rank that has finished counts so many ranks;
 *   <li>{@code claim-DIGEST}: work that one rank has taken, and that the others leave to it;
 *   <li>{@code earlier}: the names of the unfinished saves that were there before any rank began this one.
 * </ul>
 */
public final class PendingSave implements Closeable {
    private static final String REPORT = "report-";
    private static final String DONE = "done-";
    private static final String RANKS = "ranks-";
    private static final String EARLIER = "earlier";

    private final SaveFolder folder;
    private final Path hidden;
    private final FolderLayout layout;
    private final int rank;
    private final Set<OpenOption> options;
    private final Map<Integer, FileChannel> channels = new HashMap<>();
    private boolean isDone;

    private PendingSave(SaveFolder folder, Path hidden, FolderLayout layout, int rank) {
        this.folder = folder;
        this.hidden = hidden;
        this.layout = layout;
        this.rank = rank;
        // Linux's NFS client rounds other writes up to whole pages, and so would overwrite the bytes of other hosts.
        this.options = folder.mayBeOnNfs() ? Set.of(CREATE, WRITE, DSYNC) : Set.of(CREATE, WRITE);
    }

    /** @throws io.viceroy.wire.ViceroyException of the kind {@code MISUSE} if this rank has begun this save before */
    public static PendingSave begin(Path path, String id, FolderLayout layout, int rank) throws IOException {
        SaveFolder folder = new SaveFolder(path);
        Path hidden = folder.hidden(Digests.ofTexts(List.of(id)));
        List<String> earlier = new ArrayList<>(folder.unfinishedSaves());
        earlier.remove(hidden.getFileName().toString());
        try {
            Files.createDirectory(hidden);
            Files.write(hidden.resolve(EARLIER), earlier);
        } catch (FileAlreadyExistsException _) {
            // Another rank was first.
        }
        if (!createIfAbsent(hidden.resolve(REPORT + rank))) {
            // The other ranks may be writing anew too, and must not commit what this rank wrote the last time.
            Files.deleteIfExists(hidden.resolve(DONE + rank));
            throw misuse(
                    "rank %d has begun the save '%s' in %s before: give all ranks a new id".formatted(rank, id, path));
        }
        return new PendingSave(folder, hidden, layout, rank);
    }

    /** Returns true to just one of the ranks that describe some work with the same texts. */
    public boolean claim(List<String> work) throws IOException {
        return createIfAbsent(hidden.resolve("claim-" + Digests.ofTexts(work)));
    }

    public void write(int file, long offset, ByteBuffer bytes) throws IOException {
        FileChannel channel = channels.get(file);
        if (channel == null) {
            channel = FileChannel.open(data(file), options);
            channels.put(file, channel);
        }
        while (bytes.hasRemaining()) {
            offset += channel.write(bytes, offset);
        }
    }

    /** Declares this rank's part complete. Returns true to one rank, once all have done so: it commits or discards the save. */
    public boolean finish(byte[] report, int ranks) throws IOException {
        flush();
        try {
            Files.write(hidden.resolve(REPORT + rank), report, WRITE);
            boolean _ = createIfAbsent(hidden.resolve(RANKS + ranks));
        } catch (NoSuchFileException e) {
            // The subfolder may be there again, made by a late rank, but without this rank's bytes.
            throw new IOException("the save was discarded while this rank was writing", e);
        }
        // From here on another rank may commit, even if this call fails.
        isDone = true;
        Files.createFile(hidden.resolve(DONE + rank));
        try {
            return SaveFolder.namesIn(hidden, DONE).size() >= ranks && createIfAbsent(hidden.resolve("claim-commit"));
        } catch (NoSuchFileException _) {
            // Another rank has ended the save already.
            return false;
        }
    }

    /** Returns another number of ranks than the given one, if a rank has given that to {@link #finish}. */
    public Optional<String> countOtherThan(int ranks) throws IOException {
        try {
            return SaveFolder.namesIn(hidden, RANKS).stream()
                    .map(name -> name.substring(RANKS.length()))
                    .filter(count -> !count.equals(Integer.toString(ranks)))
                    .findAny();
        } catch (NoSuchFileException _) {
            // Another rank has ended the save already.
            return Optional.empty();
        }
    }

    /** Returns what a rank gave to {@link #finish}, if it has finished. */
    public Optional<byte[]> reportOf(int other) throws IOException {
        return Files.exists(hidden.resolve(DONE + other))
                ? Optional.of(Files.readAllBytes(hidden.resolve(REPORT + other)))
                : Optional.empty();
    }

    /** Returns how many ranks have begun to write, whether or not they have finished. */
    public int ranksBegun() throws IOException {
        return SaveFolder.namesIn(hidden, REPORT).size();
    }

    /** Makes this save the folder's model. */
    public void commit() throws IOException {
        List<Path> files = new ArrayList<>();
        for (int file = 0; file < layout.fileCount(); file++) {
            write(file, 0, ByteBuffer.wrap(layout.header(file)));
            files.add(data(file));
        }
        flush();
        // Every rank has gone on from those saves, and none of them may replace this one.
        Files.readAllLines(hidden.resolve(EARLIER)).stream()
                .filter(folder.unfinishedSaves()::contains)
                .forEach(name -> folder.discard(hidden.resolveSibling(name)));
        folder.install(hidden, files, layout);
    }

    /** Removes what is left of this save. After a commit, that is only the markers. */
    public void discard() {
        folder.discard(hidden);
    }

    private Path data(int file) {
        return hidden.resolve("data-" + file);
    }

    private static boolean createIfAbsent(Path file) throws IOException {
        try {
            Files.createFile(file);
            return true;
        } catch (FileAlreadyExistsException _) {
            return false;
        }
    }

    private void flush() throws IOException {
        for (FileChannel channel : channels.values()) {
            channel.force(true);
        }
        closeFiles();
    }

    /**
     * Unless this rank has finished, the save can never be committed, so this frees its space for the next attempt. The
     * markers stay, and keep the other ranks from committing.
     */
    @Override
    public void close() throws IOException {
        try {
            closeFiles();
        } finally {
            if (!isDone) {
                IntStream.range(0, layout.fileCount()).mapToObj(this::data).forEach(SaveFolder::delete);
            }
        }
    }

    private void closeFiles() throws IOException {
        IOException failure = null;
        for (FileChannel channel : channels.values()) {
            try {
                channel.close();
            } catch (IOException e) {
                failure = e;
            }
        }
        channels.clear();
        if (failure != null) {
            throw failure;
        }
    }
}
