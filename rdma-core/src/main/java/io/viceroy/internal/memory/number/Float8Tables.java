package io.viceroy.internal.memory.number;

import static java.util.Objects.requireNonNull;

import io.viceroy.wire.DType;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The casts between {@code F32} and one 8-bit dtype, worked out at their first use. Immutable. */
final class Float8Tables {
    private static final Map<DType, Float8Tables> MADE = new ConcurrentHashMap<>();
    private static final float LARGEST_E4M3 = 448;
    private static final float SMALLEST_E8M0 = 0x1p-127f;

    private final float[] values = new float[1 << Byte.SIZE];

    /** By the upper half of a float's bits. */
    private final byte[] codes = new byte[1 << Short.SIZE];

    private Float8Tables(DType dtype) {
        FloatFormat format = requireNonNull(FloatFormat.of(dtype));
        for (int code = 0; code < values.length; code++) {
            values[code] = format.decode(code);
        }
        for (int upper = 0; upper < codes.length; upper++) {
            codes[upper] = (byte) format.encode(inRange(format, Float.intBitsToFloat(upper << Short.SIZE)));
        }
    }

    static Float8Tables of(DType dtype) {
        return MADE.computeIfAbsent(dtype, Float8Tables::new);
    }

    /** Applies the rules by which PyTorch differs from {@link FloatFormat} at the ends of a range. */
    private static float inRange(FloatFormat format, float value) {
        if (format == FloatFormat.F8_E4M3) {
            return Math.clamp(value, -LARGEST_E4M3, LARGEST_E4M3);
        }
        if (format == FloatFormat.F8_E8M0) {
            float size = Math.abs(value);
            return size <= SMALLEST_E8M0 ? SMALLEST_E8M0 : Math.max(size, Float.MIN_NORMAL);
        }
        return value;
    }

    void widen(byte[] in, float[] out, int count) {
        for (int i = 0; i < count; i++) {
            out[i] = values[Byte.toUnsignedInt(in[i])];
        }
    }

    /** The lower half of a float can only break a tie, so it is enough to set the lowest bit of the upper if it has any. */
    void narrow(int[] in, byte[] out, int count) {
        for (int i = 0; i < count; i++) {
            int bits = in[i];
            out[i] = codes[(bits | ((bits & 0xFFFF) + 0xFFFF)) >>> Short.SIZE];
        }
    }
}
