package io.viceroy.cli;

import io.viceroy.Draft;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Makes saves of a model the versions of a set, numbered from 0. For one thread at a time. */
final class ServedSet {
    private static final Duration WITHDRAWAL_POLL = Duration.ofMillis(1);

    /**
     * Where the versions lie.
     *
     * @param isMapped whether a mapping is lent, and there are no slots
     * @param dtype what the floating-point tensors are cast to, if anything
     * @param isWatched whether the files may change, and more versions may come
     */
    record Memory(boolean isMapped, Device device, @Nullable DType dtype, boolean isWatched) {}

    /** What all versions of an open set have in common. */
    private record Declaration(Sharding tensors, Map<String, String> metadata) {}

    /** @param release frees what the set has lent, once it is closed */
    private record Open(Versions versions, Declaration declaration, Runnable release) {}

    private final Viceroy node;
    private final String name;
    private final Memory memory;
    private @Nullable Open open;
    private long nextNumber;

    ServedSet(Viceroy node, String name, Memory memory) {
        this.node = node;
        this.name = name;
        this.memory = memory;
    }

    /** Makes a save the next version. If the files fail it, the latest version stays. */
    void publish(Save save) throws IOException {
        try {
            if (!memory.isMapped) {
                copy(save);
            } else if (memory.isWatched || memory.dtype != null) {
                lendCopy(save);
            } else {
                lendFiles(save);
            }
        } catch (InternalError _) {
            // The JVM reports in this way that a mapped file was cut short under a copy.
            throw save.changed();
        }
        nextNumber++;
    }

    private void lendFiles(Save save) throws IOException {
        Checkpoint mapped = save.model().map(node);
        try {
            save.checkCurrent();
            lend(mapped, mapped.tensors(), mapped::close);
        } catch (IOException | RuntimeException e) {
            mapped.close();
            throw e;
        }
    }

    /** Readers of the files themselves would take a write in place for a part of the version. */
    private void lendCopy(Save save) throws IOException {
        try (Checkpoint mapped = save.model().map(node)) {
            save.checkCurrent();
            ScratchShards copy = ScratchShards.in(scratchFolder(save), node, declarationOf(mapped).tensors);
            try {
                copy.shards().restore(mapped.tensors());
                save.checkUnchangedInPlace();
                Map<String, Tensor> tensors = new LinkedHashMap<>();
                mapped.tensors()
                        .keySet()
                        .forEach(tensor -> tensors.put(tensor, copy.shards().tensor(tensor)));
                lend(mapped, tensors, copy::close);
            } catch (IOException | RuntimeException | InternalError e) {
                copy.close();
                throw e;
            }
        }
    }

    /** The model's own disk is the likeliest to have room for it. */
    private static Path scratchFolder(Save save) {
        Path beside = Folders.of(save.stamps().keySet().iterator().next());
        return Files.isWritable(beside) ? beside : Path.of(System.getProperty("java.io.tmpdir"));
    }

    /** A set lends the same memory for life, so each mapping needs a set of its own. */
    private void lend(Checkpoint model, Map<String, Tensor> tensors, Runnable release) throws IOException {
        Versions versions = reopen(declare(model).lending(tensors));
        open = new Open(versions, declarationOf(model), release);
        versions.lend(nextNumber);
    }

    /** Copies from a mapping, so that the slots are the only memory that holds the model. */
    private void copy(Save save) throws IOException {
        try (Checkpoint mapped = save.model().map(node)) {
            save.checkCurrent();
            if (open == null || open.declaration.equals(declarationOf(mapped))) {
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
        Declaration declaration = declarationOf(checkpoint);
        if (open == null || !open.declaration.equals(declaration)) {
            Versions.Builder builder = declare(checkpoint)
                    .tensorsLike(checkpoint.tensors())
                    .device(memory.device)
                    .slots(memory.isWatched ? 2 : 1);
            if (memory.dtype != null) {
                builder.casting(memory.dtype);
            }
            try {
                open = new Open(reopen(builder), declaration, () -> {});
            } catch (ViceroyException e) {
                if (!memory.device.equals(Device.HOST)) {
                    throw e;
                }
                throw ModelFiles.withAdvice(e);
            }
        }
        return open.versions;
    }

    private Declaration declarationOf(Checkpoint checkpoint) {
        Sharding tensors = Sharding.like(checkpoint.tensors());
        return new Declaration(
                memory.dtype == null ? tensors : tensors.casting(memory.dtype), Map.copyOf(checkpoint.metadata()));
    }

    private Versions.Builder declare(Checkpoint checkpoint) throws IOException {
        NamedTensors.checkNames(checkpoint);
        // A frozen reader must not hold up the next version.
        return node.versions(name).metadata(checkpoint.metadata()).patience(Duration.ZERO);
    }

    private void fill(Draft draft, Checkpoint mapped) {
        mapped.tensors()
                .forEach((tensor, source) -> draft.tensor(tensor).casting().copyFrom(source));
    }

    private Versions reopen(Versions.Builder builder) {
        Open old = open;
        open = null;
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
        try {
            old.versions.close();
        } finally {
            old.release.run();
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
}
