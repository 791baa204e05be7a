package io.viceroy.internal.memory.number;

import io.viceroy.wire.DType;
import java.lang.foreign.MemorySegment;
import java.util.function.IntConsumer;

/**
 * A loop to or from {@code F32}, with its two arrays. The JIT compiler vectorizes a loop between arrays of two types, but
 * not one between segments, which may overlap. Nor does it vectorize a conversion between {@code int} and {@code short},
 * so the loops of {@code BF16} take two elements at a time, in a {@code long} and an {@code int}.
 *
 * @param convert takes the number of elements
 */
record CastLoop(MemorySegment input, MemorySegment output, IntConsumer convert) {
    /** Repeats a constant in both halves of a long. */
    private static final long BOTH = 0x1_0000_0001L;

    private static final long SIGNS = BOTH << 31;

    static CastLoop toF32(DType from, int capacity) {
        return switch (from) {
            case F64 -> {
                double[] in = new double[capacity];
                float[] out = new float[capacity];
                yield new CastLoop(
                        MemorySegment.ofArray(in), MemorySegment.ofArray(out), count -> narrow(in, out, count));
            }
            case F16 -> {
                short[] in = new short[capacity];
                float[] out = new float[capacity];
                yield new CastLoop(
                        MemorySegment.ofArray(in), MemorySegment.ofArray(out), count -> widen(in, out, count));
            }
            case BF16 -> {
                int[] in = new int[pairs(capacity)];
                long[] out = new long[pairs(capacity)];
                yield new CastLoop(
                        MemorySegment.ofArray(in),
                        MemorySegment.ofArray(out),
                        count -> widenPairs(in, out, pairs(count)));
            }
            default -> {
                Float8Tables tables = Float8Tables.of(from);
                byte[] in = new byte[capacity];
                float[] out = new float[capacity];
                yield new CastLoop(
                        MemorySegment.ofArray(in), MemorySegment.ofArray(out), count -> tables.widen(in, out, count));
            }
        };
    }

    static CastLoop fromF32(DType to, int capacity) {
        return switch (to) {
            case F64 -> {
                float[] in = new float[capacity];
                double[] out = new double[capacity];
                yield new CastLoop(
                        MemorySegment.ofArray(in), MemorySegment.ofArray(out), count -> widen(in, out, count));
            }
            case F16 -> {
                float[] in = new float[capacity];
                short[] out = new short[capacity];
                yield new CastLoop(
                        MemorySegment.ofArray(in), MemorySegment.ofArray(out), count -> narrow(in, out, count));
            }
            case BF16 -> {
                long[] in = new long[pairs(capacity)];
                int[] out = new int[pairs(capacity)];
                yield new CastLoop(
                        MemorySegment.ofArray(in),
                        MemorySegment.ofArray(out),
                        count -> narrowPairs(in, out, pairs(count)));
            }
            default -> {
                Float8Tables tables = Float8Tables.of(to);
                int[] in = new int[capacity];
                byte[] out = new byte[capacity];
                yield new CastLoop(
                        MemorySegment.ofArray(in), MemorySegment.ofArray(out), count -> tables.narrow(in, out, count));
            }
        };
    }

    private static int pairs(int elements) {
        return Math.ceilDiv(elements, 2);
    }

    private static void narrow(double[] in, float[] out, int count) {
        for (int i = 0; i < count; i++) {
            out[i] = (float) in[i];
        }
    }

    private static void widen(float[] in, double[] out, int count) {
        for (int i = 0; i < count; i++) {
            out[i] = in[i];
        }
    }

    private static void narrow(float[] in, short[] out, int count) {
        for (int i = 0; i < count; i++) {
            out[i] = Float.floatToFloat16(in[i]);
        }
    }

    private static void widen(short[] in, float[] out, int count) {
        for (int i = 0; i < count; i++) {
            out[i] = Float.float16ToFloat(in[i]);
        }
    }

    /** Rounds to the nearest, ties to even. Without their signs, the halves of a pair cannot carry into each other. */
    private static void narrowPairs(long[] in, int[] out, int count) {
        for (int i = 0; i < count; i++) {
            long pair = in[i];
            long sizes = pair & ~SIGNS;
            long rounded = sizes + BOTH * 0x7FFF + ((sizes >>> 16) & BOTH);
            // Only a NaN reaches the sign bit here. All its other bits are then set, or it might round to infinity or
            // zero.
            long nans = (sizes + BOTH * 0x7F_FFFF) & SIGNS;
            long upper = ((rounded | (nans - (nans >>> 15))) & BOTH * 0x7FFF_0000L) | (pair & SIGNS);
            out[i] = (int) (upper >>> 16 | upper >>> 32);
        }
    }

    private static void widenPairs(int[] in, long[] out, int count) {
        for (int i = 0; i < count; i++) {
            long pair = in[i];
            out[i] = (pair & 0xFFFF) << 16 | (pair >>> 16) << 48;
        }
    }
}
