package io.viceroy.internal.signal;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.failure.Failures;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/** An operation on a little-endian 64-bit integer, by the processor's own atomic instructions. */
public record Atomic(SignalKind kind, long operand, long desired) {
    private static final VarHandle WORD =
            ValueLayout.JAVA_LONG.withOrder(ByteOrder.LITTLE_ENDIAN).varHandle();

    /** @param desired what a compare-and-swap stores */
    public static long apply(SignalKind kind, MemorySegment memory, long offset, long operand, long desired) {
        return kind == SignalKind.FETCH_AND_ADD
                ? (long) WORD.getAndAdd(memory, offset, operand)
                : (long) WORD.compareAndExchange(memory, offset, operand, desired);
    }

    /** Returns whether the word at an offset lies within memory that takes atomics, and is aligned. */
    public static boolean fits(MemorySegment memory, long offset) {
        return offset >= 0
                && offset <= memory.byteSize() - Long.BYTES
                && !memory.isMapped()
                && (memory.address() + offset) % Long.BYTES == 0
                && (memory.isNative() || memory.maxByteAlignment() >= Long.BYTES);
    }

    /** Returns what the integer was. The caller holds a use of the region. */
    public long applyTo(Region region, long offset) {
        MemorySegment word = region.segment().asSlice(offset, Long.BYTES);
        if (region.device() != null) {
            throw misuse("an atomic is applied by the processor, which cannot touch " + region.device());
        }
        if (word.maxByteAlignment() < Long.BYTES) {
            throw misuse("an atomic needs an address that is a multiple of 8"
                    + (word.isNative() ? "" : ", which among arrays only long[] and double[] have"));
        }
        if (region.isFile()) {
            throw misuse("an atomic cannot be applied to a mapped file, which may be cut short under it");
        }
        try {
            return apply(kind, word, 0, operand, desired);
        } catch (IllegalStateException arenaClosed) {
            throw Failures.dropped();
        }
    }
}
