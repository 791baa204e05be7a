package io.viceroy.internal.memory.number;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Converts elements from one floating-point dtype to another, with the bits that PyTorch 2.13 gives on x86-64, except for
 * the payloads of NaNs. As there, every cast goes through {@code F32}, so one from {@code F64} may round twice. Not
 * thread-safe.
 */
public final class Cast {
    /** So few that the processor's prefetching of the next block overlaps the arithmetic on this one. */
    private static final int BLOCK_ELEMENTS = 512;

    private static final Set<DType> DTYPES = Collections.unmodifiableSet(EnumSet.of(
            DType.F64,
            DType.F32,
            DType.F16,
            DType.BF16,
            DType.F8_E4M3,
            DType.F8_E5M2,
            DType.F8_E4M3FNUZ,
            DType.F8_E5M2FNUZ,
            DType.F8_E8M0));

    private final int fromBytes;
    private final int toBytes;
    private final int blockElements;
    private final CastLoop first;
    private final @Nullable CastLoop second;

    /** @param elements about how many there are to convert, so that a small cast allocates little */
    public Cast(DType from, DType to, long elements) {
        fromBytes = from.bits() / Byte.SIZE;
        toBytes = to.bits() / Byte.SIZE;
        blockElements = Math.clamp(elements, 1, BLOCK_ELEMENTS);
        first = from == DType.F32 ? CastLoop.fromF32(to, blockElements) : CastLoop.toF32(from, blockElements);
        second = from == DType.F32 || to == DType.F32 ? null : CastLoop.fromF32(to, blockElements);
    }

    /** Returns whether two dtypes differ, and the elements of one can be cast to the other. */
    public static boolean exists(DType from, DType to) {
        return from != to && DTYPES.contains(from) && DTYPES.contains(to);
    }

    /** Returns whether this is one of the floating-point dtypes among which there are casts. */
    public static boolean takes(DType dtype) {
        return DTYPES.contains(dtype);
    }

    /** Returns the dtype that a tensor has once its model has been cast. Integers, among others, keep theirs. */
    public static DType dtypeAfter(DType own, DType target) {
        return exists(own, target) ? target : own;
    }

    /** Returns a dtype that a user wants a model in, and throws {@code MISUSE} if nothing can be cast to it. */
    public static DType checkTarget(DType dtype) {
        if (!DTYPES.contains(requireNonNull(dtype, "dtype"))) {
            throw noCastTo(dtype.name());
        }
        return dtype;
    }

    /** Like {@link #checkTarget}, for a name in any case. */
    public static DType parseTarget(String name) {
        return DTYPES.stream()
                .filter(dtype -> dtype.name().equalsIgnoreCase(name))
                .findAny()
                .orElseThrow(() -> noCastTo(name));
    }

    private static ViceroyException noCastTo(String dtype) {
        return Failures.misuse("there is no cast to " + dtype + ", only among " + DTYPES);
    }

    /** Returns an ending for the message about two dtypes that differ, which names the call that would allow a cast. */
    public static String hint(DType from, DType to, String call) {
        return exists(from, to) ? " (to cast, use " + call + ")" : "";
    }

    /** Converts the next elements of one walk over host memory into the next of another. */
    public void run(MemorySegment source, Cursor from, MemorySegment destination, Cursor to, long elements) {
        for (long left = elements; left > 0; left -= blockElements) {
            int count = (int) Math.min(left, blockElements);
            from.gather(source, first.input(), 0, (long) count * fromBytes);
            first.convert().accept(count);
            if (second != null) {
                MemorySegment.copy(first.output(), 0, second.input(), 0, (long) count * Float.BYTES);
                second.convert().accept(count);
            }
            to.scatter((second == null ? first : second).output(), 0, destination, (long) count * toBytes);
        }
    }
}
