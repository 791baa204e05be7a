package io.viceroy.cli;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.viceroy.Viceroy;
import io.viceroy.internal.file.FileErrors;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Tensor;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeSet;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Where a version lands on its way into a file: in memory if it is small, and else in a mapped file that has no name. */
final class ScratchShards implements AutoCloseable {
    static final long MAX_MEMORY_BYTES = 64 << 20;

    /** A cache line, and a multiple of every dtype's width. */
    private static final long ALIGNMENT_BYTES = 192;

    private final LocalShards shards;
    private final @Nullable Arena arena;
    private final @Nullable Tensor mapping;

    private ScratchShards(LocalShards shards, @Nullable Arena arena, @Nullable Tensor mapping) {
        this.shards = shards;
        this.arena = arena;
        this.mapping = mapping;
    }

    @SuppressWarnings("MustBeClosedChecker") // The result closes the arena.
    static ScratchShards beside(Path output, Viceroy node, Sharding boxes) throws IOException {
        if (boxes.byteSize() <= MAX_MEMORY_BYTES) {
            return new ScratchShards(LocalShards.allocate(node, boxes), null, null);
        }
        long bytes = boxes.names().stream()
                .map(boxes::shard)
                .mapToLong(ScratchShards::room)
                .sum();
        Path file = output.resolveSibling(".viceroy-" + UUID.randomUUID() + ".partial");
        Arena arena = Arena.ofShared();
        try (FileChannel channel = FileChannel.open(file, CREATE_NEW, READ, WRITE, DELETE_ON_CLOSE)) {
            long free = Files.getFileStore(FileStamp.folderOf(output)).getUsableSpace();
            if (free < bytes) {
                throw new IOException("its disk has %s free, and the version needs %s of scratch space"
                        .formatted(new Size(free), new Size(bytes)));
            }
            Tensor mapping = node.wrap(channel.map(FileChannel.MapMode.READ_WRITE, 0, bytes, arena));
            return new ScratchShards(LocalShards.of(node, boxes, divide(mapping, boxes)), arena, mapping);
        } catch (IOException e) {
            arena.close();
            throw FileErrors.of(output, e);
        }
    }

    private static Map<String, Tensor> divide(Tensor memory, Sharding boxes) {
        Map<String, Tensor> tensors = new HashMap<>();
        long offset = 0;
        for (String name : new TreeSet<>(boxes.names())) {
            Shard box = boxes.shard(name);
            tensors.put(name, memory.bytes(offset, box.byteSize()).reshape(box.dtype(), box.shape()));
            offset += room(box);
        }
        return tensors;
    }

    private static long room(Shard box) {
        return Math.ceilDiv(box.byteSize(), ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
    }

    LocalShards shards() {
        return shards;
    }

    @Override
    public void close() {
        shards.close();
        if (mapping != null && arena != null) {
            mapping.close();
            arena.close();
        }
    }
}
