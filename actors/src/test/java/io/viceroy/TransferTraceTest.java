package io.viceroy;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.shard.LocalShards;
import io.viceroy.shard.RemoteShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Needs;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TransferTraceTest {
    private static final int BYTES = 1 << 20;

    static {
        // For a class path that has the examples' logging settings.
        System.setProperty("org.slf4j.simpleLogger.log.io.viceroy.transfers", "info");
    }

    @AutoClose
    private final Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();

    private final String address = owner.address().orElseThrow();
    private final RemoteTensor handle =
            owner.publish("w", owner.allocate(BYTES), Access.READ_WRITE).handle();

    @TempDir
    private Path folder;

    private record Trace(List<RecordedEvent> events, List<String> lines) {}

    @ParameterizedTest
    @ValueSource(strings = {"auto", "tcp"})
    void aSlowTransferNamesItsPeerTensorAndPath(String transport) throws IOException {
        try (Viceroy client =
                Viceroy.builder().transport(transport).set("slow-transfer", 0).start()) {
            Tensor local = client.allocate(BYTES);
            Trace trace = trace(() -> {
                client.read(handle, local);
                client.writeAsync(local, handle).await();
                client.batch().read(handle, local).run();
            });

            Explanation way = client.explain(handle);
            assertThat(trace.events)
                    .allSatisfy(event -> {
                        assertThat(event.getString("peer")).isEqualTo(address);
                        assertThat(event.getString("tensor")).isEqualTo("w");
                        assertThat(event.getString("transport")).isEqualTo(way.transport());
                        assertThat(event.getString("path")).isEqualTo(way.reason());
                        assertThat(event.getLong("bytes")).isEqualTo(BYTES);
                        assertThat(event.getDuration("elapsed")).isPositive();
                        assertThat(event.getString("failure")).isNull();
                    })
                    .extracting(event -> event.getString("operation"))
                    .containsExactlyInAnyOrder("read", "write", "batch");
            assertThat(trace.lines).hasSize(3);
            assertThat(trace.lines.getFirst())
                    .contains("Slow read of 1048576 bytes", "'w' on " + address + ", over " + way.transport());
        }
    }

    @Test
    void aSnapshotsReadNamesItsTensorAndNotTheStampThatItFetchesToo() throws IOException {
        Map<String, Tensor> model = Map.of("head", owner.allocate(BYTES));
        owner.versions("policy").tensorsLike(model).open().publish(1, model);
        try (Viceroy client =
                Viceroy.builder().transport("tcp").set("slow-transfer", 0).start()) {
            RemoteVersions policy = client.peer(address).versions("policy");
            Tensor local = client.allocate(BYTES);
            try (Snapshot snapshot = policy.latest()) {
                // Once the route is known, the stamp comes in the same round trip.
                snapshot.read(policy.tensor("head"), local);
                Trace trace = trace(() -> snapshot.read(policy.tensor("head"), local));

                assertThat(trace.events)
                        .filteredOn(event -> event.getLong("bytes") >= BYTES)
                        .extracting(event -> event.getString("tensor"))
                        .containsExactly("head");
            }
        }
    }

    @Test
    void aFallFromShmWithinAHostIsCountedEachTimeAndLoggedOnce() throws IOException {
        Needs.linux();
        try (Viceroy guarded = Viceroy.builder()
                        .listen("127.0.0.1:0")
                        .token("full")
                        .readOnlyToken("reader")
                        .start();
                Viceroy client = Viceroy.builder()
                        .token("reader")
                        .set("slow-transfer", "1h")
                        .start()) {
            Trace trace = trace(() -> {
                client.read(guarded.export(guarded.allocate(8)).handle());
                client.read(guarded.export(guarded.allocate(8)).handle());
            });

            assertThat(client.stats()).containsEntry("fallbacks", 2L);
            assertThat(trace.lines)
                    .singleElement()
                    .asString()
                    .contains("and not by shm: shm cannot enforce a read-only token");
        }
    }

    @Test
    void aShardIsNamedByItsTensorsAndNotByItsStack() throws IOException {
        Shard shard = Shard.whole(DType.U8, BYTES);
        Sharding model = Sharding.of(Map.of("k", shard, "q", shard));
        try (LocalShards shards = LocalShards.allocate(owner, model);
                ShardedVersions versions = ShardedVersions.open(owner, "policy", model);
                Viceroy client = Viceroy.builder()
                        .transport("tcp")
                        .set("slow-transfer", 0)
                        .start()) {
            shards.publish("plain");
            versions.publish(1, shards);
            RemoteShards plain = RemoteShards.lookup(client, "plain", List.of(address));
            LocalShards stacked = LocalShards.allocate(client, model);
            LocalShards apart =
                    LocalShards.of(client, Sharding.of(Map.of("q", shard)), Map.of("q", client.allocate(BYTES)));

            assertThat(tracedTensors(() -> plain.plan(stacked).run())).containsOnly("k (stacked with 1 more)");
            assertThat(tracedTensors(() -> plain.plan(apart).run())).containsOnly("q");
            assertThat(tracedTensors(
                            () -> VersionSync.plan("policy", address, stacked).latest(Duration.ofMinutes(1))))
                    .containsOnly("k (stacked with 1 more)");
            assertThat(tracedTensors(
                            () -> VersionSync.plan("policy", address, apart).latest(Duration.ofMinutes(1))))
                    .containsOnly("q");
        }
    }

    /** Leaves out the short reads of descriptions and stamps. */
    private List<String> tracedTensors(Runnable transfers) throws IOException {
        return trace(transfers).events.stream()
                .filter(event -> event.getLong("bytes") > 4096)
                .map(event -> event.getString("tensor"))
                .toList();
    }

    @Test
    void eachFailureIsAnEventButOnlyTheFirstAreLogged() throws IOException {
        Export dropped = owner.publish("gone\n", owner.allocate(8));
        dropped.drop();
        try (Viceroy client = Viceroy.builder().set("slow-transfer", "1h").start()) {
            Tensor local = client.allocate(BYTES);
            Batch batch = client.batch().read(handle, local).read(dropped.handle(), client.allocate(8));
            Trace trace = trace(() -> {
                client.read(handle, local);
                assertThatThrownBy(() -> client.read(handle, local.bytes(0, 1))).isInstanceOf(ViceroyException.class);
                for (int run = 0; run < 25; run++) {
                    assertThatThrownBy(batch::run).isInstanceOf(ViceroyException.class);
                }
            });

            assertThat(trace.events).hasSize(25).allSatisfy(event -> {
                assertThat(event.getString("tensor")).matches("gone.u000a");
                assertThat(event.getString("failure")).startsWith("STALE_HANDLE: ");
            });
            assertThat(trace.lines).hasSize(10).allMatch(line -> line.contains("Failed batch"));
        }
    }

    @Test
    void aFailureOnAChannelNamesItsTransport() throws IOException {
        try (Viceroy client =
                Viceroy.builder().transport("tcp").set("slow-transfer", "1h").start()) {
            RemoteTensor large = owner.export(owner.allocate(256 << 20)).handle();
            Tensor local = client.allocate(large.byteSize());
            client.read(large.bytes(0, 8)).close();
            Trace trace = trace(() -> assertThatThrownBy(() -> client.read(large, local, Duration.ofNanos(1)))
                    .isInstanceOf(ViceroyException.class));

            assertThat(trace.events).singleElement().satisfies(event -> {
                assertThat(event.getString("transport")).isEqualTo("tcp");
                assertThat(event.getString("failure")).startsWith("TIMEOUT: ");
            });
        }
    }

    private Trace trace(Runnable transfers) throws IOException {
        Path file = folder.resolve("recording.jfr");
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        PrintStream errors = System.err;
        try (Recording recording = new Recording()) {
            recording.start();
            System.setErr(new PrintStream(log, true, UTF_8));
            transfers.run();
            recording.dump(file);
        } finally {
            System.setErr(errors);
        }
        return new Trace(
                RecordingFile.readAllEvents(file).stream()
                        .filter(event -> event.getEventType().getName().equals("io.viceroy.Transfer"))
                        .toList(),
                log.toString(UTF_8)
                        .lines()
                        .filter(line -> line.contains("io.viceroy.transfers"))
                        .toList());
    }
}
