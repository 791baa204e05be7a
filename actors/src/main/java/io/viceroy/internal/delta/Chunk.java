package io.viceroy.internal.delta;

import io.viceroy.internal.protocol.Protocol;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * An entry in a log's index: where the patch lies that takes one box from one version to another.
 *
 * @param blockKey a hash of the tensor's name and the index of the block in which the box lies
 * @param patchStart its position among all the patches that the log has ever held
 * @param checksum of the box in the newer version
 */
record Chunk(int blockKey, Box box, long from, long to, long patchStart, int patchLength, long checksum) {
    /** Two states of a chunk fit in a core's own cache. */
    static final int MAX_BYTES = 256 << 10;

    /** A smaller box is not worth its entry. */
    static final int MIN_BYTES = 256;

    private static final int MAX_NUMBER_BYTES = 10;

    Chunk at(long otherPatchStart) {
        return new Chunk(blockKey, box, from, to, otherPatchStart, patchLength, checksum);
    }

    Chunk checkedBy(long otherChecksum) {
        return new Chunk(blockKey, box, from, to, patchStart, patchLength, otherChecksum);
    }

    byte[] encode() {
        ByteBuffer out =
                ByteBuffer.allocate((2 * box.rank() + 7) * MAX_NUMBER_BYTES).order(ByteOrder.LITTLE_ENDIAN);
        out.putInt(blockKey).putLong(checksum);
        for (long number : new long[] {from, to - from, patchStart, patchLength, box.rank()}) {
            putNumber(out, number);
        }
        for (int dimension = 0; dimension < box.rank(); dimension++) {
            putNumber(out, box.start(dimension));
            putNumber(out, box.size(dimension));
        }
        return Arrays.copyOf(out.array(), out.position());
    }

    /** Returns the entries of a part of an index, unless that is malformed. */
    static Optional<List<Chunk>> decodeAll(byte[] index) {
        ByteBuffer in = ByteBuffer.wrap(index).order(ByteOrder.LITTLE_ENDIAN);
        List<Chunk> chunks = new ArrayList<>();
        try {
            while (in.hasRemaining()) {
                chunks.add(decode(in));
            }
            return Optional.of(chunks);
        } catch (BufferUnderflowException | IllegalArgumentException e) {
            return Optional.empty();
        }
    }

    private static Chunk decode(ByteBuffer in) {
        int blockKey = in.getInt();
        long checksum = in.getLong();
        long from = getNumber(in, Long.MAX_VALUE);
        long to = from + getNumber(in, Long.MAX_VALUE - from);
        long patchStart = getNumber(in, Long.MAX_VALUE / 2);
        int patchLength = (int) getNumber(in, MAX_BYTES);
        long[] start = new long[(int) getNumber(in, Protocol.MAX_DIMENSIONS)];
        long[] shape = new long[start.length];
        for (int dimension = 0; dimension < start.length; dimension++) {
            start[dimension] = getNumber(in, Long.MAX_VALUE);
            shape[dimension] = getNumber(in, Long.MAX_VALUE);
        }
        return new Chunk(blockKey, new Box(start, shape), from, to, patchStart, patchLength, checksum);
    }

    /** Writes LEB128. */
    private static void putNumber(ByteBuffer out, long number) {
        for (; number > Byte.MAX_VALUE; number >>>= 7) {
            out.put((byte) (number | Byte.MIN_VALUE));
        }
        out.put((byte) number);
    }

    private static long getNumber(ByteBuffer in, long most) {
        long number = 0;
        for (int shift = 0; shift < Long.SIZE - 1; shift += 7) {
            byte next = in.get();
            number |= (long) (next & Byte.MAX_VALUE) << shift;
            if (next >= 0) {
                if (number > most) {
                    break;
                }
                return number;
            }
        }
        throw new IllegalArgumentException("a number is out of range");
    }
}
