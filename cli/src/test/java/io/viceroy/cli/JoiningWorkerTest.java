package io.viceroy.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A controller's program with classes of its own, and workers that a launcher starts with nothing but an address. */
class JoiningWorkerTest {
    private static final String PROGRAM = """
            import io.viceroy.mesh.*;
            import java.nio.file.*;
            import java.util.*;
            import org.apache.pekko.actor.typed.*;
            import org.apache.pekko.actor.typed.javadsl.Behaviors;

            public class Program implements ActorFactory<Void, Program.Job> {
                record Job(boolean waits, ActorRef<Result> replyTo) {}

                record Result(long pid) {}

                public Behavior<Job> create(Member member, Void none) {
                    return Behaviors.receiveMessage(job -> {
                        if (job.waits) {
                            System.out.println("working");
                            while (!Files.exists(Path.of("go"))) {
                                Thread.sleep(10);
                            }
                            org.slf4j.LoggerFactory.getLogger("job").warn("done");
                            System.err.print("no newline");
                        }
                        job.replyTo.tell(new Result(ProcessHandle.current().pid()));
                        return Behaviors.same();
                    });
                }

                public static void main(String[] arguments) throws Exception {
                    try (Controller controller = Controller.start()) {
                        System.out.println("ready " + controller.address());
                        var mesh = controller.accept(MeshShape.of("gpus", 2)).spawn("jobs", Program.class);
                        System.out.println(mesh.<Result>call(to -> new Job(false, to)).map(Result::pid).values());
                        var slow = mesh.member(1).<Result>callOneAsync(to -> new Job(true, to));
                        while (!Files.exists(Path.of("draining"))) {
                            Thread.sleep(10);
                        }
                        try {
                            mesh.member(1).<Result>callOne(to -> new Job(false, to));
                        } catch (RuntimeException e) {
                            System.out.println(e.getMessage());
                        }
                        System.out.println(slow.toCompletableFuture().get().pid());
                    }
                }
            }
            """;

    @TempDir
    private Path folder;

    @Test
    void workersGetTheClassesShowTheirOutputDrainAndEndWithTheJob() throws Exception {
        Path classes = Files.createDirectory(folder.resolve("classes"));
        Path source = Files.writeString(classes.resolve("Program.java"), PROGRAM);
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", source.toString()))
                .isZero();
        List<String> program = Run.command(List.of());
        program.set(program.size() - 1, "Program");
        program.set(program.size() - 2, program.get(program.size() - 2) + File.pathSeparator + classes);
        Path scratch = Files.createDirectory(folder.resolve("scratch"));

        try (Run controller = new Run(folder, program)) {
            String address = controller.address();
            try (Run first = worker("SLURM_PROCID=0", scratch, address);
                    Run second = worker("JOB_COMPLETION_INDEX=1", scratch, address)) {
                assertThat(controller.nextLine())
                        .isEqualTo(List.of(first.handle().pid(), second.handle().pid())
                                .toString());
                assertThat(controller.nextLine()).isEqualTo("[rank 1] working");
                assertThat(scratch).isDirectoryContaining("glob:**/viceroy-classes*");
                assertThat(ServiceTest.get(second, "/readyz")).isEqualTo("200 ready");
                assertThat(ServiceTest.get(second, "/metrics")).contains("viceroy_inbound_channels");

                ServiceTest.beginDrain(second);
                assertThat(ServiceTest.get(second, "/livez")).isEqualTo("200 draining");
                Files.createFile(folder.resolve("draining"));
                assertThat(controller.nextLine()).isEqualTo("rank 1 of jobs: its process is shutting down");
                Files.createFile(folder.resolve("go"));

                assertThat(controller.finish(0))
                        .isEqualTo(Long.toString(second.handle().pid()));
                assertThat(controller.errors())
                        .containsPattern("\\[rank 1] .*WARN.*done")
                        .contains("[rank 1] no newline")
                        .doesNotContain("Joined");
                assertThat(second.finish(0)).endsWith("working");
                first.finish(0);
                assertThat(first.errors().lines())
                        .containsSubsequence(
                                "Joined the controller at " + address + " as rank 0", "Released by the controller");
                assertThat(scratch).isDirectoryNotContaining("glob:**/viceroy-classes*");
            }
        }
    }

    @Test
    void aRankThatIsMissingOrUselessIsWrongUsageAndSoIsASecondAddress() throws Exception {
        assertThat(wrongUsage("worker", "--rank", "0")).contains("--rank needs --join");
        assertThat(wrongUsage("worker", "--join", "127.0.0.1:1")).contains("--join needs --rank");
        assertThat(wrongUsage("worker", "--join", "127.0.0.1:1", "--rank", "-1"))
                .contains("cannot be -1");
        assertThat(wrongUsage("worker", "--listen", "127.0.0.1:0", "--set", "mesh.listen=127.0.0.1:0"))
                .contains("either --listen or --set mesh.listen");
        assertThat(wrongUsage("bench", "--serve", "--listen", "127.0.0.1:0", "--set", "listen=127.0.0.1:0"))
                .contains("either --listen or --set listen");
        assertThat(wrongUsage("follow", "127.0.0.1:1", "w", "--listen", "127.0.0.1:0", "--set", "listen=127.0.0.1:0"))
                .contains("either --listen or --set listen");
    }

    @Test
    void aWorkerOrAnOwnerListensWhereItsSettingSays() throws Exception {
        try (Run worker = Run.start(folder, "worker", "--set", "mesh.listen=localhost:0")) {
            assertThat(worker.nextLine()).startsWith("ready localhost:");
        }
        try (Run owner = Run.start(folder, "bench", "--serve", "--set", "listen=localhost:0")) {
            assertThat(owner.nextLine()).startsWith("ready localhost:");
        }
    }

    private String wrongUsage(String... arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of("env", "RANK=", "SLURM_PROCID=", "JOB_COMPLETION_INDEX="));
        command.addAll(Run.command(List.of(), arguments));
        try (Run run = new Run(folder, command)) {
            assertThat(run.finish(2)).isEmpty();
            return run.errors();
        }
    }

    private Run worker(String rank, Path scratch, String controller) throws IOException {
        List<String> command = new ArrayList<>(List.of("env", "-u", "RANK", "-u", "SLURM_PROCID", rank));
        command.addAll(Run.command(
                List.of("-Djava.io.tmpdir=" + scratch),
                "worker",
                "--join",
                controller,
                "--metrics=127.0.0.1:0",
                "--drain=1h"));
        return new Run(folder, command);
    }
}
