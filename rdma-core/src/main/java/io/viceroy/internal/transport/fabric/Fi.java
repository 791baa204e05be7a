package io.viceroy.internal.transport.fabric;

import static io.viceroy.internal.transport.fabric.Abi.FI_EMFILE;
import static io.viceroy.internal.transport.fabric.Abi.FI_ENODATA;
import static io.viceroy.internal.transport.fabric.Abi.FI_ENOMEM;
import static io.viceroy.internal.transport.fabric.Abi.FI_ENOSPC;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.linux.NativeLibrary;
import io.viceroy.internal.linux.PosixHandlers;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.transport.efa.EfaDevice;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongToIntFunction;

/** Loads libfabric, and makes its exported calls. Its objects are passed around as addresses. */
final class Fi {
    static final String SONAME = "libfabric.so.1";
    static final String CUDA_FIX =
            "use a libfabric that was built with CUDA, put the folder of the CUDA toolkit's libcudart.so in LD_LIBRARY_PATH, and leave FI_HMEM unset";

    private static final int OLDEST_VERSION = 1 << 16 | 17;
    private static final int NEWEST_VERSION = 2 << 16 | 6;

    private static final NativeLibrary LIBRARY = new NativeLibrary(
            SONAME,
            "install libfabric 1.17 or later (libfabric1), or put its folder in LD_LIBRARY_PATH (on AWS, /opt/amazon/efa/lib)",
            Map.of(
                    // A library that Debian's build links would take the JVM's signals.
                    "IPATH_NO_BACKTRACE", "1",
                    // The cache widens keys, gives them all rights and keeps them after their close.
                    "FI_MR_CACHE_MAX_COUNT", "0",
                    "FI_MR_CACHE_MONITOR", "disabled",
                    // Within a host EFA would hand over to shm, which checks no key.
                    "FI_EFA_ENABLE_SHM_TRANSFER", "0",
                    // Without it, closing a tcp endpoint of 1.17 in the middle of a read crashes the process.
                    "FI_OFI_RXM_ENABLE_PASSTHRU", "1",
                    // With either, the kernel may go on using memory after its endpoint has closed.
                    "FI_TCP_IO_URING", "0",
                    "FI_TCP_ZEROCOPY_SIZE", "-1"),
            defaults());

    private Fi() {}

    static Map<String, String> defaults() {
        // ofi_rxm gives each endpoint thousands of buffers for messages, and none is ever sent.
        Map<String, String> defaults = new HashMap<>(
                Map.of("FI_OFI_RXM_BUFFER_SIZE", "256", "FI_OFI_RXM_MSG_RX_SIZE", "16", "FI_OFI_RXM_RX_SIZE", "16"));
        // It sizes a NIC's completion queue for this many peers: 1,024 by default, which some NICs refuse.
        defaults.put("FI_UNIVERSE_SIZE", "64");
        // libfabric 1.17 needs telling, and every version aborts the process if it is told so of a device that cannot.
        if (!EfaDevice.all().isEmpty() && EfaDevice.all().stream().allMatch(EfaDevice::reads)) {
            defaults.put("FI_EFA_USE_DEVICE_RDMA", "1");
        }
        return defaults;
    }

    /** Returns the loaded library's version, as in {@code 2.6}. */
    static String version() {
        int version = (int) exported("fi_version");
        return (version >>> 16) + "." + (version & 0xFFFF);
    }

    static boolean isAtLeast(int major, int minor) {
        return (int) exported("fi_version") >= (major << 16 | minor);
    }

    /** Returns the list of what fits the hints, which the caller frees, or zero if nothing does. */
    static long getInfo(long hints) {
        int version = (int) exported("fi_version");
        if (version < OLDEST_VERSION) {
            throw new ViceroyException(Kind.REFUSED, "libfabric " + version() + " is too old: install 1.17 or later");
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment list = arena.allocate(JAVA_LONG);
            // The first call starts every provider.
            int result = PosixHandlers.preserving(() ->
                    (int) exported("fi_getinfo", Math.min(version, NEWEST_VERSION), 0, 0, 0, hints, list.address()));
            if (result == -FI_ENODATA) {
                return 0;
            }
            check("fi_getinfo", result);
            return list.get(JAVA_LONG, 0);
        }
    }

    /** Copies one entry of a list, or makes an empty one from zero. */
    static long dupInfo(long info) {
        long copy = exported("fi_dupinfo", info);
        if (copy == 0) {
            throw failure("fi_dupinfo", FI_ENOMEM);
        }
        return copy;
    }

    static void freeInfo(long list) {
        exported("fi_freeinfo", list);
    }

    static long openFabric(long attr, Teardown teardown) {
        return open(teardown, made -> check("fi_fabric", (int) exported("fi_fabric", attr, made)));
    }

    /** Makes an object through a call that is given where to put its address, and has it closed with the teardown. */
    static long open(Teardown teardown, LongToIntFunction call) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment made = arena.allocate(JAVA_LONG);
            int _ = call.applyAsInt(made.address());
            return teardown.own(made.get(JAVA_LONG, 0), InlineFunction.CLOSE::on);
        }
    }

    static int check(String call, int result) {
        if (result < 0) {
            throw failure(call, -result);
        }
        return result;
    }

    static ViceroyException failure(String call, int error) {
        String words = call + ": " + strerror(error);
        return switch (error) {
            case FI_EMFILE -> new ViceroyException(Kind.OUT_OF_RESOURCES, words + "; raise 'ulimit -n'");
            case FI_ENOMEM, FI_ENOSPC -> new ViceroyException(Kind.OUT_OF_RESOURCES, words);
            default -> new ViceroyException(Kind.REFUSED, words);
        };
    }

    static String strerror(int error) {
        return NativeFunction.text(exported("fi_strerror", error));
    }

    /** Calls a function from an object's table. Those that return an {@code ssize_t} return a small one. */
    static int invoke(MemorySegment function, long a, long b, long c, long d, long e, long f) {
        return (int) NativeFunction.callAt(function, a, b, c, d, e, f);
    }

    private static long exported(String name, long... arguments) {
        return NativeFunction.callAt(LIBRARY.load().findOrThrow(name), arguments);
    }
}
