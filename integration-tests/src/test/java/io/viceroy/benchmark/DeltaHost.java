package io.viceroy.benchmark;

import io.viceroy.Draft;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.rig.ChildJvm;
import io.viceroy.rig.Payload;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.LocalVersion;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Tensor;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** A process of {@link DeltaBenchmark}. It has nodes with deltas and without, and all the steps of the model. */
final class DeltaHost implements AutoCloseable {
    /** Stands for a step in which every element differs from any real one. */
    static final int NOISE = -1;

    private static final String NAME = "model";
    private static final String TOKEN = UUID.randomUUID().toString();
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    /** One way to read, with nodes of its own on both sides. */
    record Way(int port, String transport, String deltas, boolean follows) implements Serializable {}

    /** All on the kernel's monotonic clock. */
    record Publication(long startNanos, long endNanos) implements Serializable {}

    record Arrival(long nanos, long bytes) implements Serializable {}

    // Inside the process.
    private static final Map<Integer, Map<String, Tensor>> steps = new HashMap<>();
    private static final Map<Way, Viceroy> nodes = new HashMap<>();
    private static final Map<Way, Versions> sets = new HashMap<>();
    private static final Map<Way, LocalShards> shards = new HashMap<>();
    private static final Map<Way, VersionSync> syncs = new HashMap<>();
    private static final Map<Way, Follower> followers = new HashMap<>();

    final int host;
    private final ChildJvm jvm;

    DeltaHost(int host, List<Path> files, List<String> jvmOptions) {
        this.host = host;
        jvm = new ChildJvm(
                Switch.launcherOn(host),
                Stream.concat(
                                Stream.of("-Dio.viceroy.trackLeaks=false", "-XX:TieredStopAtLevel=4"),
                                jvmOptions.stream())
                        .toList());
        List<String> names = files.stream().map(Path::toString).toList();
        String token = TOKEN;
        run(() -> {
            Viceroy node = Viceroy.builder().token(token).start();
            for (String name : names) {
                steps.put(steps.size(), Checkpoint.map(node, Path.of(name)).tensors());
            }
            Map<String, Tensor> noise = new HashMap<>();
            steps.get(0)
                    .forEach((name, like) -> noise.put(
                            name, Payload.of(name.hashCode()).fill(node.allocate(like.dtype(), like.shape()))));
            steps.put(NOISE, noise);
            return true;
        });
    }

    private <T> T run(ChildJvm.Job<T> job) {
        return jvm.submit(job).join();
    }

    private static Viceroy.Builder builder(Way way, String token) {
        return Viceroy.builder().token(token).transport(way.transport).set("deltas", way.deltas);
    }

    void open(Way way, String host) {
        String token = TOKEN;
        run(() -> {
            nodes.put(way, builder(way, token).listen(host + ":" + way.port).start());
            sets.put(
                    way, nodes.get(way).versions(NAME).tensorsLike(steps.get(0)).open());
            return true;
        });
    }

    void plan(Way way, String trainer) {
        String token = TOKEN;
        run(() -> {
            Viceroy node = builder(way, token).start();
            nodes.put(way, node);
            if (way.follows) {
                followers.put(
                        way, Follower.of(node, NAME, trainer + ":" + way.port).start());
            } else {
                shards.put(way, LocalShards.allocate(node, Sharding.like(steps.get(0))));
                syncs.put(way, VersionSync.plan(NAME, trainer + ":" + way.port, shards.get(way)));
            }
            return true;
        });
    }

    Publication publish(Way way, long number, int step) {
        return run(() -> {
            long startNanos = System.nanoTime();
            sets.get(way).publish(number, steps.get(step));
            return new Publication(startNanos, System.nanoTime());
        });
    }

    /** Publishes, and returns for how many nanoseconds the thread that makes the delta runs after that. */
    long timeEncoding(Way way, long number, int step) {
        return run(() -> {
            try (Draft draft = sets.get(way).begin(number)) {
                steps.get(step).forEach((name, tensor) -> draft.tensor(name).copyFrom(tensor));
                long startNanos = System.nanoTime();
                draft.commit();
                Thread[] threads = new Thread[1024];
                Thread.currentThread().getThreadGroup().enumerate(threads);
                Arrays.stream(threads)
                        .filter(thread -> thread != null && thread.getName().equals("viceroy-deltas"))
                        .findAny()
                        .orElseThrow()
                        .join();
                return System.nanoTime() - startNanos;
            }
        });
    }

    /** Waits for a version, and then checks every byte of it. */
    CompletableFuture<Arrival> read(Way way, long number, int step) {
        return jvm.submit(() -> {
            long before = nodes.get(way).stats().get("bytes_read");
            try (LocalVersion version = way.follows ? await(followers.get(way), number) : null) {
                if (version == null) {
                    syncs.get(way).at(number, PATIENCE);
                }
                Arrival arrival =
                        new Arrival(System.nanoTime(), nodes.get(way).stats().get("bytes_read") - before);
                steps.get(step).forEach((name, expected) -> {
                    Tensor found = version == null ? shards.get(way).tensor(name) : version.tensor(name);
                    if (found.segment().mismatch(expected.segment()) >= 0) {
                        throw new IllegalStateException("version " + number + " has wrong bytes in " + name);
                    }
                });
                return arrival;
            }
        });
    }

    private static LocalVersion await(Follower follower, long number) {
        LocalVersion version = follower.latest(PATIENCE);
        while (version.number() < number) {
            version.close();
            version = follower.after(version, PATIENCE);
        }
        return version;
    }

    /** Writes the exclusive or of two steps, and returns how many elements differ. */
    long writeXor(int from, int to, String file) {
        return run(() -> {
            long changes = 0;
            try (FileChannel out = FileChannel.open(Path.of(file), StandardOpenOption.WRITE)) {
                for (String name : steps.get(from).keySet()) {
                    Tensor tensor = steps.get(from).get(name);
                    ByteBuffer before = tensor.byteBuffer();
                    ByteBuffer after = steps.get(to).get(name).byteBuffer();
                    ByteBuffer xor = ByteBuffer.allocate(before.remaining()).order(before.order());
                    while (xor.hasRemaining()) {
                        short flipped = (short) (before.getShort() ^ after.getShort());
                        changes += flipped == 0 ? 0 : 1;
                        xor.putShort(flipped);
                    }
                    out.write(xor.flip());
                }
            }
            return changes;
        });
    }

    long modelBytes() {
        return run(() -> Sharding.like(steps.get(0)).byteSize());
    }

    /** Frees the memory of a way that has been measured. */
    void end(Way way) {
        run(() -> {
            Optional.ofNullable(followers.remove(way)).ifPresent(Follower::close);
            nodes.remove(way).close();
            return true;
        });
    }

    @Override
    public void close() {
        jvm.kill();
    }
}
