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
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Room for a version that may be larger than memory: in memory if it is small, and else in a mapped file that has no name. */
final class ScratchShards implements AutoCloseable {
    static final long MAX_MEMORY_BYTES = 64 << 20;

    /** A cache line, and a multiple of every dtype's width. */
    private static final long ALIGNMENT_BYTES = 192;

    interface Sink {
        void accept(String name, Tensor box) throws IOException;
    }

    private record MappedFile(FileChannel channel, Arena arena, Tensor bytes) {}

    private final LocalShards shards;
    private final @Nullable MappedFile file;

    private ScratchShards(LocalShards shards, @Nullable MappedFile file) {
        this.shards = shards;
        this.file = file;
    }

    static ScratchShards in(Path folder, Viceroy node, Sharding boxes) throws IOException {
        if (boxes.byteSize() <= MAX_MEMORY_BYTES) {
            return new ScratchShards(LocalShards.allocate(node, boxes), null);
        }
        try {
            MappedFile file = map(folder, node, room(boxes));
            return new ScratchShards(LocalShards.of(node, boxes, divide(file.bytes, boxes)), file);
        } catch (IOException e) {
            throw FileErrors.of(folder, e);
        }
    }

    @SuppressWarnings("MustBeClosedChecker") // The result holds the arena.
    private static MappedFile map(Path folder, Viceroy node, long bytes) throws IOException {
        long free = Files.getFileStore(folder).getUsableSpace();
        if (free < bytes) {
            throw new IOException("its disk has %s free, and the version needs %s of scratch space"
                    .formatted(new Size(free), new Size(bytes)));
        }
        Path name = folder.resolve(".viceroy-" + UUID.randomUUID() + ".partial");
        FileChannel channel = FileChannel.open(name, CREATE_NEW, READ, WRITE, DELETE_ON_CLOSE);
        Arena arena = Arena.ofShared();
        try {
            return new MappedFile(
                    channel, arena, node.wrap(channel.map(FileChannel.MapMode.READ_WRITE, 0, bytes, arena)));
        } catch (IOException | RuntimeException e) {
            arena.close();
            channel.close();
            throw e;
        }
    }

    private static Map<String, Tensor> divide(Tensor memory, Sharding boxes) {
        Map<String, Tensor> tensors = new HashMap<>();
        long offset = 0;
        for (String name : inFileOrder(boxes)) {
            Shard box = boxes.shard(name);
            tensors.put(name, memory.bytes(offset, box.byteSize()).reshape(box.dtype(), box.shape()));
            offset += room(box);
        }
        return tensors;
    }

    private static List<String> inFileOrder(Sharding boxes) {
        return boxes.names().stream().sorted().toList();
    }

    private static long room(Sharding boxes) {
        return boxes.names().stream()
                .map(boxes::shard)
                .mapToLong(ScratchShards::room)
                .sum();
    }

    private static long room(Shard box) {
        return Math.ceilDiv(box.byteSize(), ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
    }

    LocalShards shards() {
        return shards;
    }

    /** Hands over each box and then frees its disk space, so that a sink on the same disk needs little more. */
    void drainTo(Sink sink) throws IOException {
        Sharding boxes = shards.sharding();
        long end = room(boxes);
        for (String name : inFileOrder(boxes).reversed()) {
            sink.accept(name, shards.tensor(name));
            end -= room(boxes.shard(name));
            if (file != null) {
                file.channel.truncate(end);
            }
        }
    }

    @Override
    public void close() {
        shards.close();
        if (file != null) {
            try (FileChannel _ = file.channel) {
                file.bytes.close();
                file.arena.close();
            } catch (IOException _) {
                // The file has no name, so no byte of it is wanted any more.
            }
        }
    }
}
