package io.viceroy;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class AddressSpaceTest {
    @Test
    void aProcessWithNoRoomForASlabGoesOnOverTcpAndSaysWhy() {
        Needs.linux();
        Needs.command("prlimit");
        // Each of the C library's arenas would take 64 MiB of the room that is left.
        String log = Command.of("env", "MALLOC_ARENA_MAX=1")
                .with(Command.java(Command.JVM_FLAGS, Cramped.class).words())
                .run();

        assertThat(log).contains("is passed over: shm cannot map", "Peers cannot map a tensor");
    }

    static final class Cramped {
        /** Less than a slab, and enough for three peers' files of flags, of 256 MiB each, beside any threads' stacks. */
        private static final long ROOM_KIB = 950 << 10;

        private Cramped() {}

        public static void main(String[] arguments) throws IOException {
            try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
                    Viceroy client = Viceroy.start();
                    Viceroy shmOnly = Viceroy.builder().transport("shm").start()) {
                Tensor small = owner.allocate(DType.I64);
                small.setLong(42);
                RemoteTensor shared = owner.export(small).handle();
                limitAddressSpace();
                RemoteTensor unshared = owner.export(owner.allocate(1 << 20)).handle();

                assertThat(client.read(shared).getLong()).isEqualTo(42);
                assertThat(client.explain(shared).transport()).isEqualTo("tcp");
                assertThat(client.explain(unshared).reason()).contains("through the kernel");
                for (RemoteTensor handle : List.of(shared, unshared)) {
                    assertThat(client.explain(handle).reason()).contains("ulimit -v");
                }
                Expect.failure(Kind.OUT_OF_RESOURCES, "ulimit -v", () -> shmOnly.read(shared));
            }
        }

        private static void limitAddressSpace() throws IOException {
            long usedKib = Files.readAllLines(Path.of("/proc/self/status")).stream()
                    .filter(line -> line.startsWith("VmSize:"))
                    .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                    .sum();
            Command.of("prlimit", "--pid=" + ProcessHandle.current().pid(), "--as=" + ((usedKib + ROOM_KIB) << 10))
                    .run();
        }
    }
}
