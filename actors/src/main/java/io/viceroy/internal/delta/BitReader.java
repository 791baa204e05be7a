package io.viceroy.internal.delta;

/** Reads what a {@link BitWriter} wrote. The array must go on for eight bytes after the end. */
final class BitReader {
    /** What {@link #readCode} returns for bits that are no code, or lie past the end. */
    static final long INVALID = -1;

    private final byte[] bytes;
    private final long endBit;
    private long bit;

    BitReader(byte[] bytes, int start, int length) {
        this.bytes = bytes;
        this.bit = (long) start * Byte.SIZE;
        this.endBit = bit + (long) length * Byte.SIZE;
    }

    /** Returns a number below 2^32. */
    long readCode(int order) {
        int above = Long.numberOfTrailingZeros(peek());
        bit += above + 1;
        int payloadBits = order + Math.max(0, above - 1);
        long leadingOne = (long) Integer.signum(above) << payloadBits;
        long number = leadingOne | (peek() & ((1L << payloadBits) - 1));
        bit += payloadBits;
        return above + order > Integer.SIZE || bit > endBit ? INVALID : number;
    }

    private long peek() {
        long within = Math.min(bit, endBit);
        return (long) BitWriter.WORDS.get(bytes, (int) (within >>> 3)) >>> (within & 7);
    }
}
