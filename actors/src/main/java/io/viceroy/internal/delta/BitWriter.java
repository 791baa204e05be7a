package io.viceroy.internal.delta;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * Writes bits into an array, from the lowest bit of each byte. It may touch the eight bytes after the last one.
 *
 * <p>A number in the code of order k is the length of what lies above its low k bits, in unary, and then its bits but for a
 * leading one. That is nearly as short as a Rice code for gaps between scattered changes, and no outlier makes it long.
 */
final class BitWriter {
    static final VarHandle WORDS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private final byte[] bytes;
    private int position;
    private long pending;
    private int pendingBits;

    BitWriter(byte[] bytes) {
        this.bytes = bytes;
    }

    static int bitLength(int unsigned) {
        return Integer.SIZE - Integer.numberOfLeadingZeros(unsigned);
    }

    /** Returns how many bits the code of some order takes for a number of some length. */
    static int codeLength(int bitLength, int order) {
        int above = Math.max(0, bitLength - order);
        return above + 1 + order + Math.max(0, above - 1);
    }

    void writeCode(int unsigned, int order) {
        int above = bitLength(unsigned >>> order);
        int payloadBits = order + Math.max(0, above - 1);
        write(1L << above, above + 1);
        write(unsigned & ((1L << payloadBits) - 1), payloadBits);
    }

    /** @param count at most 56 */
    void write(long bits, int count) {
        pending |= bits << pendingBits;
        pendingBits += count;
        WORDS.set(bytes, position, pending);
        position += pendingBits >>> 3;
        pending >>>= pendingBits & ~7;
        pendingBits &= 7;
    }

    int byteCount() {
        return position + Math.ceilDiv(pendingBits, Byte.SIZE);
    }
}
