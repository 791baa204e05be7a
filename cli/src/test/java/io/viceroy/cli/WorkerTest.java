package io.viceroy.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.mesh.ActorFactory;
import io.viceroy.mesh.Controller;
import io.viceroy.mesh.MemberFailure;
import io.viceroy.mesh.MeshShape;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import javax.tools.ToolProvider;
import org.apache.pekko.actor.typed.ActorRef;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WorkerTest {
    private static final String GREETER = """
            import io.viceroy.mesh.*;
            import org.apache.pekko.actor.typed.*;
            import org.apache.pekko.actor.typed.javadsl.Behaviors;

            public class Greeter implements ActorFactory<Void, ActorRef<String>> {
                public Behavior<ActorRef<String>> create(Member member, Void none) {
                    return Behaviors.receiveMessage(replyTo -> {
                        replyTo.tell("process " + ProcessHandle.current().pid());
                        return Behaviors.same();
                    });
                }
            }
            """;

    @TempDir
    private Path folder;

    @Test
    @SuppressWarnings("unchecked")
    void itRunsActorsFromItsClassPathAndASignalEndsItInOrder() throws Exception {
        Path source = Files.writeString(folder.resolve("Greeter.java"), GREETER);
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", source.toString()))
                .isZero();
        try (Run worker = Run.start(folder, "worker", "--listen", "127.0.0.1:0", "--class-path", folder.toString());
                URLClassLoader loader =
                        new URLClassLoader(new URL[] {folder.toUri().toURL()});
                Controller controller = Controller.start()) {
            var greeter = (Class<ActorFactory<Void, ActorRef<String>>>) loader.loadClass("Greeter");
            var mesh = controller
                    .attach(MeshShape.of("hosts", 1), List.of(worker.address()))
                    .spawn("greeter", greeter);
            CompletableFuture<MemberFailure> failure = new CompletableFuture<>();
            mesh.onFailure(failure::complete);
            assertThat(mesh.<String>callOne(replyTo -> replyTo))
                    .isEqualTo("process " + worker.handle().pid());

            worker.handle().destroy();

            assertThat(worker.finish(0)).isEmpty();
            assertThat(worker.errors()).isEmpty();
            assertThat(failure.get(1, TimeUnit.MINUTES).processDied()).isTrue();
        }
    }

    @Test
    void aWorkerWithAnotherSecretIsRefusedAndSaysWhomItRefused() throws Exception {
        List<String> command = new ArrayList<>(List.of("env", "-u", "VICEROY_TOKEN", "HOME=" + folder));
        command.addAll(Run.command(List.of(), "worker", "--listen", "127.0.0.1:0"));
        try (Run worker = new Run(folder, command)) {
            List<String> address = List.of(worker.address());
            try (Controller stranger = Controller.start()) {
                assertThatThrownBy(() -> stranger.attach(MeshShape.of("hosts", 1), address))
                        .hasMessageContainingAll("no token in common", ".viceroy/token", "--token-file");
            }
            assertThat(worker.errors())
                    .contains("Refused", "process " + ProcessHandle.current().pid());

            try (Controller controller = Controller.builder()
                    .tokenFile(folder.resolve(".viceroy/token"))
                    .start()) {
                controller.attach(MeshShape.of("hosts", 1), address).stop();
            }
        }
    }

    @Test
    void whatIsUnsafeOrMissingFailsInOneLine() throws Exception {
        Path readOnly = Files.writeString(folder.resolve("token"), "a-token-that-only-reads read-only");
        assertThat(Run.failure(folder, "worker", "--listen", "127.0.0.1:0", "--token-file", readOnly.toString()))
                .contains("a token that may write");
        assertThat(Run.failure(folder, "worker", "--class-path", "trainer.jar")).contains("trainer.jar");
    }
}
