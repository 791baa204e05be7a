package io.viceroy;

import io.viceroy.internal.directory.Directory;
import io.viceroy.internal.directory.Reporter;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.protocol.Commit;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a published set listed in the node's directory. The publisher waits briefly for the directory's answer, so that a
 * reader whom it then tells of a version finds it. It does not wait for a directory that is away. Thread-safe.
 */
final class DirectoryListing implements Reporter.Listener {
    private static final Logger log = LoggerFactory.getLogger(DirectoryListing.class);

    /** The first report may have to dial. */
    private static final Duration WAIT_AT_OPENING = Duration.ofSeconds(2);

    private static final Duration WAIT_AT_COMMIT = Duration.ofMillis(200);

    /** Ranks often start before the node that keeps their directory. */
    private static final Duration SILENT_ABSENCE = Duration.ofSeconds(5);

    /** What a set's builder says of it, beyond its memory. */
    record Details(Directory directory, Entry.@Nullable Shards shards, Metadata metadata) {}

    private record Held(long number, long committedNanos, boolean isRestored) {}

    private final Node node;
    private final VersionedSet set;
    private final Entry.@Nullable Shards shards;
    private final @Nullable LocalTensor metadata;
    private final @Nullable RemoteTensor metadataHandle;
    private final Reporter reporter;
    private final long openedNanos = System.nanoTime();
    private final Map<Integer, Held> bySlot = new ConcurrentHashMap<>();
    private volatile long newest = VersionedSet.NO_VERSION;
    private volatile boolean isDirectoryAway;
    private volatile long awaySinceNanos;
    private volatile boolean hasWarned;

    DirectoryListing(Node node, VersionedSet set, Details details) {
        this.node = node;
        this.set = set;
        this.shards = details.shards;
        this.reporter = new Reporter(node.environment(), details.directory, this::entry, this);
        if (details.metadata.equals(Metadata.NONE)) {
            metadata = null;
            metadataHandle = null;
            return;
        }
        byte[] json = details.metadata.toJson();
        metadata = node.memory().allocate(Layout.of(DType.U8, json.length));
        try {
            metadata.copyFrom(json);
            metadataHandle = node.exportForSet(metadata).handle();
        } catch (RuntimeException e) {
            metadata.close();
            throw e;
        }
    }

    private Entry entry() {
        long nowNanos = System.nanoTime();
        List<Commit> commits = bySlot.values().stream()
                .map(held -> new Commit(held.number, nowNanos - held.committedNanos, held.isRestored))
                .toList();
        return new Entry.Publisher(
                set.id(),
                set.name(),
                node.listeningAddress(),
                node.exporter().incarnation(),
                shards,
                metadataHandle,
                nowNanos - openedNanos,
                newest,
                commits);
    }

    void opened() {
        report(WAIT_AT_OPENING);
    }

    void emptied(int slot) {
        if (bySlot.remove(slot) != null) {
            CompletableFuture<Boolean> _ = reporter.refresh();
        }
    }

    void committed(int slot, long number, boolean isRestored) {
        bySlot.put(slot, new Held(number, System.nanoTime(), isRestored));
        newest = number;
        report(WAIT_AT_COMMIT);
    }

    private void report(Duration wait) {
        CompletableFuture<Boolean> taken = reporter.refresh();
        if (!isDirectoryAway) {
            try {
                boolean _ = Futures.awaitUninterruptibly(taken, wait, Failures::deadlinePassed);
            } catch (ViceroyException late) {
                noteAbsence();
            }
        }
    }

    private void noteAbsence() {
        if (!isDirectoryAway) {
            awaySinceNanos = System.nanoTime();
            isDirectoryAway = true;
        }
    }

    @Override
    public void answered(List<Relay> sources) {
        isDirectoryAway = false;
        hasWarned = false;
    }

    @Override
    public void failed(ViceroyException cause) {
        noteAbsence();
        boolean lasts = cause.kind() == Kind.REFUSED || System.nanoTime() - awaySinceNanos > SILENT_ABSENCE.toNanos();
        if (lasts && !hasWarned && cause.kind() != Kind.CLOSED) {
            hasWarned = true;
            log.warn("Readers cannot find a set by its name until its directory takes it: {}", cause.getMessage());
        }
    }

    /** Does not block. */
    void withdraw() {
        reporter.close();
    }

    void free() {
        if (metadata != null) {
            metadata.close();
        }
    }
}
