package io.viceroy.benchmark;

import io.viceroy.Viceroy;
import io.viceroy.rig.ChildJvm;
import io.viceroy.rig.Payload;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedDraft;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A process on one host of a {@link Switch}, which publishes a model or reads it. */
final class Station implements AutoCloseable {
    private static final String TOKEN = UUID.randomUUID().toString();
    private static final Duration PATIENCE = Duration.ofMinutes(10);
    private static final int PORT = 7400;
    private static final int SIDE = 2048;

    // Inside the process.
    private static Viceroy node;
    private static ShardedVersions published;
    private static LocalShards shards;
    private static VersionSync sync;

    final int host;
    private final ChildJvm jvm;

    Station(int host, List<String> jvmOptions) {
        this.host = host;
        this.jvm = new ChildJvm(
                Switch.launcherOn(host),
                Stream.concat(Stream.of("-Xmx256m", "-Dio.viceroy.trackLeaks=false"), jvmOptions.stream())
                        .toList());
        String token = TOKEN;
        CompletableFuture<Boolean> started = jvm.submit(() -> {
            node = Viceroy.builder()
                    .listen(addressOf(host))
                    .set("directory", addressOf(0))
                    .transport("tcp")
                    .set("encryption", "off")
                    .set("spin-time", Duration.ZERO)
                    .token(token)
                    .start();
            return true;
        });
        started.join();
    }

    static String addressOf(int host) {
        return Switch.addressOf(host) + ":" + PORT;
    }

    /** Returns a model of matrices of 8 MiB. */
    static Sharding model(int matrices) {
        return Sharding.of(IntStream.range(0, matrices)
                .boxed()
                .collect(Collectors.toMap(layer -> "layers." + layer, _ -> Shard.whole(DType.BF16, SIDE, SIDE))));
    }

    void publish(String name, int matrices, int rank, int ranks) {
        jvm.submit(() -> {
                    if (published != null) {
                        published.close();
                    }
                    published = ShardedVersions.open(node, name, model(matrices).rows(rank, ranks), 2, PATIENCE);
                    return true;
                })
                .join();
    }

    /** Fills a draft, and commits it at a moment on the kernel's monotonic clock, which all hosts share. */
    CompletableFuture<Long> commit(long number, long atNanos) {
        return jvm.submit(() -> {
            try (ShardedDraft draft = published.begin(number)) {
                published
                        .sharding()
                        .forEach((name, shard) -> withContents(number, name, shard, draft.tensor(name)::copyFrom));
                Thread.sleep(Duration.ofNanos(atNanos - System.nanoTime()));
                long committedNanos = System.nanoTime();
                draft.commit();
                return committedNanos;
            }
        });
    }

    /** @param ranks the number of ranks to read from directly, or zero to ask the directory and to relay */
    CompletableFuture<Boolean> plan(String name, int matrices, int column, int columns, int ranks) {
        return jvm.submit(() -> {
            if (shards != null) {
                shards.close();
            }
            shards = LocalShards.allocate(node, model(matrices).columns(column, columns));
            sync = ranks == 0
                    ? VersionSync.plan(name, addressOf(0), shards.relay())
                    : VersionSync.plan(
                            name,
                            IntStream.range(0, ranks)
                                    .mapToObj(Station::addressOf)
                                    .toList(),
                            shards);
            return true;
        });
    }

    /** Returns the moment at which the version was whole. */
    CompletableFuture<Long> read(long number) {
        return jvm.submit(() -> {
            sync.at(number, PATIENCE);
            return System.nanoTime();
        });
    }

    CompletableFuture<Boolean> verify(long number) {
        return jvm.submit(() -> {
            shards.sharding()
                    .forEach((name, shard) -> withContents(number, name, shard, expected -> {
                        if (!Arrays.equals(bytesOf(expected), bytesOf(shards.tensor(name)))) {
                            throw new IllegalStateException("version " + number + " has wrong bytes in " + name);
                        }
                    }));
            return true;
        });
    }

    private static void withContents(long number, String name, Shard shard, Consumer<Tensor> action) {
        try (Tensor whole = node.allocate(shard.dtype(), shard.globalShape())) {
            action.accept(shard.in(Payload.of((number << 32) + name.hashCode()).fill(whole)));
        }
    }

    private static byte[] bytesOf(Tensor tensor) {
        byte[] bytes = new byte[(int) tensor.byteSize()];
        tensor.copyTo(bytes);
        return bytes;
    }

    long bytesServed() {
        return jvm.submit(() -> node.stats().get("bytes_served")).join();
    }

    @Override
    public void close() {
        jvm.kill();
    }
}
