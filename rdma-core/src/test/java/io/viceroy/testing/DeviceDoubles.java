package io.viceroy.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.device.VendorLibrary;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Builds the doubles of the accelerators' libraries, and steers them from a JVM that has loaded them. */
public final class DeviceDoubles {
    /** As in {@code device_double.h}. */
    public enum Feature {
        DATA_DIRECT,
        PCIE_MAPPING,
        DMABUF,
        PEER_MEMORY,
        IPC,
        IDLE_STREAMS,
        GDR_PINNING,
        ROOM,
        IPC_HANDLES,
        COPIES,
        PROGRESS,
        NEW_CALLS,
        ANY_PITCH,
        PEER_ACCESS,
        QUICK_OPENS
    }

    /** As in {@code device_double.h}. The first five count what is open. */
    public enum Tally {
        ALLOCATIONS,
        PINS,
        EVENTS,
        GDR_MAPPINGS,
        REGIONS,
        FLUSHES,
        GDR_COPIES,
        PINNED_COPIES,
        DATA_DIRECT_REGIONS,
        DMABUF_REGIONS,
        PEER_REGIONS,
        STALLS,
        COPY_CALLS,
        COPIES_THROUGH_HOST,
        PRIMARY_CONTEXTS;

        @SuppressWarnings("EnumOrdinal") // The order is C's.
        public long get() {
            return LIBRARY.pointerFrom("double_tally", ordinal());
        }
    }

    private static final VendorLibrary LIBRARY = new VendorLibrary("libcuda.so.1", "build the doubles");
    private static final List<String> KINDS = List.of(
            "host", "cuda", "rocm", "level-zero", "neuron", "synapse-ai", "managed", "cuda-virtual", "rocm-virtual");

    private DeviceDoubles() {}

    /** Returns the folder that holds {@code cuda.h}: the toolkit's, or else that of the lab's package. */
    public static Path cudaHeaders() {
        Path toolkit = Path.of(System.getenv().getOrDefault("CUDA_HOME", "/usr/local/cuda"), "include");
        if (Files.exists(toolkit.resolve("cuda.h"))) {
            return toolkit;
        }
        return Needs.condaPackage("cuda-cudart-dev-13.0").resolve("targets/x86_64-linux/include");
    }

    /** Builds the vendors' libraries into a folder for {@code LD_LIBRARY_PATH}. */
    public static Path buildVendors(Path folder) throws IOException {
        Path cuda = CLibrary.compile(
                folder, "libcuda.so.1", "cuda_double.c", "-I" + cudaHeaders(), "-Wl,-soname,libcuda.so.1");
        Path vendors = CLibrary.compile(folder, "libgdrapi.so.2", "vendors_double.c", cuda.toString());
        for (String name : List.of("libhsa-runtime64.so.1", "libze_loader.so.1", "libnrt.so.1", "libSynapse.so")) {
            Files.createSymbolicLink(folder.resolve(name), vendors);
        }
        return folder;
    }

    /** Builds libibverbs and libmlx5 into a folder that serves as {@code SYSFS_PATH} too. */
    public static Path buildCard(Path folder, Path vendors) throws IOException {
        Path card = CLibrary.compile(
                folder,
                "libibverbs.so.1",
                "card_double.c",
                "-I" + Needs.condaPackage("rdma-core-65").resolve("include"),
                vendors.resolve("libcuda.so.1").toString());
        Files.createSymbolicLink(folder.resolve("libmlx5.so.1"), card);
        Files.createDirectories(folder.resolve("class/infiniband/double0"));
        // The second GPU is far from the card's Data Direct function.
        Path byAddress = Files.createDirectories(folder.resolve("bus/pci/devices"));
        for (String place : List.of("pci0000:00/0000:00:03.0", "pci0000:10/0000:10:01.0/0000:1b:00.0")) {
            Path device = Files.createDirectories(folder.resolve("devices/" + place));
            Files.createSymbolicLink(byAddress.resolve(device.getFileName()), device);
        }
        return folder;
    }

    /** Takes these features away, and gives all others back. */
    @SuppressWarnings("EnumOrdinal") // The order is C's.
    public static void lack(Feature... features) {
        long _ = LIBRARY.pointerFrom(
                "double_lack",
                Stream.of(features)
                        .mapToLong(feature -> 1L << feature.ordinal())
                        .sum());
    }

    /** Allocates as a vendor's library would. The kind may be {@code managed}, {@code cuda-virtual} or {@code rocm-virtual} too. */
    public static long allocate(String kind, int index, long bytes) {
        return LIBRARY.pointerFrom("double_allocate", KINDS.indexOf(kind), index, bytes);
    }

    public static void free(long address) {
        long _ = LIBRARY.pointerFrom("double_free", address);
    }

    /** Frees an allocation, and makes another at its address. */
    public static void reallocate(long address) {
        long _ = LIBRARY.pointerFrom("double_reallocate", address);
    }

    /** Returns the bytes behind a device's address. */
    public static MemorySegment backing(long address, long bytes) {
        return MemorySegment.ofAddress(LIBRARY.pointerFrom("double_backing", address))
                .reinterpret(bytes);
    }

    /** Gives every feature back, and fails if anything is still open. */
    public static void assertAllReturned() {
        lack();
        for (Tally tally : List.of(Tally.ALLOCATIONS, Tally.PINS, Tally.EVENTS, Tally.GDR_MAPPINGS, Tally.REGIONS)) {
            assertThat(tally.get()).as("%s", tally).isZero();
        }
    }
}
