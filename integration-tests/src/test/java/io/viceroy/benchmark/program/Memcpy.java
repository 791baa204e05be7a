package io.viceroy.benchmark.program;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.NativeFunction;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;

/** The floor of shared memory: the C library's own copy, on one thread. */
public final class Memcpy {
    private static final NativeFunction MEMCPY = NativeFunction.libc(
            "memcpy", NativeFunction.Failure.NEVER, FunctionDescriptor.of(ADDRESS, ADDRESS, ADDRESS, JAVA_LONG));

    private Memcpy() {}

    public static void main(String[] arguments) throws IOException {
        Dialogue.answer((_, numbers) -> {
            MemorySegment source = Words.allocate(numbers[0]);
            MemorySegment destination = Words.allocate(numbers[0]);
            return Trials.reading(destination, () -> MEMCPY.call(destination, source, source.byteSize()));
        });
    }
}
