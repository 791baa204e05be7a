package io.viceroy.internal.mesh.worker;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

class WatchdogTest {
    static final class Victim {
        static void main() throws IOException, InterruptedException {
            Watchdog.start();
            Path folder = Files.createTempDirectory("classes");
            Files.createFile(folder.resolve("0.jar"));
            Watchdog.removeAfterExit(folder);
            System.out.println(folder.getFileName());
            Thread.currentThread().join();
        }
    }

    @Test
    @Timeout(120)
    void aKilledProcessLosesItsTemporaryFolderAndNothingElse(@TempDir Path root) throws Exception {
        Needs.linux();
        Path temporary = Files.createDirectory(root.resolve("a 'strange' $name *"));
        Path other = Files.createFile(temporary.resolve("other"));
        Process victim = new ProcessBuilder(Command.java(List.of("-Djava.io.tmpdir=" + temporary), Victim.class)
                        .words())
                .start();
        Path folder;
        try {
            folder = temporary.resolve(victim.inputReader().readLine());
            assertThat(folder).isNotEmptyDirectory();
        } finally {
            victim.toHandle().destroyForcibly();
        }

        while (Files.exists(folder)) {
            Thread.sleep(10);
        }
        assertThat(other).exists();
    }
}
