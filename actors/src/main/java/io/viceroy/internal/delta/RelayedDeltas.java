package io.viceroy.internal.delta;

import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.wire.RemoteTensor;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The deltas that a relay has applied, and keeps for its own readers. It has a log from the first of them on. Thread-safe. */
public final class RelayedDeltas {
    /** Takes the chunks by which a relay reaches one version. */
    public final class Step {
        private final VersionId version;
        private final long base;
        private final long versionBytes;
        private final int tensors;

        private Step(VersionId version, long base, long versionBytes, int tensors) {
            this.version = version;
            this.base = base;
            this.versionBytes = versionBytes;
            this.tensors = tensors;
        }

        void add(RemoteLog.Chain chain, FetchedPatches patches, long checksumOfBytes, long nameHash) {
            // A relay's readers know the run of the whole version, and may not know its publishers.
            long checksum = Checksums.ofChunk(
                    checksumOfBytes,
                    version.run(),
                    version.number(),
                    nameHash,
                    chain.last().box());
            inLog(this).ifPresent(step -> {
                for (Chunk link : chain.links()) {
                    boolean _ = step.add(
                            link.to() == version.number() ? link.checkedBy(checksum) : link, patches.copyOf(link));
                }
                // Readers go by the relay's own fill mark.
                step.show(Fill.FULL);
            });
        }
    }

    private final Deltas node;
    private volatile @Nullable DeltaLog log;
    private long logVersionBytes;
    private @Nullable UUID run;
    private @Nullable Step current;
    private Optional<DeltaLog.Step> currentInLog = Optional.empty();
    private boolean isClosed;

    public RelayedDeltas(Deltas node) {
        this.node = node;
    }

    public Step step(VersionId version, long base, long versionBytes, int tensors) {
        return new Step(version, base, versionBytes, tensors);
    }

    public Optional<RemoteTensor> handle() {
        return Optional.ofNullable(log).map(DeltaLog::handle);
    }

    private synchronized Optional<DeltaLog.Step> inLog(Step step) {
        // A fetch that is tried again goes on with its step.
        if (!isClosed && (current == null || !current.version.equals(step.version) || current.base != step.base)) {
            current = step;
            currentInLog = logFor(step).map(fitting -> fitting.begin(step.base, step.version.number(), Fill.FULL));
        }
        return currentInLog;
    }

    private Optional<DeltaLog> logFor(Step step) {
        if (log == null || logVersionBytes != step.versionBytes) {
            CompletableFuture<?> _ = freeLog();
            log = node.tryAllocate(step.versionBytes, step.tensors).orElse(null);
            logVersionBytes = step.versionBytes;
        } else if (!step.version.run().equals(run)) {
            log.clear();
        }
        run = step.version.run();
        return Optional.ofNullable(log);
    }

    /** Frees the log without blocking. */
    public synchronized CompletableFuture<?> close() {
        isClosed = true;
        return freeLog();
    }

    private CompletableFuture<?> freeLog() {
        DeltaLog freed = log;
        log = null;
        return freed == null ? CompletableFuture.completedFuture(true) : freed.free();
    }
}
