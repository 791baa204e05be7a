package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.expect;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.typesafe.config.ConfigFactory;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.tls.MeshTls;
import io.viceroy.internal.net.tls.Identity;
import io.viceroy.internal.net.tls.TlsContexts;
import io.viceroy.internal.text.Address;
import io.viceroy.testing.Command;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.net.ssl.SSLSocket;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Who gets into a mesh, and what the others are told. */
class AdmissionTest {
    private static final MeshShape ONE = MeshShape.of("hosts", 1);
    private static final String PASSWORD = "changeit";
    private static final String OURS = "the token that this mesh has";
    private static final String OTHER = "some other token altogether";

    @TempDir
    private Path folder;

    @Test
    void withNoSettingsTheUsersSecretAdmitsForkedAndAttachedWorkersUnderTls() {
        try (LocalWorker worker = new LocalWorker(Map.of());
                Controller controller = Rig.controller().start()) {
            assertServes(controller, controller.attach(ONE, List.of(worker.address())));
            assertServes(controller, controller.fork(ONE, _ -> Map.of("HOME", folder.toString())));
        }
    }

    @Test
    void aWrongOrReadOnlyTokenIsRefusedAndBothSidesSayWhy() {
        PrintStream console = System.err;
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        System.setErr(new PrintStream(log, true, StandardCharsets.UTF_8));
        try (LocalWorker worker =
                new LocalWorker(Map.of("tokens", List.of(OURS), "read-only-tokens", List.of(OTHER)))) {
            assertThat(refusal(worker, Map.of())).contains("no token in common", ".viceroy/token", "--token-file");
            assertThat(refusal(worker, Map.of("tokens", List.of(OTHER)))).contains("no token in common that may write");
            // This one takes any worker, so only the worker's own check keeps it out.
            assertThat(refusal(worker, Map.of("insecure", true))).contains("refuses this process", "--token-file");
            assertAdmitted(worker, Map.of("tokens", List.of(OTHER, OURS)));
        } finally {
            System.setErr(console);
        }
        assertThat(log.toString(StandardCharsets.UTF_8))
                .contains("Refused a peer of the mesh that calls itself process "
                        + ProcessHandle.current().pid())
                .doesNotContain(OURS, OTHER, "ERROR");
    }

    @Test
    void aClientWithNoTlsOrNoProofOfItsOwnKeyGetsNothing() throws Exception {
        try (LocalWorker worker = new LocalWorker(Map.of())) {
            try (Socket plain = connect(worker)) {
                plain.getOutputStream().write(new byte[] {'A', 'K', 'K', 'A', 1});
                assertThat(plain.getInputStream().readAllBytes())
                        .as("at most an alert")
                        .hasSizeLessThan(8);
            }
            try (Socket silent = connect(worker)) {
                silent.shutdownOutput();
                assertThat(silent.getInputStream().readAllBytes())
                        .as("at most an alert")
                        .hasSizeLessThan(8);
            }
            X509Certificate workersProofs = assertTlsRefused(worker, null).getLast();
            Identity own = Identity.generate();
            assertTlsRefused(worker, own);
            assertTlsRefused(worker, new Identity(own.key(), List.of(own.chain().getFirst(), workersProofs)));
            assertAdmitted(worker, Map.of());
        }
    }

    @Test
    void aWorkerThatSpeaksNoTlsIsNamedAsAnOlderRelease() {
        ActorSystem<?> older = ActorSystem.create(Behaviors.empty(), "viceroy", ConfigFactory.parseString("""
                pekko { loglevel = OFF, actor.provider = remote, remote.artery.canonical { hostname = "127.0.0.1", port = 0 } }
                """));
        try (Controller controller = Rig.controller().start()) {
            String address = MeshSystem.plain(older.address()).toString();
            assertThat(expect(Kind.REFUSED, () -> controller.attach(ONE, List.of(address))))
                    .hasMessageContainingAll(address, "older release", ".viceroy/token");
        } finally {
            older.terminate();
        }
    }

    @Test
    void insecureWithNoTokenAdmitsAnyone() throws IOException {
        try (LocalWorker worker = new LocalWorker(Map.of("insecure", true));
                Socket plain = connect(worker)) {
            SSLSocket stranger = shakeHands(plain, Identity.generate(), _ -> {});
            stranger.setSoTimeout(500);
            assertThatThrownBy(() -> stranger.getInputStream().read()).isInstanceOf(SocketTimeoutException.class);
            assertAdmitted(worker, Map.of("insecure", true));
        }
    }

    @Test
    void aSitesCertificatesAreNeededAsWellAsTheToken() {
        // It is for servers only, and names another host.
        Path ours = keyStore("ours", "SAN=DNS:elsewhere", "EKU=serverAuth");
        Path theirs = keyStore("theirs", "SAN=IP:127.0.0.1", "EKU=serverAuth");
        Map<String, Object> token = Map.of("tokens", List.of(OURS));
        try (LocalWorker worker = new LocalWorker(site(ours, ours, token))) {
            assertThat(refusal(worker, site(ours, ours, Map.of()))).contains("no token in common");
            assertThat(refusal(worker, site(theirs, ours, token))).contains("refuses this process", "certificate");
            assertThat(refusal(worker, token)).contains("refuses this process", "certificate");
            try (Controller controller = controller(site(ours, ours, token))) {
                assertThat(Puppet.ranks(Puppet.spawn(controller.attach(ONE, List.of(worker.address())))))
                        .containsExactly(0);
            }
        }
    }

    @Test
    void withNoTokenASitesCertificatesDecideAloneAndMustNameTheHost() {
        Path named = keyStore("named", "SAN=IP:127.0.0.1", "EKU=serverAuth");
        Path misnamed = keyStore("misnamed", "SAN=DNS:elsewhere", "EKU=serverAuth");
        Map<String, Object> insecure = Map.of("insecure", true);
        try (LocalWorker worker = new LocalWorker(site(named, named, insecure));
                LocalWorker elsewhere = new LocalWorker(site(misnamed, named, insecure))) {
            assertThat(refusal(elsewhere, site(named, misnamed, insecure))).contains("certificate", "127.0.0.1 found");
            assertThat(refusal(worker, site(misnamed, named, insecure))).contains("refuses this process");
            assertAdmitted(worker, site(named, named, insecure));
        }
    }

    @Test
    void aMeshOutlivesANewTokenAndEndsWhenItsTokenIsTakenAway() throws Exception {
        Path workers = write("workers", "first-token-of-the-mesh");
        Path controllers = write("controllers", "first-token-of-the-mesh");
        try (LocalWorker worker =
                        new LocalWorker(Map.of("token-file", workers.toString(), "mesh.detection-time", "4s"));
                Controller controller =
                        controller(Map.of("token-file", controllers.toString(), "mesh.detection-time", "4s"))) {
            ActorMesh<Puppet.Command> puppets = Puppet.spawn(controller.attach(ONE, List.of(worker.address())));
            MeshTls tls = MeshSystem.of(controller.system()).tls();

            write("workers", "first-token-of-the-mesh\nsecond-token-of-the-mesh");
            write("controllers", "second-token-of-the-mesh");
            tls.reviewPeers();
            // Longer than a connection outlasts its token.
            Thread.sleep(Duration.ofSeconds(5));
            assertThat(Puppet.ranks(puppets)).containsExactly(0);
            assertThat(tls.rejectionsOf(Address.parse(worker.address()))).isZero();

            write("workers", "third-token-of-the-mesh\nsecond-token-of-the-mesh read-only");
            assertThat(worker.nextEnd()).contains("the controller cannot be reached");
        }
    }

    @Test
    void aWorkerIsFreedByItsControllersNewTokenAndOutlivesAnEmptyTokenFile() throws Exception {
        Path workers = write("workers", "first-token-of-the-mesh");
        Path controllers = write("controllers", "first-token-of-the-mesh");
        try (LocalWorker worker =
                        new LocalWorker(Map.of("token-file", workers.toString(), "mesh.detection-time", "2s"));
                Controller controller =
                        controller(Map.of("token-file", controllers.toString(), "mesh.detection-time", "2s"))) {
            controller.attach(ONE, List.of(worker.address()));
            write("controllers", "second-token-of-the-mesh");
            assertThat(worker.nextEnd()).contains("the controller cannot be reached");

            write("controllers", "first-token-of-the-mesh");
            controller.attach(ONE, List.of(worker.address()));
            write("workers", "");
            assertThat(worker.nextEnd()).contains("the controller cannot be reached");
            // The worker tries to start afresh meanwhile.
            Thread.sleep(Duration.ofSeconds(1));

            write("workers", "first-token-of-the-mesh");
            assertServes(controller, controller.attach(ONE, List.of(worker.address())));
        }
    }

    @Test
    void forkedWorkersGetATokenFromAPipeAndASecretThatNoHomeCanHold() throws Exception {
        List<String> forker = Rig.java(Forker.class).command();
        Path notAFolder = Files.createFile(folder.resolve("home"));
        assertThat(Command.of("env", "-u", "VICEROY_TOKEN", "HOME=" + notAFolder)
                        .with(forker)
                        .run())
                .contains("no secret can be made", "all is well");
        assertThat(Command.of("sh", "-c", "echo a-token-from-a-pipe | \"$@\" /dev/stdin", "sh")
                        .with(forker)
                        .run())
                .contains("all is well");
    }

    static final class Forker {
        public static void main(String[] arguments) {
            try (Controller controller =
                    controller(arguments.length == 0 ? Map.of() : Map.of("token-file", arguments[0]))) {
                assertServes(controller, controller.fork(ONE));
            }
            IO.println("all is well");
        }
    }

    private static Controller controller(Map<String, Object> settings) {
        Controller.Builder builder = Rig.controller();
        settings.forEach(builder::set);
        return builder.start();
    }

    private static void assertServes(Controller controller, ProcessMesh processes) {
        assertThat(Puppet.sum(controller.node(), Puppet.spawn(processes).call(Puppet.Offer::new)))
                .isEqualTo(1);
    }

    private static void assertAdmitted(LocalWorker worker, Map<String, Object> settings) {
        try (Controller controller = controller(settings)) {
            assertServes(controller, controller.attach(ONE, List.of(worker.address())));
            assertThat(worker.terms).isEmpty();
        }
    }

    private static String refusal(LocalWorker worker, Map<String, Object> settings) {
        try (Controller controller = controller(settings)) {
            return expect(Kind.REFUSED, () -> controller.attach(ONE, List.of(worker.address())))
                    .getMessage();
        }
    }

    private static Socket connect(LocalWorker worker) throws IOException {
        Socket socket = new Socket(InetAddress.getLoopbackAddress(), worker.port());
        socket.setSoTimeout((int) Rig.PATIENCE.toMillis());
        return socket;
    }

    private static SSLSocket shakeHands(Socket plain, Identity own, TlsContexts.Trust trust) throws IOException {
        SSLSocket socket = (SSLSocket)
                TlsContexts.of(own, trust).getSocketFactory().createSocket(plain, "127.0.0.1", plain.getPort(), true);
        socket.startHandshake();
        return socket;
    }

    /** Returns what the worker has shown. */
    private static List<X509Certificate> assertTlsRefused(LocalWorker worker, Identity own) throws IOException {
        List<X509Certificate> shown = new ArrayList<>();
        try (Socket plain = new CorkedSocket(worker.port())) {
            assertThatThrownBy(() -> shakeHands(plain, own, shown::addAll)
                            .getInputStream()
                            .read())
                    .hasMessageContaining("Received fatal alert");
        }
        return shown;
    }

    private Path write(String name, String text) throws IOException {
        return Files.move(
                Files.writeString(folder.resolve("draft"), text), folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
    }

    private static Map<String, Object> site(Path keys, Path trusted, Map<String, Object> more) {
        Map<String, Object> settings = new HashMap<>(more);
        settings.put("tls.enabled", true);
        settings.putAll(Map.of("tls.key-store", keys.toString(), "tls.key-store-password", PASSWORD));
        settings.putAll(Map.of("tls.trust-store", trusted.toString(), "tls.trust-store-password", PASSWORD));
        return settings;
    }

    private Path keyStore(String name, String names, String usage) {
        Path file = folder.resolve(name + ".p12");
        Command.of(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-J-XX:TieredStopAtLevel=1")
                .with(List.of("-genkeypair", "-keyalg", "EC", "-dname", "CN=" + name, "-ext", names, "-ext", usage))
                .with(List.of("-keystore", file.toString(), "-storepass", PASSWORD))
                .run();
        return file;
    }
}
