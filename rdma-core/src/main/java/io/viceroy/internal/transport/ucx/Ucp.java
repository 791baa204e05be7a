package io.viceroy.internal.transport.ucx;

import static io.viceroy.internal.transport.ucx.Abi.UCS_ERR_NO_MEMORY;
import static io.viceroy.internal.transport.ucx.Abi.UCS_OK;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.linux.NativeLibrary;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * libucp's calls off the hot path, made by name: a {@code long} stands for a handle or a
 * size, a segment or a string for a pointer. Thread-safe.
 */
final class Ucp {
    static final String SONAME = "libucp.so.0";
    /** The longest message that UCX sends over tcp in one piece. */
    static final int SEGMENT_BYTES = 257 << 10;

    private static final String FIX = "install UCX 1.13 or later (libucx0), or add its folder to LD_LIBRARY_PATH";

    static final NativeLibrary LIBRARY = new NativeLibrary(
            SONAME,
            FIX,
            Map.of(
                    // The JVM needs its signals.
                    "UCX_ERROR_SIGNALS", "",
                    "UCX_DEBUG_SIGNO", "0",
                    // UCX's caches would not see a slab's pages being given back, and would serve the old ones.
                    "UCX_MEM_EVENTS", "no",
                    "UCX_RCACHE_ENABLE", "n",
                    "UCX_IB_REG_METHODS", "direct",
                    // A read-back shows only what has taken its own NIC.
                    "UCX_MAX_RMA_RAILS", "1",
                    // A blocking connect has no deadline.
                    "UCX_TCP_CONN_NB", "y",
                    // Both sides must agree on these.
                    "UCX_TCP_TX_SEG_SIZE", String.valueOf(SEGMENT_BYTES),
                    "UCX_TCP_RX_SEG_SIZE", String.valueOf(SEGMENT_BYTES)),
            // Its log goes to standard output otherwise, and each version knows only some of the variables above.
            Map.of("UCX_LOG_FILE", "stderr", "UCX_WARN_UNUSED_ENV_VARS", "n"));

    private final SymbolLookup library;
    private final Map<String, MemorySegment> functions = new ConcurrentHashMap<>();

    Ucp(SymbolLookup library) {
        this.library = library;
    }

    /**
     * Loads the library. With its cache off, UCX counts a registration into the cost of each get and put, and so would
     * rather copy. From 1.16 that cost is not real, as it uses the registration that it is given.
     */
    static SymbolLookup load() {
        SymbolLookup library = LIBRARY.load();
        if (new Ucp(library).version().matches("1\\.1[0-5]\\..*")) {
            return library;
        }
        return new NativeLibrary(
                        SONAME, FIX, Map.of(), Map.of("UCX_IB_MEM_REG_OVERHEAD", "0us", "UCX_IB_MEM_REG_GROWTH", "0ns"))
                .load();
    }

    MemorySegment address(String function) {
        return functions.computeIfAbsent(
                function,
                _ -> library.find(function)
                        .orElseThrow(() -> new ViceroyException(
                                Kind.REFUSED, "this libucp has no " + function + ": install UCX 1.13 or later")));
    }

    /** Calls a function that returns nothing, or nothing of use. */
    void run(String function, Object... arguments) {
        long _ = NativeFunction.callAt(address(function), arguments);
    }

    /** Calls a function that returns a pointer. */
    long pointer(String function, Object... arguments) {
        return NativeFunction.callAt(address(function), arguments);
    }

    /** Calls a function that returns a status. */
    void check(String function, Object... arguments) {
        int status = (byte) NativeFunction.callAt(address(function), arguments);
        if (status != UCS_OK) {
            throw new ViceroyException(
                    status == UCS_ERR_NO_MEMORY ? Kind.OUT_OF_RESOURCES : Kind.REFUSED,
                    function + ": " + describe(status));
        }
    }

    /** Calls a function that returns a status, and a new object through one more argument. */
    long create(String function, Object... arguments) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment object = arena.allocate(JAVA_LONG);
            Object[] all = Arrays.copyOf(arguments, arguments.length + 1);
            all[arguments.length] = object;
            check(function, all);
            return object.get(JAVA_LONG, 0);
        }
    }

    String describe(int status) {
        return NativeFunction.text(pointer("ucs_status_string", status));
    }

    String version() {
        return NativeFunction.text(pointer("ucp_get_version_string"));
    }

    /** Returns a buffer that a call has given back through two of its arguments, as it goes to a peer. */
    static String hex(MemorySegment pointer, MemorySegment length) {
        return HexFormat.of()
                .formatHex(pointer.get(ADDRESS, 0)
                        .reinterpret(length.get(JAVA_LONG, 0))
                        .toArray(JAVA_BYTE));
    }

    static MemorySegment allocateHex(Arena arena, String hex) {
        return arena.allocateFrom(JAVA_BYTE, HexFormat.of().parseHex(hex));
    }
}
