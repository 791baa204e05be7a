package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.await;
import static io.viceroy.mesh.Rig.expect;
import static io.viceroy.mesh.Rig.signal;
import static io.viceroy.mesh.Rig.until;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Needs;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.BufferedReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.stream.Collectors;
import org.apache.pekko.cluster.typed.Cluster;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Real processes and real signals, in a cluster of two, with the default times. */
class DeathsTest {
    private static final MeshShape ONE = MeshShape.of("gpus", 1);

    @BeforeEach
    void needSignals() {
        Needs.linux();
    }

    @Test
    void theControllerOutlivesAFrozenWorkerAndAKilledOne() throws Exception {
        Rig.Heard ofActors = new Rig.Heard();
        Rig.Heard ofProcesses = new Rig.Heard();
        try (Controller controller = Rig.controller().start()) {
            ProcessMesh processes = controller.fork(ONE);
            ActorMesh<Puppet.Command> puppets = Puppet.spawn(processes);
            processes.onFailure(ofProcesses);
            puppets.onFailure(ofActors);
            expect(Kind.MISUSE, () -> processes.respawn(0));

            ProcessHandle frozen = Puppet.process(puppets, 0);
            CompletionStage<Integer> call = hold(puppets);
            signal("STOP", frozen);
            assertThat(expect(Kind.PEER_LOST, () -> await(call))).hasMessageContaining("stopped answering");
            assertThat(ofActors.next().processDied()).isTrue();
            assertThat(ofProcesses.next().reason()).contains("stopped answering");
            await(frozen.onExit());

            puppets.respawn(0);
            ProcessHandle killed = Puppet.process(puppets, 0);
            CompletionStage<Integer> nextCall = hold(puppets);
            killed.destroyForcibly();
            assertThat(expect(Kind.PEER_LOST, () -> await(nextCall)))
                    .hasMessage("rank 0 of puppets: its process exited with status 137");
            assertThat(ofActors.next().reason()).contains("137");
            assertThat(ofProcesses.next().reason()).contains("137");
            assertThat(controller.system().getWhenTerminated()).isNotDone();
        }
        ofActors.assertNoMore();
        ofProcesses.assertNoMore();
    }

    @Test
    void aWorkerThatIsKilledAsItStartsFailsTheForkAndNoneIsLeft() throws Exception {
        Set<ProcessHandle> before = children();
        try (Controller controller = Rig.controller().start()) {
            var fork = CompletableFuture.supplyAsync(
                    () -> controller.fork(MeshShape.of("gpus", 2)), Thread::startVirtualThread);
            List<ProcessHandle> workers = twoWorkersBesides(before);
            workers.getFirst().destroyForcibly();

            assertThat(expect(Kind.PEER_LOST, () -> await(fork)))
                    .hasMessageMatching("rank [01] of processes: its process exited with status 137");
            assertThat(workers).noneMatch(ProcessHandle::isAlive);
        }
    }

    @Test
    @Tag("lab")
    void aWorkerThatIsStarvedWhileAnotherStartsIsNotGivenUp() throws Exception {
        Set<ProcessHandle> before = children();
        try (Controller controller = Rig.controller().start()) {
            Cluster cluster = Cluster.get(controller.system());
            var fork = CompletableFuture.supplyAsync(
                    () -> controller.fork(MeshShape.of("gpus", 2)), Thread::startVirtualThread);
            List<ProcessHandle> workers = twoWorkersBesides(before);
            signal("STOP", workers.getLast());
            until(() -> cluster.state().members().size() == 2);
            signal("STOP", workers.getFirst());
            until(() -> !cluster.state().getUnreachable().isEmpty());
            // Twice as long as the controller otherwise doubts.
            Thread.sleep(Duration.ofSeconds(4));
            workers.forEach(worker -> signal("CONT", worker));

            assertThat(Puppet.identify(Puppet.spawn(await(fork))).size()).isEqualTo(2);
        }
    }

    @Test
    void aWorkerWritesToItsControllersConsoleAndDiesWithIt(@TempDir Path folder) throws Exception {
        killTheController(folder, Puppet.Trick.PRINT);
    }

    @Test
    @Tag("lab")
    void soDoesOneWhoseActorIsStuck(@TempDir Path folder) throws Exception {
        killTheController(folder, Puppet.Trick.PRINT_AND_HANG);
    }

    private static void killTheController(Path folder, Puppet.Trick trick) throws Exception {
        Path errors = folder.resolve("errors");
        Process controller = Rig.java(Doomed.class, trick.name())
                .redirectError(errors.toFile())
                .start();
        try (BufferedReader output = controller.inputReader()) {
            assertThat(output.readLine()).as(Files.readString(errors)).isEqualTo("[rank 0] a result");
            long deadline = System.nanoTime() + Rig.PATIENCE.toNanos();
            while (!Files.readString(errors).contains("a warning") && System.nanoTime() - deadline < 0) {
                Thread.sleep(10);
            }
            assertThat(Files.readAllLines(errors)).anyMatch(line -> line.matches("\\[rank 0] .*WARN.*a warning"));
            ProcessHandle worker = controller.children().findAny().orElseThrow();

            controller.destroyForcibly();

            // An orphan stays a zombie where nobody reaps it, and then has no command.
            while (isWorker(worker) && System.nanoTime() - deadline < 0) {
                Thread.sleep(10);
            }
            assertThat(isWorker(worker)).isFalse();
        } finally {
            controller.descendants().forEach(ProcessHandle::destroyForcibly);
            controller.destroyForcibly();
        }
    }

    static final class Doomed {
        public static void main(String[] arguments) throws InterruptedException {
            Puppet.play(Puppet.spawn(Controller.start().fork(ONE)), Puppet.Trick.valueOf(arguments[0]), 0);
            Thread.sleep(Rig.PATIENCE.multipliedBy(2));
        }
    }

    /** Returns a call that the member has received, and will not answer. */
    private static CompletionStage<Integer> hold(ActorMesh<Puppet.Command> puppet) {
        CompletionStage<Integer> call = puppet.callOneAsync(replyTo -> new Puppet.Hold(Set.of(0), replyTo));
        Puppet.identify(puppet);
        return call;
    }

    private static List<ProcessHandle> twoWorkersBesides(Set<ProcessHandle> before) throws InterruptedException {
        Set<ProcessHandle> workers = new HashSet<>();
        until(() -> {
            children().stream()
                    .filter(child -> !before.contains(child) && hasOwnProgram(child) && isWorker(child))
                    .forEach(workers::add);
            return workers.size() == 2;
        });
        return List.copyOf(workers);
    }

    private static Set<ProcessHandle> children() {
        return ProcessHandle.current().children().collect(Collectors.toSet());
    }

    /** A new child is a copy of this JVM, then the JDK's spawn helper, and only then a worker. */
    private static boolean hasOwnProgram(ProcessHandle child) {
        return !child.info().commandLine().equals(ProcessHandle.current().info().commandLine());
    }

    private static boolean isWorker(ProcessHandle process) {
        return process.info()
                .command()
                .filter(command -> command.endsWith("java"))
                .isPresent();
    }
}
