package io.viceroy.simulation;

import io.viceroy.internal.directory.SourceLost;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.PrimitiveIterator;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** One reader's reads from one source, which are served in order. Bytes may land until a read ends, even if it was cancelled. */
final class Connection {
    private static final Duration ROUND_TRIP = Duration.ofNanos(400_000);

    /** What a read does to memory, and finds there. */
    interface Payload<T> {
        /** Takes a block from the source's memory as that is now, and returns what puts it into the reader's. */
        Runnable take(int block);

        /** Looks at the source after the last block. It throws if the source has moved on. */
        T conclude();
    }

    final class Read<T> {
        final CompletableFuture<T> end = new CompletableFuture<>();
        private final PrimitiveIterator.OfInt blocks;
        private final Payload<T> payload;
        private boolean isAborted;

        private Read(IntStream blocks, Payload<T> payload) {
            this.blocks = blocks.iterator();
            this.payload = payload;
        }

        void abort(Kind kind) {
            if (!end.isDone() && !isAborted) {
                isAborted = true;
                world.after(world.fault("slow cancel") ? world.upTo(100) : world.latency(), () -> fail(kind));
            }
        }

        private void fail(Kind kind) {
            if (!end.isDone()) {
                world.count("read " + kind);
                end.completeExceptionally(SourceLost.blame(sourceId, new ViceroyException(kind, "simulated")));
            }
        }

        private void sendBlock() {
            Runnable landing = payload.take(blocks.nextInt());
            world.after(source.host.send(blockBytes, reader.host, world.nanoTime()), () -> {
                if (!end.isDone() && !reader.isDead()) {
                    if (isAborted) {
                        world.count("landed after a cancel");
                    }
                    landing.run();
                }
                serve();
            });
        }

        private void conclude() {
            try {
                T result = payload.conclude();
                world.after(ROUND_TRIP, () -> end.complete(result));
            } catch (ViceroyException e) {
                world.after(ROUND_TRIP, () -> fail(e.kind()));
            }
        }
    }

    private final World world;
    private final Task reader;
    private final Task source;
    private final UUID sourceId;
    private final int blockBytes;
    private final ArrayDeque<Read<?>> queue = new ArrayDeque<>();
    private boolean isServing;

    Connection(World world, Task reader, Task source, UUID sourceId, int blockBytes) {
        this.world = world;
        this.reader = reader;
        this.source = source;
        this.sourceId = sourceId;
        this.blockBytes = blockBytes;
    }

    <T> Read<T> read(IntStream blocks, Duration patience, Payload<T> payload) {
        Read<T> read = new Read<>(blocks, payload);
        queue.add(read);
        if (!isServing) {
            isServing = true;
            serve();
        }
        // Most reads are polls that are answered at once, and their alarms would swamp the world's queue.
        if (isServing) {
            world.after(patience, () -> read.abort(Kind.TIMEOUT));
        }
        return read;
    }

    private void serve() {
        for (Read<?> read = queue.peek(); read != null; read = queue.peek()) {
            if (source.isMemorySilent() || reader.isMemorySilent()) {
                (source.isMemorySilent() ? source : reader).afterFreeze(this::serve);
                return;
            }
            if (read.end.isDone() || source.isDead() || reader.isDead()) {
                read.abort(Kind.PEER_LOST);
            } else if (read.blocks.hasNext()) {
                read.sendBlock();
                return;
            } else {
                read.conclude();
            }
            queue.remove();
        }
        isServing = false;
    }
}
