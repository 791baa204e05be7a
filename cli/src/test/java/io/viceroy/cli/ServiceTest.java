package io.viceroy.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.Deadline;
import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.file.TensorWriter;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Address;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The probes and the drain. A drain of an hour shows that a process ends because its work has, and not at the limit. */
class ServiceTest {
    private static final Duration PATIENCE = Duration.ofMinutes(1);
    private static final String METRICS = "--metrics=127.0.0.1:0";

    @AutoClose
    private final Viceroy node = Viceroy.builder().listen("127.0.0.1:0").start();

    private final Tensor weights = node.allocate(DType.F32, 4);

    @TempDir
    private Path folder;

    @BeforeEach
    void save() throws IOException {
        weights.setDouble(42, 3);
        TensorWriter.write(folder.resolve("w.npy"), Map.of("w", weights), Map.of());
    }

    @Test
    void aDrainingOwnerServesItsClientsUntilTheyHaveLeft() throws Exception {
        try (Run owner = serve("--drain=1h")) {
            RemoteTensor remote = node.peer(owner.address()).lookup("w");
            node.read(remote).close();
            assertThat(get(owner, "/readyz")).isEqualTo("200 ready");
            assertThat(get(owner, "/other")).startsWith("404");
            assertThat(ask(owner, "HEAD", "/readyz")).isEqualTo("200 ");
            assertThat(ask(owner, "DELETE", "/readyz")).isEqualTo("405 ");

            beginDrain(owner);
            assertThat(get(owner, "/livez")).isEqualTo("200 draining");
            assertThat(ask(owner, "HEAD", "/readyz")).isEqualTo("503 ");
            assertThat(get(owner, "/metrics").lines()).contains("viceroy_inbound_channels 1.0");
            assertThat(node.read(remote).getDouble(3)).isEqualTo(42);

            node.close();
            owner.finish(0);
            assertThat(owner.errors()).hasLineCount(1);
        }
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void anOwnerThatIsStillLoadingIsLiveButNotReadyAndStopsCleanly() throws Exception {
        // A watching owner waits for a file's writers.
        try (FileChannel _ = FileChannel.open(folder.resolve("w.npy"), StandardOpenOption.WRITE);
                Run owner = serve("--drain=1h", "--versions=policy", "--watch")) {
            await(() -> owner.errors().contains("w.npy"));
            assertThat(get(owner, "/livez")).isEqualTo("200 starting");
            assertThat(get(owner, "/readyz")).isEqualTo("503 starting");
            owner.handle().destroy();
            assertThat(owner.finish(0)).isEmpty();
        }
    }

    @Test
    void aClientThatStaysHoldsAnOwnerOnlyUntilTheLimit() throws Exception {
        try (Run owner = serve("--drain=200ms")) {
            node.read(node.peer(owner.address()).lookup("w")).close();
            owner.handle().destroy();
            owner.finish(0);
        }
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void ctrlCWaitsForNoClient() throws Exception {
        // If the tests run as a shell's background job, they pass SIGINT on as ignored.
        List<String> command = new ArrayList<>(List.of("env", "--default-signal=INT"));
        command.addAll(Run.command(List.of(), "serve", "w.npy", "--listen=127.0.0.1:0", "--drain=1h"));
        try (Run owner = new Run(folder, command)) {
            node.read(node.peer(owner.address()).lookup("w")).close();
            new ProcessBuilder("sh", "-c", "kill -INT " + owner.handle().pid())
                    .start()
                    .waitFor();
            await(() -> !owner.handle().isAlive());
            owner.finish(0);
            assertThat(owner.errors()).isEmpty();
        }
    }

    @Test
    void aFollowerLogsItsSlowTransfersUnasked() throws Exception {
        Map<String, Tensor> model = Map.of("w", node.allocate(1 << 20));
        node.versions("policy").tensorsLike(model).open().publish(7, model);
        String owner = node.address().orElseThrow();
        try (Run follower = Run.start(folder, "follow", owner, "policy", "--set=slow-transfer=0")) {
            assertThat(follower.nextLine()).startsWith("version 7");
            assertThat(follower.errors()).containsPattern("Slow .* of 'w' on " + owner + ", over ");
        }
    }

    @Test
    void aFollowerThatIsStoppedLeavesItsRecording() throws Exception {
        Map<String, Tensor> model = Map.of("w", node.allocate(1 << 20));
        node.versions("policy").tensorsLike(model).open().publish(7, model);
        List<String> recorder =
                List.of("-XX:StartFlightRecording=filename=exit.jfr,settings=none", "-Xlog:jfr+startup=off");
        String owner = node.address().orElseThrow();
        try (Run follower =
                new Run(folder, Run.command(recorder, "follow", owner, "policy", "--set=slow-transfer=0"))) {
            assertThat(follower.nextLine()).startsWith("version 7");
            follower.handle().destroy();
            follower.finish(0);
        }

        assertThat(RecordingFile.readAllEvents(folder.resolve("exit.jfr")))
                .filteredOn(event -> event.getEventType().getName().equals("io.viceroy.Transfer"))
                .extracting(event -> event.getString("tensor"))
                .contains("w");
    }

    @Test
    void anOwnerOfVersionsWaitsForOpenSnapshotsButNotForIdleFollowers() throws Exception {
        try (Run owner = serve("--drain=1h", "--versions=policy")) {
            String address = owner.address();
            RemoteVersions policy = node.peer(address).versions("policy");
            try (Follower idle = Follower.of(node, "policy", address).start()) {
                idle.latest(PATIENCE).close();
                try (Snapshot snapshot = policy.latest();
                        Tensor copy = node.allocate(DType.F32, 4)) {
                    beginDrain(owner);
                    snapshot.read(policy.tensor("w"), copy);
                    assertThat(copy.getDouble(3)).isEqualTo(42);
                }
                owner.finish(0);
            }
        }
    }

    @Test
    void aRelayIsReadyWithItsFirstVersionAndDrainsItsSyncsButNotItsIdleReaders() throws Exception {
        String owner = node.address().orElseThrow();
        try (Run relay = Run.start(folder, "follow", owner, "policy", "--listen=127.0.0.1:0", METRICS, "--drain=1h")) {
            assertThat(get(relay, "/livez")).isEqualTo("200 starting");
            assertThat(get(relay, "/readyz")).isEqualTo("503 starting");

            Versions policy =
                    node.versions("policy").tensorsLike(Map.of("w", weights)).open();
            policy.publish(7, Map.of("w", weights));
            assertThat(relay.nextLine()).startsWith("version 7");
            assertThat(get(relay, "/readyz")).isEqualTo("200 ready");
            assertThat(get(relay, "/metrics"))
                    .contains("viceroy_follower_version{set=\"policy\"} 7.0", "viceroy_follower_age_seconds{");

            await(() -> !node.peer(owner).sets().getFirst().relays().isEmpty());
            String address = node.peer(owner).sets().getFirst().relays().getFirst();
            try (Viceroy client = Viceroy.start();
                    Follower reader = Follower.of(client, "policy", address).start();
                    LocalVersion version = reader.latest(PATIENCE)) {
                assertThat(version.number()).isEqualTo(7);
                await(() -> client.peer(address).stats().get("open_snapshots") == 0);
                CompletableFuture<Boolean> sync = new CompletableFuture<>();
                ShardHook.DIRECTORIES.of(client).readRelay(Address.parse(address), sync);
                await(() -> client.peer(address).stats().get("open_snapshots") == 1);
                beginDrain(relay);
                policy.publish(8, Map.of("w", weights));
                assertThat(relay.nextLine()).startsWith("version 8");
                assertThat(get(relay, "/readyz")).isEqualTo("503 draining");

                sync.complete(true);
                relay.finish(0);
            }
        }
    }

    @Test
    void aWatchShowsRatesPeersAndVersionsAsTheyChange() throws Exception {
        Versions policy =
                node.versions("policy").tensorsLike(Map.of("w", weights)).open();
        RemoteTensor remote = node.export(weights).handle();
        try (Viceroy client = Viceroy.builder().transport("tcp").start();
                Run watch = Run.start(folder, "stats", node.address().orElseThrow(), "--watch")) {
            await(() -> watch.nextLine().matches("peers +1 +-"));
            policy.publish(7, Map.of("w", weights));
            await(() -> watch.nextLine().matches("policy +7 .*"));
            client.read(remote).close();
            await(() -> watch.nextLine().matches("bytes_served +16 B +\\d+ B/s"));
            await(() -> watch.nextLine().matches("peers +2 +-"));

            int port = Address.parse(node.address().orElseThrow()).port();
            node.close();
            try (ServerSocket unanswering = new ServerSocket(port, 0, InetAddress.getLoopbackAddress())) {
                unanswering.setSoTimeout((int) PATIENCE.toMillis());
                for (int look = 0; look < 3; look++) {
                    unanswering.accept().close();
                }
            }
            watch.handle().destroy();
            watch.finish(0);
            assertThat(watch.errors()).startsWith("viceroy: ").hasLineCount(1);
        }
    }

    @Test
    void onlyTotalsThatWentOnHaveARate() throws Exception {
        StatsScreen screen = StatsScreen.of(
                Map.of("peers", 1L, "bytes_read", 100L, "retries", 9L),
                Map.of("peers", 2L, "bytes_read", 400L, "retries", 0L, "new", 1L),
                Duration.ofSeconds(2),
                List.of());
        assertThat(new ObjectMapper().valueToTree(screen).get("per_second")).hasToString("{\"bytes_read\":150.0}");
    }

    private Run serve(String... options) throws IOException {
        return Run.start(
                folder,
                Stream.concat(Stream.of("serve", "w.npy", "--listen=127.0.0.1:0", METRICS), Stream.of(options))
                        .toArray(String[]::new));
    }

    static void beginDrain(Run run) throws Exception {
        run.handle().destroy();
        await(() -> get(run, "/readyz").equals("503 draining"));
    }

    /** Returns the status and the body. */
    static String get(Run run, String path) throws Exception {
        return ask(run, "GET", path);
    }

    private static String ask(Run run, String method, String path) throws Exception {
        await(() -> run.errors().contains("/metrics"));
        URI metrics = URI.create(run.errors().lines().findFirst().orElseThrow().substring("metrics ".length()));
        HttpURLConnection connection =
                (HttpURLConnection) metrics.resolve(path).toURL().openConnection(Proxy.NO_PROXY);
        connection.setRequestMethod(method);
        int status = connection.getResponseCode();
        try (InputStream body = status < 400 ? connection.getInputStream() : connection.getErrorStream()) {
            return status + " " + (body == null ? "" : new String(body.readAllBytes(), UTF_8).strip());
        }
    }

    static void await(Callable<Boolean> condition) throws Exception {
        for (Deadline deadline = Deadline.in(PATIENCE); !condition.call(); Thread.sleep(10)) {
            assertThat(deadline.remaining()).isPositive();
        }
    }
}
