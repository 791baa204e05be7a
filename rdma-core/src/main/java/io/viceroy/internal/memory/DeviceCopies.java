package io.viceroy.internal.memory;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.wire.Layout;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Copies between walks over memory of any kinds. The caller holds a use of both sides. */
public final class DeviceCopies {
    private static final long SCRATCH_BYTES = 1 << 20;

    /** Shorter spans of the host are gathered first, as each call to a device costs microseconds. */
    private static final long LONG_SPAN_BYTES = 64 << 10;

    /** One side of a copy. Its cursor moves on as bytes are copied. */
    public record Side(MemorySegment memory, @Nullable DeviceMemory device, Cursor cursor) {
        /** Returns one run of the host's memory. */
        public static Side run(MemorySegment host, long offset, long bytes) {
            return new Side(host, null, new Cursor().start(new Pieces().setRun(offset, bytes), 0, bytes));
        }

        static Side of(Region region, Layout layout) {
            return new Side(
                    region.segment(),
                    region.device(),
                    new Cursor().start(new Pieces().set(layout), 0, layout.byteSize()));
        }

        /** A device cannot be given an array's address, and would not survive a file that is cut short. */
        private boolean needsScratch(long bytes) {
            return device == null
                    && (!memory.isNative() || memory.isMapped() || cursor.span() < Math.min(bytes, LONG_SPAN_BYTES));
        }

        private long address() {
            return memory.address() + cursor.offset();
        }
    }

    private DeviceCopies() {}

    /** Copies the next bytes of one side into the next of the other. */
    public static void copy(Side from, Side to, long bytes) {
        if (bytes > from.cursor.remaining() || bytes > to.cursor.remaining()) {
            throw misuse("a copy of " + bytes + " bytes is longer than one of its sides");
        }
        check(from.device);
        check(to.device);
        if ((from.device != null || to.device != null) && (from.needsScratch(bytes) || to.needsScratch(bytes))) {
            throughScratch(from, to, bytes);
        } else if (bytes > 0) {
            directly(from, to, bytes);
        }
    }

    static void check(@Nullable DeviceMemory device) {
        if (device != null) {
            if (!device.isCopyable()) {
                throw device.onlyThroughFabric();
            }
            device.checkCurrent();
        }
    }

    private static void throughScratch(Side from, Side to, long bytes) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment scratch = arena.allocate(Math.min(bytes, SCRATCH_BYTES));
            for (long left = bytes; left > 0; left -= SCRATCH_BYTES) {
                long step = Math.min(left, SCRATCH_BYTES);
                directly(from, Side.run(scratch, 0, step), step);
                directly(Side.run(scratch, 0, step), to, step);
            }
        }
    }

    private static void directly(Side from, Side to, long bytes) {
        DeviceMemory device = to.device != null ? to.device : from.device;
        if (device == null) {
            Cursor.copy(from.memory, from.cursor, to.memory, to.cursor, bytes);
            return;
        }
        if (!from.memory.scope().isAlive() || !to.memory.scope().isAlive()) {
            throw Region.closedError();
        }
        Consumer<DeviceMemory.Mover> spans = mover -> forEachSpan(from, to, bytes, mover);
        if (from.device != null && to.device != null) {
            to.device.copyFrom(from.device, spans);
        } else {
            device.copy(to.device != null, bytes, spans);
        }
    }

    private static void forEachSpan(Side from, Side to, long bytes, DeviceMemory.Mover mover) {
        for (long left = bytes; left > 0; ) {
            long rowBytes = Math.min(left, Math.min(from.cursor.span(), to.cursor.span()));
            long rows =
                    Math.min(left / rowBytes, Math.min(from.cursor.evenRows(rowBytes), to.cursor.evenRows(rowBytes)));
            mover.moveRows(
                    to.address(),
                    to.cursor.pitch(rowBytes),
                    from.address(),
                    from.cursor.pitch(rowBytes),
                    rowBytes,
                    rows);
            from.cursor.advanceRows(rowBytes, rows);
            to.cursor.advanceRows(rowBytes, rows);
            left -= rows * rowBytes;
        }
    }
}
