package io.viceroy.internal.delta;

import io.viceroy.wire.DType;

/**
 * The code for what has changed in one chunk. A patch holds the number of changes and two orders of {@link BitWriter}'s code,
 * and then each change as the gap since the last and the difference of the bit patterns. A small step of an optimizer moves a
 * weight to a neighbouring pattern, which takes about two bits. An unchanged chunk has an empty patch.
 *
 * <p>Changes are counted in units of 1, 2 or 4 bytes, and never as numbers, so NaNs and signed zeros stay as they are.
 */
final class Patches {
    /** The order of the code for the three numbers that begin a patch. */
    static final int HEADER_ORDER = 5;

    private Patches() {}

    /** Returns the binary logarithm of the bytes in a unit. */
    static int unitShift(DType dtype) {
        return dtype.bits() <= Byte.SIZE ? 0 : dtype.bits() == Short.SIZE ? 1 : 2;
    }

    /** Gives small differences of either sign small numbers. None stands for zero. */
    static int numberOf(int difference) {
        return ((difference << 1) ^ (difference >> 31)) - 1;
    }

    private static int differenceOf(long number) {
        int zigzag = (int) number + 1;
        return (zigzag >>> 1) ^ -(zigzag & 1);
    }

    /**
     * Applies a patch in place, and returns false if it is malformed. Both arrays go on for eight bytes after their ends.
     * Whatever the patch holds, this changes no byte past the chunk, and takes no longer than the patch is long.
     */
    static boolean apply(byte[] patches, int start, int length, byte[] chunk, int chunkBytes, int unitShift) {
        if (length == 0) {
            return true;
        }
        BitReader bits = new BitReader(patches, start, length);
        long changes = bits.readCode(HEADER_ORDER);
        long gapOrder = bits.readCode(HEADER_ORDER);
        long differenceOrder = bits.readCode(HEADER_ORDER);
        if (changes < 0 || ((gapOrder | differenceOrder) & -Integer.SIZE) != 0) {
            return false;
        }
        long unitMask = (1L << (Byte.SIZE << unitShift)) - 1;
        long unit = -1;
        for (; changes > 0; changes--) {
            long gap = bits.readCode((int) gapOrder);
            long number = bits.readCode((int) differenceOrder);
            unit += gap + 1;
            if ((gap | number) < 0 || unit >= chunkBytes >> unitShift) {
                return false;
            }
            int at = (int) unit << unitShift;
            long word = (long) BitWriter.WORDS.get(chunk, at);
            BitWriter.WORDS.set(chunk, at, (word & ~unitMask) | ((word + differenceOf(number)) & unitMask));
        }
        return true;
    }
}
