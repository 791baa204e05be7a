package io.viceroy.internal.delta;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Optional;

/** Compares two states of a chunk, and writes a patch as {@link Patches} describes. For one thread. */
final class PatchEncoder {
    /** With more changes than one for so many bytes, a patch costs more time than it saves. */
    private static final int BYTES_PER_CHANGE = 8;

    private static final int MAX_CHANGES = Chunk.MAX_BYTES / BYTES_PER_CHANGE;

    private static final ValueLayout.OfLong WORD = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);

    private final int[] changedWords = new int[Chunk.MAX_BYTES / Long.BYTES];
    private final Numbers gaps = new Numbers();
    private final Numbers differences = new Numbers();
    private final byte[] patch = new byte[Chunk.MAX_BYTES];

    /** The gaps or the differences of one patch. */
    private static final class Numbers {
        final int[] values = new int[MAX_CHANGES + Long.BYTES];
        int order;

        /** Picks the order that makes the first so many shortest, and returns their bits. */
        long chooseOrder(int count) {
            int[] countByLength = new int[Integer.SIZE + 1];
            for (int index = 0; index < count; index++) {
                countByLength[BitWriter.bitLength(values[index])]++;
            }
            int longest = Integer.SIZE;
            while (countByLength[longest] == 0) {
                longest--;
            }
            long least = Long.MAX_VALUE;
            for (int candidate = 0; candidate <= Math.min(longest, Integer.SIZE - 1); candidate++) {
                long bits = 0;
                for (int length = 0; length <= longest; length++) {
                    bits += (long) countByLength[length] * BitWriter.codeLength(length, candidate);
                }
                if (bits < least) {
                    least = bits;
                    order = candidate;
                }
            }
            return least;
        }
    }

    /**
     * Returns the patch, unless so much has changed that it would not pay. Both states have zeros up to a whole word. If one
     * changes meanwhile, the patch is meaningless.
     */
    Optional<byte[]> encode(MemorySegment before, MemorySegment after, int chunkBytes, int unitShift) {
        int most = chunkBytes / BYTES_PER_CHANGE;
        int changes = listChanges(before, after, findChangedWords(before, after, chunkBytes), unitShift, most);
        if (changes == 0) {
            return Optional.of(new byte[0]);
        }
        if (changes > most
                || (gaps.chooseOrder(changes) + differences.chooseOrder(changes)) / Byte.SIZE > chunkBytes / 2) {
            return Optional.empty();
        }
        return Optional.of(write(changes));
    }

    /** Has no branch on the data, as scattered changes would defeat its prediction. */
    private int findChangedWords(MemorySegment before, MemorySegment after, int chunkBytes) {
        int[] changed = changedWords;
        int count = 0;
        for (int word = 0, words = Math.ceilDiv(chunkBytes, Long.BYTES); word < words; word++) {
            long flipped = before.getAtIndex(WORD, word) ^ after.getAtIndex(WORD, word);
            changed[count] = word;
            count += (int) ((flipped | -flipped) >>> (Long.SIZE - 1));
        }
        return count;
    }

    /** Stops soon after it has found more than the most. */
    private int listChanges(MemorySegment before, MemorySegment after, int words, int unitShift, int most) {
        int unitBits = Byte.SIZE << unitShift;
        int signShift = Integer.SIZE - unitBits;
        long unitMask = (1L << unitBits) - 1;
        int count = 0;
        int nextUnit = 0;
        for (int word = 0; word < words && count <= most; word++) {
            int at = changedWords[word] * Long.BYTES;
            long old = before.get(WORD, at);
            long now = after.get(WORD, at);
            long flipped = old ^ now;
            do {
                int bit = Long.numberOfTrailingZeros(flipped) & -unitBits;
                int unit = (at + (bit >>> 3)) >>> unitShift;
                int difference = (int) ((now >>> bit) - (old >>> bit)) << signShift >> signShift;
                gaps.values[count] = unit - nextUnit;
                differences.values[count++] = Patches.numberOf(difference);
                nextUnit = unit + 1;
                flipped &= ~(unitMask << bit);
            } while (flipped != 0);
        }
        return count;
    }

    private byte[] write(int changes) {
        BitWriter bits = new BitWriter(patch);
        bits.writeCode(changes, Patches.HEADER_ORDER);
        bits.writeCode(gaps.order, Patches.HEADER_ORDER);
        bits.writeCode(differences.order, Patches.HEADER_ORDER);
        for (int index = 0; index < changes; index++) {
            bits.writeCode(gaps.values[index], gaps.order);
            bits.writeCode(differences.values[index], differences.order);
        }
        return Arrays.copyOf(patch, bits.byteCount());
    }
}
