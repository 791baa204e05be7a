package io.viceroy;

import static io.viceroy.Expect.failure;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Needs;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Who gets in, as the settings say. */
class AccessTest {
    @TempDir
    private Path folder;

    private static Viceroy.Builder listening() {
        return Viceroy.builder().listen("127.0.0.1:0");
    }

    private static int list(Viceroy owner, Viceroy.Builder settings) {
        try (Viceroy client = settings.start()) {
            return client.peer(owner.address().orElseThrow()).list().size();
        }
    }

    @Test
    void nodesWithNoTransportInCommonSayTheMend() {
        Needs.linux();
        try (Viceroy owner = listening().transport("tcp").start();
                Viceroy client = Viceroy.builder().transport("shm").start()) {
            Export export = owner.export(owner.allocate(8));
            failure(
                    Kind.REFUSED,
                    "this node uses only shm, and the owner offers only tcp: name the same one on both",
                    () -> client.read(export.handle()));
        }
    }

    @Test
    void listeningBeyondLoopbackNeedsATokenOrSayingSo() {
        failure(Kind.MISUSE, "give a token", Viceroy.builder().listen("0.0.0.0:0")::start);
        try (Viceroy guarded = Viceroy.builder()
                .listen("0.0.0.0:0")
                .advertise("127.0.0.1:0")
                .token("secret")
                .start()) {
            assertThat(list(guarded, Viceroy.builder().token("secret"))).isZero();
        }
        try (Viceroy open = Viceroy.builder()
                .listen("0.0.0.0:0")
                .advertise("example.invalid:9")
                .insecure()
                .start()) {
            assertThat(open.export(open.allocate(1)).handle().owner()).isEqualTo("example.invalid:9");
        }
    }

    @Test
    void bothSidesProveTheToken() {
        try (Viceroy guarded = listening().token("old").token("new").start();
                Viceroy open = listening().start()) {
            failure(Kind.REFUSED, "needs a token", () -> list(guarded, Viceroy.builder()));
            failure(
                    Kind.REFUSED,
                    "does not accept",
                    () -> list(guarded, Viceroy.builder().token("wrong")));
            failure(
                    Kind.REFUSED,
                    "did not prove",
                    () -> list(open, Viceroy.builder().token("new")));
            assertThat(list(guarded, Viceroy.builder().token("wrong").token("new")))
                    .isZero();

            RemoteTensor handle = guarded.export(guarded.allocate(1)).handle();
            failure(Kind.REFUSED, "needs a token", () -> open.read(handle));
        }
    }

    @Test
    void aReadOnlyTokenCannotWriteWithAWritableHandle() {
        try (Viceroy owner = listening().token("full").readOnlyToken("reader").start();
                Viceroy client = Viceroy.builder().token("reader").start()) {
            Tensor tensor = owner.allocate(1);
            RemoteTensor handle = owner.publish("t", tensor, Access.READ_WRITE).handle();
            Tensor copy = client.read(handle);
            copy.setLong(1, 0);
            failure(Kind.REFUSED, "read-only", () -> client.write(copy, handle));
            assertThat(tensor.getLong(0)).isZero();
            assertThat(client.peer(handle.owner()).lookup("t").access()).isEqualTo(Access.READ);
            assertThat(client.explain(handle).transport())
                    .as("one that enforces it")
                    .isNotEqualTo("shm");
        }
    }

    @Test
    void aTokenFileIsRotatedUnderARunningNodeAndNeverFailsOpen() throws Exception {
        Path file = Files.writeString(folder.resolve("tokens"), "\uFEFF# ours\r\nfirst \r\n\r\nguest read-only\r\n");
        try (Viceroy owner = listening().tokenFile(file).start()) {
            assertThat(list(owner, Viceroy.builder().token("first"))).isZero();
            Files.writeString(file, "second");
            failure(
                    Kind.REFUSED,
                    "does not accept",
                    () -> list(owner, Viceroy.builder().token("first")));
            Files.writeString(file, "");
            failure(Kind.REFUSED, "needs a token", () -> list(owner, Viceroy.builder()));
            assertThat(list(owner, Viceroy.builder().token("second"))).isZero();
        }
        failure(Kind.MISUSE, "holds no token", Viceroy.builder().tokenFile(file)::start);
        Files.writeString(file, "one\ntwo words\n");
        failure(Kind.MISUSE, "line 2", Viceroy.builder().tokenFile(file)::start);
    }

    @Test
    void tlsGuardsTheControlLink() throws Exception {
        String right = keyStore("right", "ip:127.0.0.1");
        String otherHost = keyStore("other", "dns:example.invalid");
        try (Viceroy owner = secure(listening(), "key", right).token("secret").start();
                Viceroy misnamed = secure(listening(), "key", otherHost).start();
                Viceroy plain = listening().start();
                Viceroy client = secure(Viceroy.builder(), "trust", right)
                        .token("secret")
                        .transport("tcp")
                        .start()) {
            Tensor tensor = owner.allocate(1);
            tensor.setLong(9, 0);
            assertThat(client.read(owner.export(tensor).handle()).getLong(0)).isEqualTo(9);

            failure(
                    Kind.REFUSED,
                    "needs TLS",
                    () -> list(owner, Viceroy.builder().token("secret")));
            failure(Kind.REFUSED, "TLS failed", () -> list(owner, secure(Viceroy.builder(), "trust", otherHost)));
            failure(Kind.REFUSED, "TLS failed", () -> list(misnamed, secure(Viceroy.builder(), "trust", otherHost)));
            failure(Kind.REFUSED, "TLS failed", () -> list(plain, secure(Viceroy.builder(), "trust", right)));
        }
    }

    private static Viceroy.Builder secure(Viceroy.Builder builder, String kind, String store) {
        return builder.set("tls.enabled", true)
                .set("tls." + kind + "-store", store)
                .set("tls." + kind + "-store-password", "password");
    }

    private String keyStore(String name, String subject) throws Exception {
        String file = folder.resolve(name + ".p12").toString();
        String keytool =
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
        Process process = new ProcessBuilder(
                        keytool,
                        "-genkeypair",
                        "-keyalg",
                        "EC",
                        "-dname",
                        "CN=" + name,
                        "-ext",
                        "san=" + subject,
                        "-keystore",
                        file,
                        "-storepass",
                        "password")
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
        assertThat(process.waitFor()).isZero();
        return file;
    }

    @Test
    void aWrongSettingIsNamed() {
        failure(Kind.MISUSE, "viceroy.limits.peer", Viceroy.builder().set("limits.peer", 1)::start);
        failure(Kind.MISUSE, "timeout", Viceroy.builder().set("timeout", "soon")::start);
        failure(Kind.MISUSE, "viceroy.timeout", Viceroy.builder().timeout(Duration.ZERO)::start);
        failure(
                Kind.MISUSE,
                "no setting viceroy.dispatchers.actor.type",
                Viceroy.builder().set("dispatchers.actor.type", "Dispatcher")::start);
        failure(Kind.MISUSE, "no transport 'pigeon'", listening().transport("pigeon")::start);
        try (Viceroy first = listening().start()) {
            failure(
                    Kind.REFUSED,
                    "cannot listen",
                    Viceroy.builder().listen(first.address().orElseThrow())::start);
        }
    }

    @Test
    void aNameStaysTextInAnError() {
        try (Viceroy owner = listening().start()) {
            Export export = owner.publish("a\n\033[2Jb", owner.allocate(1));
            export.drop();
            assertThat(failure(Kind.STALE_HANDLE, "[2Jb", () -> owner.read(export.handle()))
                            .getMessage())
                    .doesNotContain("\n", "\033");
        }
    }
}
