package io.viceroy.internal.transport.fabric;

import static org.junit.jupiter.api.Assertions.assertAll;

import io.viceroy.testing.CLibrary;
import io.viceroy.testing.Command;
import io.viceroy.testing.DeviceDoubles;
import io.viceroy.testing.GuestTests;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the cases, each in a JVM that finds its own libraries. They mostly wait, so they run side by side. */
@Tag("lab")
class FabricLabTest {
    @TempDir
    Path scratch;

    @Test
    void onBothVersionsAndOnMocks() throws IOException {
        Needs.command("ss");
        Path newer = Needs.condaPackage("libfabric-2.6");
        Needs.command("gcc");
        Path sources = Needs.projectRoot().resolve("rdma-core/src/test/c");
        String real = Command.of("gcc", "-print-file-name=libfabric.so.1").run().strip();
        CLibrary.compile(scratch, "libfabric.so.1", "fabric_double.c", "-DREAL_LIBRARY=\"" + real + "\"");
        Path libefa = CLibrary.compile(
                scratch,
                "libefa.so.1",
                "efa_double.c",
                "-Wl,--version-script=" + sources.resolve("efa_double.map"),
                "-I" + newer.resolve("include"));
        Path old = Files.createDirectory(scratch.resolve("old"));
        Files.copy(libefa, old.resolve("libefa.so.1"));
        Files.copy(libefa, old.resolve("libibverbs.so.1"));
        Files.createDirectories(scratch.resolve("class/infiniband/rdmap0"));
        Files.createDirectories(scratch.resolve("module/nvidia"));
        for (String id : List.of("efa0", "efa1", "efa2", "ec20")) {
            Path function = Files.createDirectories(scratch.resolve("bus/pci/devices/" + id));
            Files.writeString(function.resolve("vendor"), "0x1d0f\n");
            Files.writeString(function.resolve("device"), "0x" + id + "\n");
        }
        String sysfs = "SYSFS_PATH=" + scratch;
        runAll(
                cases(TcpCases.class, "EXPECTED_VERSION=1.17"),
                cases(TcpCases.class, "EXPECTED_VERSION=2.6", "LD_LIBRARY_PATH=" + newer.resolve("lib")),
                cases(EfaCases.class, sysfs, "LD_LIBRARY_PATH=" + scratch),
                cases(
                        AcceleratorCases.class,
                        sysfs,
                        "LD_LIBRARY_PATH=" + scratch + ":" + DeviceDoubles.buildVendors(scratch.resolve("vendors"))),
                cases(BoundRegionCases.class, "LD_LIBRARY_PATH=" + scratch),
                cases(OldEfaCases.class, sysfs, "LD_LIBRARY_PATH=" + old, "OLD_EFA=1"));
    }

    private static Command cases(Class<?> cases, String... variables) {
        return Command.of("env")
                .with(List.of(variables))
                .with(GuestTests.command(cases).words());
    }

    private static void runAll(Command... commands) {
        List<CompletableFuture<String>> runs = Stream.of(commands)
                .map(command -> CompletableFuture.supplyAsync(command::run, Thread::startVirtualThread))
                .toList();
        assertAll(runs.stream().map(run -> () -> System.out.print(run.join())));
    }
}
