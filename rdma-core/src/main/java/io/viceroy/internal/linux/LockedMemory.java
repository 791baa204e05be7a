package io.viceroy.internal.linux;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.util.OptionalLong;

/** The limit on memory that a process may pin, unless it has {@code CAP_IPC_LOCK}. */
public final class LockedMemory {
    private static final int RLIMIT_MEMLOCK = 8;
    private static final long RLIM_INFINITY = -1;

    private static final Struct RLIMIT = new Struct("rlimit", 16);
    private static final Struct.Field SOFT_LIMIT = RLIMIT.field("rlim_cur", 0, 8);

    private static final NativeFunction GETRLIMIT = NativeFunction.libc(
            "getrlimit", NativeFunction.Failure.MINUS_ONE, FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS));

    private LockedMemory() {}

    /** Returns the limit, if there is one. */
    public static OptionalLong limitBytes() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment limits = RLIMIT.allocate(arena);
            GETRLIMIT.call(RLIMIT_MEMLOCK, limits);
            long bytes = SOFT_LIMIT.get(limits);
            return bytes == RLIM_INFINITY ? OptionalLong.empty() : OptionalLong.of(bytes);
        } catch (NativeException e) {
            throw new UncheckedIOException(e);
        }
    }
}
