package io.viceroy.internal.linux;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.NativeFunction.Failure;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;

/** Asks Linux on which NUMA node a page is. The C library has no function for that, and libnuma may be missing. */
public final class Numa {
    static final int MPOL_F_NODE = 1;
    static final int MPOL_F_ADDR = 2;

    /** Negative on other processors. */
    private static final long GET_MEMPOLICY = switch (System.getProperty("os.arch", "")) {
        case "amd64" -> 239;
        case "aarch64", "riscv64" -> 236;
        default -> -1;
    };

    private static final NativeFunction SYSCALL = NativeFunction.libc(
            "syscall",
            Failure.MINUS_ONE,
            FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, ADDRESS, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
            Linker.Option.firstVariadicArg(1));

    private Numa() {}

    /** Returns the node of the page at an address, or -1 if Linux does not say, as in most containers. */
    public static int nodeOf(long address) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment node = arena.allocate(JAVA_INT);
            SYSCALL.call(GET_MEMPOLICY, node, 0L, 0L, address, (long) (MPOL_F_NODE | MPOL_F_ADDR));
            return node.get(JAVA_INT, 0);
        } catch (NativeException e) {
            return -1;
        }
    }
}
