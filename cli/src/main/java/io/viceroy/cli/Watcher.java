package io.viceroy.cli;

import io.viceroy.internal.file.ShardIndex;
import io.viceroy.internal.text.Printable;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.InstantSource;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Publishes each whole replacement of a model's files. It polls, since file events miss a swapped link or parent folder,
 * and the writes of other hosts. For one thread at a time.
 */
final class Watcher {
    private static final Duration POLL = Duration.ofMillis(100);

    /** Every save looks broken for a moment, which is not worth a line. */
    private static final int POLLS_BEFORE_WARNING = 4;

    /** Files that were refused are tried again, as a writer may have closed them, for at most a tenth of the time. */
    private static final int REST_PER_TRY = 10;

    /** What decides a folder's model. A trainer's other files, such as its logs, may never stand still. */
    private static final String MODEL_FILES =
            "{[!.]*.safetensors,[!.]*.np[yz],[!.]*.index*.json,config.json,model_index.json,modules.json}";

    private final ModelFiles model;
    private final ServedSet set;
    private final Consumer<String> warnings;
    private final InstantSource clock;

    /** The last save that was whole, even if the next one overtook it before it was published. */
    private @Nullable Save whole;

    private @Nullable Save published;
    private Map<Path, FileStamp> seen = Map.of();
    private int quietPolls;
    private @Nullable Exception refusal;
    private long nextTryNanos;
    private String lastWarning = "";

    Watcher(ModelFiles model, ServedSet set, Consumer<String> warnings, InstantSource clock) {
        this.model = model;
        this.set = set;
        this.warnings = warnings;
        this.clock = clock;
    }

    static void warn(String line) {
        System.err.println("viceroy: " + Printable.of(line));
    }

    /** Publishes version 0. This waits for a writer to finish, but fails if the files are broken. */
    void publishFirst() throws IOException {
        while (published == null) {
            try {
                publishIfReplaced();
            } catch (UnfinishedSave e) {
                warnOnce("waiting for the files: " + e.getMessage());
                LockSupport.parkNanos(POLL.toNanos());
            }
        }
    }

    /** Watches until the node is closed. */
    void watch() {
        try {
            while (true) {
                LockSupport.parkNanos(POLL.toNanos());
                poll();
            }
        } catch (ViceroyException e) {
            if (e.kind() != ViceroyException.Kind.CLOSED) {
                throw e;
            }
        }
    }

    void poll() {
        Map<Path, FileStamp> now = survey();
        quietPolls = now.equals(seen) ? Math.min(quietPolls + 1, POLLS_BEFORE_WARNING) : 0;
        seen = now;
        if (quietPolls == 1 || (quietPolls > 1 && refusal != null && System.nanoTime() - nextTryNanos >= 0)) {
            tryToPublish();
        }
        if (refusal != null && quietPolls == POLLS_BEFORE_WARNING) {
            warnOnce("no new version: " + refusal.getMessage());
        }
    }

    private void tryToPublish() {
        long startNanos = System.nanoTime();
        try {
            publishIfReplaced();
            refusal = null;
            lastWarning = "";
        } catch (IOException | ViceroyException e) {
            if (e instanceof ViceroyException failure && failure.kind() == ViceroyException.Kind.CLOSED) {
                throw failure;
            }
            refusal = e;
            nextTryNanos = startNanos + REST_PER_TRY * (System.nanoTime() - startNanos);
        }
    }

    private void publishIfReplaced() throws IOException {
        Save save = Save.of(model);
        if (save.equals(published)) {
            return;
        }
        if (whole != null) {
            save.checkReplaces(whole);
        }
        save.checkSettled(whole, clock.instant());
        FileWriters.checkNone(save.stamps().keySet());
        whole = save;
        set.publish(save);
        published = save;
    }

    /** Stamps every file whose change may make the paths stand for another save. This reads no file. */
    private Map<Path, FileStamp> survey() {
        Set<Path> files =
                new HashSet<>(whole == null ? Set.of() : whole.stamps().keySet());
        Set<Path> folders = new HashSet<>();
        files.stream()
                .filter(file -> !model.paths().contains(file))
                .map(Folders::of)
                .forEach(folders::add);
        for (Path path : model.paths()) {
            if (Files.isDirectory(path)) {
                folders.add(path);
            } else if (ShardIndex.isIndex(path)) {
                folders.add(Folders.of(path));
            } else {
                files.add(path);
            }
        }
        folders.forEach(folder -> files.addAll(Folders.entries(folder, MODEL_FILES)));
        return FileStamp.ofAll(files);
    }

    private void warnOnce(String line) {
        if (!line.equals(lastWarning)) {
            warnings.accept(line);
        }
        lastWarning = line;
    }
}
