package io.viceroy.internal.device;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.linux.NativeLibrary;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongConsumer;

/**
 * An accelerator's library, whose functions take up to six integers and pointers and return a status. Making one
 * touches nothing native. Thread-safe.
 */
public final class VendorLibrary {
    private final String soname;
    private final NativeLibrary library;
    private final Map<String, MemorySegment> functions = new ConcurrentHashMap<>();

    public VendorLibrary(String soname, String fix) {
        this.soname = soname;
        library = new NativeLibrary(soname, fix, Map.of(), Map.of());
    }

    /** @throws ViceroyException of the kind {@code REFUSED} if the library or the function is missing */
    public MemorySegment function(String name) {
        return functions.computeIfAbsent(
                name,
                _ -> library.load()
                        .find(name)
                        .orElseThrow(() -> new ViceroyException(Kind.REFUSED, soname + " is too old to have " + name)));
    }

    /** Returns whether the library is new enough to have a function. */
    public boolean has(String name) {
        return functions.containsKey(name) || library.load().find(name).isPresent();
    }

    /** Calls a function, and returns its status. */
    public int attempt(String name, long... arguments) {
        return (int) pointerFrom(name, arguments);
    }

    /** Calls a function that returns zero for success. */
    public void call(String name, long... arguments) {
        int status = attempt(name, arguments);
        if (status != 0) {
            throw new ViceroyException(Kind.REFUSED, "%s of %s failed with 0x%x".formatted(name, soname, status));
        }
    }

    public long pointerFrom(String name, long... arguments) {
        return NativeFunction.callAt(function(name), arguments);
    }

    /** Gives a call the address of a zeroed word, and returns what it has put there. */
    public static long result(LongConsumer call) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment word = arena.allocate(JAVA_LONG);
            call.accept(word.address());
            return word.get(JAVA_LONG, 0);
        }
    }

    @Override
    public String toString() {
        return soname;
    }
}
