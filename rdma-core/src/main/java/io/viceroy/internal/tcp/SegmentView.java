package io.viceroy.internal.tcp;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/** Shows spans of a segment of any size as a {@link ByteBuffer}, making a new one only for each gibibyte. */
final class SegmentView {
    private static final long STEP_BYTES = 1 << 30;

    private MemorySegment memory = MemorySegment.NULL;
    private long start;
    private ByteBuffer buffer = ByteBuffer.allocate(0);

    @SuppressWarnings({"ReferenceEquality", "MemorySegmentReferenceEquality"
    }) // An equal segment may be later memory at the same address.
    ByteBuffer of(MemorySegment wanted, long offset, int length) {
        long wantedStart = offset & -STEP_BYTES;
        if (wanted != memory || wantedStart != start) {
            long bytes = Math.min(wanted.byteSize() - wantedStart, STEP_BYTES + Frame.MAX_LENGTH);
            buffer = wanted.asSlice(wantedStart, bytes).asByteBuffer();
            memory = wanted;
            start = wantedStart;
        }
        int position = (int) (offset - start);
        return buffer.clear().limit(position + length).position(position);
    }
}
