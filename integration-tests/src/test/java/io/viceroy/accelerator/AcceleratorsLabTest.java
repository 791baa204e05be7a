package io.viceroy.accelerator;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.cli.Main;
import io.viceroy.file.TensorWriter;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Command;
import io.viceroy.testing.DeviceDoubles;
import io.viceroy.testing.GuestTests;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the cases and the command, in JVMs that find the doubles in place of the vendors' libraries. */
@Tag("lab")
class AcceleratorsLabTest {
    @TempDir
    static Path scratch;

    private static Command withGpus;
    private static Command withCard;

    @BeforeAll
    static void buildTheDoubles() throws IOException {
        Path vendors = DeviceDoubles.buildVendors(scratch.resolve("vendors"));
        Path card = DeviceDoubles.buildCard(scratch.resolve("card"), vendors);
        withGpus = Command.of("env", "LD_LIBRARY_PATH=" + vendors, "TRANSPORTS=shm,tcp,ucx,fabric:tcp");
        withCard =
                Command.of("env", "LD_LIBRARY_PATH=" + card + ":" + vendors, "SYSFS_PATH=" + card, "TRANSPORTS=verbs");
    }

    @Test
    void theContractHoldsOnTheRealTransports() {
        System.out.print(
                withGpus.with(GuestTests.command(TensorCases.class, TransferCases.class, ApplicationCases.class)
                                .words())
                        .run());
    }

    @Test
    void versionsLieOnTheDevice() {
        System.out.print(
                withGpus.with(GuestTests.command(VersionCases.class).words()).run());
        System.out.print(
                withCard.with(GuestTests.command(VersionCases.class).words()).run());
    }

    @Test
    void theGuaranteesHoldWhenTheDeviceFailsOrStalls() {
        System.out.print(withGpus.with(GuestTests.command(FaultCases.class, DriverCallCases.class)
                        .words())
                .run());
    }

    @Test
    void theContractAndEveryFallbackHoldOnTheCard() {
        System.out.print(
                withCard.with(GuestTests.command(TransferCases.class, ApplicationCases.class, FallbackCases.class)
                                .words())
                        .run());
    }

    @Test
    void theMeasurementsRun() {
        assertThat(withGpus.with(java(Speeds.class, "2").words()).run())
                .contains("IPC read", "staged tcp write", "cuMemcpy2D", "strided copy", "target 0.9");
    }

    @Test
    void benchMovesAndVerifiesDeviceMemory() {
        assertThat(withGpus.with(java(
                                        Main.class,
                                        "bench",
                                        "--op=write",
                                        "--size=1MiB",
                                        "--pieces=64",
                                        "--device=cuda:1",
                                        "--warmup=0",
                                        "--seconds=0",
                                        "--json")
                                .words())
                        .run())
                .containsPattern("transport\\W+shm")
                .contains("cuda:1");
    }

    @Test
    void serveKeepsTheTensorsOnTheDevice() throws IOException {
        Path file = scratch.resolve("w.npy");
        try (Viceroy client = Viceroy.start()) {
            Tensor written = Pair.scrambled(client.allocate(Device.HOST, DType.F32, 300, 7));
            TensorWriter.write(file, Map.of("w", written), Map.of());
            Process serve = new ProcessBuilder(withGpus.with(java(
                                            Main.class,
                                            "serve",
                                            file.toString(),
                                            "--device=cuda:1",
                                            "--listen=127.0.0.1:0")
                                    .words())
                            .words())
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            try {
                RemoteTensor handle = client.peer(serve.inputReader().readLine().substring("ready ".length()))
                        .lookup("w");
                Pair.assertSame(client.read(handle), written);
                assertThat(client.explain(handle).reason()).contains("the owner's cuda:1 memory is ");
            } finally {
                serve.destroyForcibly().onExit().join();
            }
        }
    }

    @Test
    void doctorDescribesEachKindUnderTheSetting() {
        assertThat(withCard.with(java(Main.class, "doctor", "--set=accelerators.peer-to-peer=disabled")
                                .words())
                        .run())
                .contains(
                        "cuda:2 is Double at 0000:2B:00.0, without dmabuf, without GPUDirect RDMA",
                        "nvidia_peermem is not loaded",
                        "GDRCopy is installed; peer-to-peer access is disabled by the user")
                .containsPattern("(?m)^! +neuron .*cannot be staged")
                .containsPattern("double0 Data Direct +at /sys/devices/");
    }

    private static Command java(Class<?> main, String... arguments) {
        return Command.java(
                Stream.concat(Command.JVM_FLAGS.stream(), Stream.of("-XX:TieredStopAtLevel=1"))
                        .toList(),
                main,
                arguments);
    }
}
