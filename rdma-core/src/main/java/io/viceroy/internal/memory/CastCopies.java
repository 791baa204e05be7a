package io.viceroy.internal.memory;

import io.viceroy.internal.memory.DeviceCopies.Side;
import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.number.Cast;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Casts one tensor's elements into another's, on any devices. */
final class CastCopies {
    /** The host does the arithmetic, so an accelerator's elements come and go in steps of this many. */
    private static final long STEP_ELEMENTS = 1 << 18;

    private CastCopies() {}

    /** @param rows which of the destination's rows to fill, or null for all */
    static void copy(LocalTensor source, LocalTensor destination, long @Nullable [] rows) {
        Concatenation.holding(List.of(destination), List.of(source), () -> {
            if (CopyOverlap.between(source, destination)) {
                try (LocalTensor scratch = source.scratch()) {
                    scratch.copyFrom(source);
                    directly(scratch, destination, rows);
                }
            } else {
                directly(source, destination, rows);
            }
        });
    }

    private static void directly(LocalTensor source, LocalTensor destination, long @Nullable [] rows) {
        long elements = source.layout().elementCount();
        Side from = Side.of(source.region(), source.layout());
        Pieces place =
                rows == null ? new Pieces().set(destination.layout()) : new Pieces().set(destination.layout(), rows);
        Side to = new Side(
                destination.region().segment(),
                destination.region().device(),
                new Cursor().start(place, 0, bytes(destination, elements)));
        Cast cast = new Cast(source.dtype(), destination.dtype(), elements);
        if (from.device() == null && to.device() == null) {
            cast.run(from.memory(), from.cursor(), to.memory(), to.cursor(), elements);
            return;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment before = arena.allocate(bytes(source, Math.min(elements, STEP_ELEMENTS)));
            MemorySegment after = arena.allocate(bytes(destination, Math.min(elements, STEP_ELEMENTS)));
            for (long left = elements; left > 0; left -= STEP_ELEMENTS) {
                long step = Math.min(left, STEP_ELEMENTS);
                DeviceCopies.copy(from, all(before), bytes(source, step));
                cast.run(before, all(before).cursor(), after, all(after).cursor(), step);
                DeviceCopies.copy(all(after), to, bytes(destination, step));
            }
        }
    }

    private static Side all(MemorySegment scratch) {
        return Side.run(scratch, 0, scratch.byteSize());
    }

    private static long bytes(LocalTensor tensor, long elements) {
        return elements * tensor.dtype().bits() / Byte.SIZE;
    }
}
