package io.viceroy.cli;

import io.viceroy.Draft;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.internal.shape.Parts;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Makes saves of a model the versions of a set, numbered from 0. For one thread at a time. */
final class ServedSet {
    private static final long STAGING_BYTES = 32 << 20;
    private static final Duration WITHDRAWAL_POLL = Duration.ofMillis(1);

    /**
     * Where the versions lie.
     *
     * @param isMapped whether the mapped files are lent, and there are no slots
     */
    record Memory(boolean isMapped, Device device, int slots) {}

    /** What all versions of an open set have in common. */
    private record Declaration(Sharding tensors, Map<String, String> metadata) {
        static Declaration of(Checkpoint checkpoint) {
            return new Declaration(Sharding.like(checkpoint.tensors()), Map.copyOf(checkpoint.metadata()));
        }
    }

    private record Open(
            Versions versions,
            Declaration declaration,
            @Nullable Checkpoint lent) {}

    private final Viceroy node;
    private final String name;
    private final Memory memory;
    private @Nullable Open open;
    private @Nullable Save lentSave;
    private long nextNumber;

    ServedSet(Viceroy node, String name, Memory memory) {
        this.node = node;
        this.name = name;
        this.memory = memory;
    }

    /** Makes a save the next version. If the files fail it, the latest version stays. */
    void publish(Save save) throws IOException {
        try {
            if (memory.isMapped) {
                lend(save);
            } else {
                copy(save);
            }
        } catch (InternalError _) {
            // The JVM reports in this way that a mapped file was cut short under a copy.
            throw save.changed();
        }
        nextNumber++;
    }

    /** A set lends the same memory for life, so each mapping needs a set of its own. */
    private void lend(Save save) throws IOException {
        Checkpoint mapped = save.model().map(node);
        try {
            save.checkCurrent();
            Versions versions = reopen(declare(mapped).lending(mapped.tensors()));
            open = new Open(versions, Declaration.of(mapped), mapped);
            versions.lend(nextNumber);
            lentSave = save;
        } catch (IOException | RuntimeException e) {
            mapped.close();
            throw e;
        }
    }

    /** Copies from a mapping, so that the slots are the only memory that holds the model. */
    private void copy(Save save) throws IOException {
        try (Checkpoint mapped = save.model().map(node)) {
            save.checkCurrent();
            if (open == null || open.declaration.equals(Declaration.of(mapped))) {
                try (Draft draft = slotsFor(mapped).begin(nextNumber)) {
                    fill(draft, mapped);
                    save.checkUnchangedInPlace();
                    draft.commit();
                }
                return;
            }
        }
        // The open set has to close first, so the files must no longer be able to fail the new version.
        try (Checkpoint loaded = save.model().load(node)) {
            save.checkCurrent();
            slotsFor(loaded).publish(nextNumber, loaded.tensors());
        }
    }

    private Versions slotsFor(Checkpoint checkpoint) throws IOException {
        Declaration declaration = Declaration.of(checkpoint);
        if (open == null || !open.declaration.equals(declaration)) {
            Versions.Builder builder = declare(checkpoint)
                    .tensorsLike(checkpoint.tensors())
                    .device(memory.device)
                    .slots(memory.slots);
            try {
                open = new Open(reopen(builder), declaration, null);
            } catch (ViceroyException e) {
                if (!memory.device.equals(Device.HOST)) {
                    throw e;
                }
                throw ModelFiles.withAdvice(e);
            }
        }
        return open.versions;
    }

    private Versions.Builder declare(Checkpoint checkpoint) throws IOException {
        NamedTensors.checkNames(checkpoint);
        // A frozen reader must not hold up the next version.
        return node.versions(name).metadata(checkpoint.metadata()).patience(Duration.ZERO);
    }

    private void fill(Draft draft, Checkpoint mapped) {
        if (memory.device.equals(Device.HOST)) {
            mapped.tensors().forEach((tensor, source) -> draft.tensor(tensor).copyFrom(source));
            return;
        }
        // A driver that reads a mapping itself would crash the process if the file were cut short.
        try (Tensor staging = node.allocate(STAGING_BYTES)) {
            mapped.tensors().forEach((tensor, source) -> {
                long offset = 0;
                for (Tensor part : Parts.of(source.bytes(), STAGING_BYTES)) {
                    Tensor staged = staging.bytes(0, part.byteSize());
                    staged.copyFrom(part);
                    draft.tensor(tensor).bytes(offset, part.byteSize()).copyFrom(staged);
                    offset += part.byteSize();
                }
            });
        }
    }

    private Versions reopen(Versions.Builder builder) {
        Open old = open;
        open = null;
        lentSave = null;
        if (old != null) {
            // Closing frees the name at once, and then waits for readers, which may be frozen.
            CompletableFuture<?> closed = CompletableFuture.runAsync(() -> close(old), Thread::startVirtualThread);
            while (!closed.isDone() && isOpen(old.versions)) {
                LockSupport.parkNanos(WITHDRAWAL_POLL.toNanos());
            }
        }
        return builder.open();
    }

    private static void close(Open old) {
        try (Checkpoint _ = old.lent) {
            old.versions.close();
        }
    }

    private static boolean isOpen(Versions versions) {
        try {
            var _ = versions.numbers();
            return true;
        } catch (ViceroyException _) {
            return false;
        }
    }

    /** Ends a lent version whose file has been written to, and returns whether it did. */
    boolean withdrawIfOverwritten() {
        if (open == null || lentSave == null || !lentSave.isWrittenTo()) {
            return false;
        }
        lentSave = null;
        open.versions.reclaim();
        return true;
    }
}
