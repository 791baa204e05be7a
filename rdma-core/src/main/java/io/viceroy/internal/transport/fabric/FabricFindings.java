package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.linux.LoadedLibraries;
import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.linux.NativeLibrary;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.topology.Sysfs;
import io.viceroy.internal.transport.Finding;
import io.viceroy.internal.transport.efa.EfaDevice;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** What {@code viceroy doctor} says of libfabric and of EFA. */
final class FabricFindings {
    private static final String CUDA_RUNTIME = "libcudart.so";

    private FabricFindings() {}

    static List<Finding> run() {
        Finding library = Finding.probe("library", () -> {
            NativeAccess.require(FabricTransport.NAME);
            return "libfabric " + Fi.version() + ", " + LoadedLibraries.fileOf(Fi.SONAME);
        });
        List<EfaDevice> devices = EfaDevice.all();
        List<Finding> findings = new ArrayList<>(List.of(library, count(devices.size(), EfaDevice.onPciBus())));
        devices.forEach(efa -> findings.add(describe(efa)));
        if (!devices.isEmpty() && library.ok()) {
            findings.add(Finding.probe("efa provider", FabricFindings::provider));
        }
        if (!devices.isEmpty() && Files.exists(Sysfs.ofHost().root().resolve("module/nvidia"))) {
            findings.add(Finding.probe(CUDA_RUNTIME, FabricFindings::cudaRuntime));
        }
        return findings;
    }

    private static Finding count(int usable, long attached) {
        if (usable < attached) {
            return Finding.problem(
                    "EFA",
                    "%d of the host's %d devices can be used: load the kernel module efa, install rdma-core's libefa.so.1, give a container /dev/infiniband, and enable native access"
                            .formatted(usable, attached));
        }
        return Finding.fact(
                "EFA",
                usable == 0 ? "no device; on AWS, launch the instance with an EFA interface" : "devices: " + usable);
    }

    private static Finding describe(EfaDevice efa) {
        String own = efa.writes() ? "reads and writes" : "reads";
        return Finding.fact(
                efa.name(),
                efa.reads()
                        ? "EFA, with its own %s of up to %d bytes".formatted(own, efa.maxTransferBytes())
                        : "EFA, with messages only");
    }

    private static String provider() {
        try (Teardown teardown = Teardown.make("libfabric's offers", Function.identity())) {
            List<ProviderInfo> offers = ProviderInfo.of(Provider.EFA, teardown);
            if (offers.isEmpty()) {
                throw new ViceroyException(
                        ViceroyException.Kind.REFUSED,
                        "this libfabric offers no EFA device: run AWS's EFA installer, and put /opt/amazon/efa/lib in LD_LIBRARY_PATH");
            }
            return offers.stream().anyMatch(ProviderInfo::reachesAccelerators)
                    ? "reaches host and accelerator memory"
                    : "reaches host memory only. For CUDA memory, " + Fi.CUDA_FIX;
        }
    }

    /** libfabric looks for the toolkit's unversioned name, which the driver and PyTorch do not install. */
    private static String cudaRuntime() throws IOException {
        var _ = new NativeLibrary(
                        CUDA_RUNTIME,
                        "without it CUDA memory does not go by EFA. Put the CUDA toolkit's lib64 in LD_LIBRARY_PATH",
                        Map.of(),
                        Map.of())
                .load();
        return LoadedLibraries.fileOf(CUDA_RUNTIME)
                + "; with it libfabric takes memory on the first GPU, which FI_HMEM=system spares a node without CUDA tensors";
    }
}
