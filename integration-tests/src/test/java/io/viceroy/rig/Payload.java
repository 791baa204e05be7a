package io.viceroy.rig;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.tensor.Tensor;
import java.io.Serializable;
import java.lang.foreign.MemorySegment;
import java.util.Random;

/**
 * An endless run of bytes that any process can make from a seed. None is zero or the {@link #MARKER}, and the period is
 * a prime, so that bytes which are missing, late or misplaced show.
 *
 * @param offset where in the run this payload starts
 * @param revision those of one seed differ in about one byte in a hundred
 */
public record Payload(long seed, long offset, long revision) implements Serializable {
    public static final byte MARKER = (byte) 0xEE;

    private static final int PERIOD_BYTES = 65_521;
    private static final int BYTES_PER_REVISED_BYTE = 101;

    public static Payload of(long seed) {
        return new Payload(seed, 0, 0);
    }

    /** Returns the same run without its first bytes. */
    public Payload from(long bytes) {
        return new Payload(seed, offset + bytes, revision);
    }

    public Payload revised(long newRevision) {
        return new Payload(seed, offset, newRevision);
    }

    public Tensor fill(Tensor tensor) {
        MemorySegment memory = tensor.segment();
        MemorySegment period = period(memory.byteSize());
        for (long at = 0; at < memory.byteSize(); at += PERIOD_BYTES) {
            MemorySegment.copy(period, 0, memory, at, Math.min(PERIOD_BYTES, memory.byteSize() - at));
        }
        return tensor;
    }

    public boolean isIn(Tensor tensor) {
        return mismatch(tensor.segment(), period(tensor.byteSize())) < 0;
    }

    public void assertIn(Tensor tensor) {
        assertThat(mismatch(tensor.segment(), period(tensor.byteSize())))
                .as("the first byte of %s that is not %s", tensor, this)
                .isEqualTo(-1);
    }

    /** Fills a tensor with the marker, as a program that reuses the memory would. */
    public static Tensor mark(Tensor tensor) {
        tensor.segment().fill(MARKER);
        return tensor;
    }

    public static void assertMarked(Tensor tensor) {
        MemorySegment markers = MemorySegment.ofArray(new byte[PERIOD_BYTES]).fill(MARKER);
        assertThat(mismatch(tensor.segment(), markers))
                .as("the first byte of %s that is not the marker", tensor)
                .isEqualTo(-1);
    }

    public static boolean hasMarker(Tensor tensor) {
        for (byte each : tensor.segment().toArray(JAVA_BYTE)) {
            if (each == MARKER) {
                return true;
            }
        }
        return false;
    }

    private static long mismatch(MemorySegment memory, MemorySegment period) {
        for (long at = 0; at < memory.byteSize(); at += PERIOD_BYTES) {
            long bytes = Math.min(PERIOD_BYTES, memory.byteSize() - at);
            long index = MemorySegment.mismatch(memory, at, at + bytes, period, 0, bytes);
            if (index >= 0) {
                return at + index;
            }
        }
        return -1;
    }

    private MemorySegment period(long mostBytes) {
        long salt = new Random(seed).nextLong();
        byte[] bytes = new byte[(int) Math.min(PERIOD_BYTES, mostBytes)];
        // The remainder of a long is a call into the JVM under the quick compiler, so the loop keeps to ints.
        int start = (int) (offset % PERIOD_BYTES);
        for (int index = 0; index < bytes.length; index++) {
            int position = (start + index) % PERIOD_BYTES;
            long change = position % BYTES_PER_REVISED_BYTE == 0 ? revision : 0;
            long mixed = (position + salt + change) * 0x9E3779B97F4A7C15L;
            mixed = (mixed ^ (mixed >>> 29)) * 0xBF58476D1CE4E5B9L;
            bytes[index] = (byte) ((mixed >>> 57) | 1);
        }
        return MemorySegment.ofArray(bytes);
    }
}
