package io.viceroy.internal.transport.verbs;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Transport;
import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.ViceroyException;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.ServiceLoader;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What happens where RDMA cannot be used. Each case has a JVM of its own, as a library is loaded only once. */
class VerbsTransportTest {
    @TempDir
    Path kernelDevices;

    @Test
    void isFoundAsAService() {
        assertThat(ServiceLoader.load(Transport.class))
                .extracting(Transport::name)
                .contains("verbs");
    }

    @Test
    void withoutADeviceItLoadsNothingAndWarnsOfNothing() {
        Needs.linux();
        assertThat(Opener.run(kernelDevices.toString(), "verbs"))
                .contains("REFUSED: this host has no RDMA device", "loaded: false")
                .doesNotContain("WARN");
    }

    @Test
    void withoutNativeAccessItLoadsNothingAndLogsOneWarning() throws IOException {
        Needs.linux();
        Files.createDirectory(kernelDevices.resolve("mlx5_0"));
        assertThat(Opener.run(kernelDevices.toString(), Settings.AUTO))
                .containsPattern("REFUSED: .*--enable-native-access=ALL-UNNAMED")
                .contains("loaded: false")
                .containsOnlyOnce("WARN")
                .doesNotContain("WARNING");
    }

    static Environment environment(String transport, String... devices) {
        return new Environment(TestSettings.with(transport, devices), Thread::startVirtualThread);
    }

    /** Opens the transport twice in a JVM without native access, and prints what came of it. */
    static final class Opener {
        private Opener() {}

        static String run(String kernelDevices, String transport) {
            return Command.java(List.of(), Opener.class, kernelDevices, transport)
                    .run();
        }

        public static void main(String[] arguments) throws IOException {
            for (int i = 0; i < 2; i++) {
                try (Environment environment = environment(arguments[1])) {
                    for (Domain domain : new VerbsTransport(new File(arguments[0])).open(environment, null)) {
                        System.out.println(domain.description());
                        domain.close();
                    }
                } catch (ViceroyException e) {
                    System.out.println(e.kind() + ": " + e.getMessage());
                }
            }
            System.out.println(
                    "loaded: " + Files.readString(Path.of("/proc/self/maps")).contains("libibverbs"));
        }
    }
}
