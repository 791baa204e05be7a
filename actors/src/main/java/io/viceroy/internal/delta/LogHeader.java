package io.viceroy.internal.delta;

import io.viceroy.internal.directory.Fill;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * The start of a log, which says how far it has been written. The ring of the index follows, and then that of the patches.
 *
 * @param mark the fill mark below which the newest step has all the chunks that it will have
 * @param steps from the oldest
 */
record LogHeader(long indexCapacity, long indexEnd, int mark, List<Step> steps) {
    static final int MAX_STEPS = 8;
    static final int BYTES = (5 + 3 * MAX_STEPS) * Long.BYTES;

    /** The chunks that lead from one version to another, which begin at some position in the index. */
    record Step(long from, long to, long indexStart) {}

    Ring index() {
        return new Ring(BYTES, indexCapacity);
    }

    Ring patches(long logBytes) {
        return new Ring(BYTES + indexCapacity, logBytes - BYTES - indexCapacity);
    }

    byte[] encode() {
        ByteBuffer out = ByteBuffer.allocate(BYTES).order(ByteOrder.LITTLE_ENDIAN);
        out.putLong(0).putLong(indexCapacity).putLong(indexEnd).putLong(mark).putLong(steps.size());
        steps.forEach(step -> out.putLong(step.from).putLong(step.to).putLong(step.indexStart));
        return out.putLong(0, checksumOf(out.array())).array();
    }

    /** Returns nothing for a header that was being written while it was read, or that does not fit its log. */
    static Optional<LogHeader> decode(byte[] bytes, long logBytes) {
        ByteBuffer in = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        if (in.getLong() != checksumOf(bytes)) {
            return Optional.empty();
        }
        long indexCapacity = in.getLong();
        long indexEnd = in.getLong();
        int mark = Math.clamp(in.getLong(), 0, Fill.FULL);
        List<Step> steps = new ArrayList<>();
        for (int left = Math.clamp(in.getLong(), 0, MAX_STEPS); left > 0; left--) {
            steps.add(new Step(in.getLong(), in.getLong(), in.getLong()));
        }
        boolean fits = indexCapacity > 0
                && indexCapacity < logBytes - BYTES
                && steps.stream().allMatch(step -> step.indexStart >= 0 && step.indexStart <= indexEnd);
        return fits ? Optional.of(new LogHeader(indexCapacity, indexEnd, mark, steps)) : Optional.empty();
    }

    static long checksumOf(byte[] header) {
        return Checksums.ofBytes(MemorySegment.ofArray(header).asSlice(Long.BYTES, BYTES - Long.BYTES));
    }
}
