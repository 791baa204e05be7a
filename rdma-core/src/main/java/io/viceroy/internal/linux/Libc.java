package io.viceroy.internal.linux;

import static io.viceroy.internal.linux.NativeFunction.Failure.MINUS_ONE;
import static io.viceroy.internal.linux.NativeFunction.Failure.NEVER;
import static io.viceroy.internal.linux.NativeFunction.libc;
import static java.lang.foreign.Linker.Option.firstVariadicArg;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;

/** The C library's calls for files, sockets, mappings and the environment. */
final class Libc {
    static final int MFD_CLOEXEC = 1;
    static final int MFD_ALLOW_SEALING = 2;
    static final int O_RDONLY = 0;
    static final int O_RDWR = 2;
    static final int O_CLOEXEC = 0x8_0000;
    static final int O_PATH = 0x20_0000;
    static final int F_ADD_SEALS = 1033;
    static final int F_GET_SEALS = 1034;
    static final int F_SETFD = 2;
    static final int FD_CLOEXEC = 1;
    static final int F_SEAL_SEAL = 1;
    static final int F_SEAL_SHRINK = 2;
    static final int F_SEAL_GROW = 4;
    static final int FALLOC_FL_KEEP_SIZE = 1;
    static final int FALLOC_FL_PUNCH_HOLE = 2;
    static final int PROT_NONE = 0;
    static final int PROT_READ = 1;
    static final int PROT_WRITE = 2;
    static final int MAP_SHARED = 1;
    static final int MAP_PRIVATE = 2;
    static final int MAP_FIXED = 0x10;
    static final int MAP_ANONYMOUS = 0x20;
    static final int MADV_POPULATE_WRITE = 23;
    static final int MADV_COLLAPSE = 25;
    static final int SOL_SOCKET = 1;
    static final int SO_RCVTIMEO = 20;
    static final int RTLD_LAZY = 1;
    static final int RTLD_NOLOAD = 4;

    static final NativeFunction MEMFD_CREATE =
            libc("memfd_create", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT));
    static final NativeFunction OPEN =
            libc("open", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT), firstVariadicArg(2));
    static final NativeFunction CLOSE = libc("close", NEVER, FunctionDescriptor.of(JAVA_INT, JAVA_INT));
    static final NativeFunction FCNTL = libc(
            "fcntl", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT), firstVariadicArg(2));
    static final NativeFunction SETSOCKOPT = libc(
            "setsockopt", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT, ADDRESS, JAVA_INT));
    static final NativeFunction FTRUNCATE =
            libc("ftruncate", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG));
    static final NativeFunction FALLOCATE =
            libc("fallocate", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG));
    static final NativeFunction MMAP = libc(
            "mmap",
            MINUS_ONE,
            FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG));
    static final NativeFunction MUNMAP =
            libc("munmap", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG));
    static final NativeFunction MADVISE =
            libc("madvise", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT));
    static final NativeFunction GETPAGESIZE = libc("getpagesize", NEVER, FunctionDescriptor.of(JAVA_INT));
    static final NativeFunction SETENV =
            libc("setenv", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_INT));

    static final NativeFunction DLOPEN =
            libc("dlopen", NativeFunction.Failure.NULL, FunctionDescriptor.of(JAVA_LONG, ADDRESS, JAVA_INT));
    static final NativeFunction DLVSYM =
            libc("dlvsym", NativeFunction.Failure.NULL, FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, ADDRESS, ADDRESS));

    private Libc() {}
}
