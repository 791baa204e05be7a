package io.viceroy.shard;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.function.Executable;

/** A node that only keeps a directory, and the ranks and readers that use it. Each element tells its version and its place. */
final class Job implements AutoCloseable {
    static final String NAME = "model";

    /** Its matrix has 32 blocks. */
    static final Sharding MODEL = Sharding.of(Map.of(
            "matrix",
            Shard.whole(DType.I64, 512, 512),
            "bias",
            Shard.whole(DType.I64, 10),
            "gain",
            Shard.whole(DType.I64, 10),
            "step",
            Shard.whole(DType.I64)));

    record Rank(Viceroy node, ShardedVersions versions) {
        void commit(long number, long contents) {
            try (ShardedDraft draft = versions.begin(number)) {
                fill(versions.sharding(), draft::tensor, contents);
                draft.commit();
            }
        }
    }

    private final List<Viceroy> nodes = new ArrayList<>();
    private final Viceroy observer = client();
    private Viceroy directory = node();
    private final String address = address(directory);

    String address() {
        return address;
    }

    static String address(Viceroy node) {
        return node.address().orElseThrow();
    }

    Viceroy client() {
        return start(Viceroy.builder());
    }

    Viceroy node() {
        return start(Viceroy.builder().listen("127.0.0.1:0"));
    }

    Viceroy reportingNode() {
        return nodeAt("127.0.0.1:0", address);
    }

    Viceroy nodeAt(String ownAddress, String directoryAddress) {
        return start(Viceroy.builder().listen(ownAddress).set("directory", directoryAddress));
    }

    private Viceroy start(Viceroy.Builder builder) {
        return start(builder, "tcp");
    }

    Viceroy start(Viceroy.Builder builder, String transport) {
        nodes.add(builder.transport(transport).start());
        return nodes.getLast();
    }

    Rank rank(Sharding sharding) {
        return rankOn(reportingNode(), sharding);
    }

    static Rank rankOn(Viceroy node, Sharding sharding) {
        return new Rank(node, ShardedVersions.open(node, NAME, sharding));
    }

    List<Rank> ranksByRows(int count) {
        return IntStream.range(0, count)
                .mapToObj(rank -> rank(MODEL.rows(rank, count)))
                .toList();
    }

    VersionSync plan(LocalShards destination) {
        return VersionSync.plan(NAME, address, destination);
    }

    void stopDirectory() {
        directory.close();
    }

    void restartDirectory() {
        directory = start(Viceroy.builder().listen(address));
    }

    void awaitPublishers(int count) {
        await(() -> observer.peer(address).sets().stream()
                        .mapToInt(set -> set.publishers().size())
                        .sum()
                == count);
    }

    void awaitRelays(int count) {
        await(() -> observer.peer(address).sets().stream()
                        .mapToInt(set -> set.relays().size())
                        .sum()
                == count);
    }

    static void await(BooleanSupplier condition) {
        for (Deadline deadline = Deadline.in(Duration.ofSeconds(60));
                !condition.getAsBoolean();
                LockSupport.parkNanos(2_000_000)) {
            assertThat(deadline.remaining()).isPositive();
        }
    }

    static void commit(long number, List<Rank> ranks) {
        ranks.forEach(rank -> rank.commit(number, number));
    }

    static void fill(Sharding sharding, Function<String, Tensor> tensors, long contents) {
        sharding.forEach((name, shard) -> tensors.apply(name).copyFrom(elements(contents, name, shard)));
    }

    static void assertHolds(LocalShards shards, long contents) {
        assertHolds(shards.sharding(), shards::tensor, contents);
    }

    static void assertHolds(Sharding sharding, Function<String, Tensor> tensors, long contents) {
        sharding.forEach((name, shard) -> {
            long[] found = new long[(int) shard.byteSize() / Long.BYTES];
            tensors.apply(name).copyTo(found);
            assertThat(Arrays.mismatch(found, elements(contents, name, shard)))
                    .as("the first wrong element of " + name)
                    .isNegative();
        });
    }

    private static long[] elements(long contents, String name, Shard shard) {
        return NaiveTensor.elementsOf(shard)
                .map(place -> (contents << 40) + ((long) name.charAt(0) << 32) + place)
                .toArray();
    }

    static ViceroyException fails(Kind kind, Executable call) {
        ViceroyException failure = assertThrows(ViceroyException.class, call);
        assertThat(failure.kind()).as(failure.getMessage()).isEqualTo(kind);
        return failure;
    }

    @Override
    public void close() {
        nodes.reversed().forEach(Viceroy::close);
    }
}
