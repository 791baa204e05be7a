package io.viceroy.internal.transport.shm;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.memory.DeviceCopies;
import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Request;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** Moves a request's bytes between local memory and a mapped export, without allocating. Not thread-safe. */
final class Copier {
    /**
     * From here on a span is left to the C library. It is tuned to the processor, bypasses the cache for copies that
     * would flush it, and unlike the JVM's copy does not hold up a garbage collection.
     */
    private static final long LONG_SPAN_BYTES = 128 << 10;

    /** Linked at the first long span. */
    private static final class Libc {
        // The function ignores the last two arguments. Passing the segments keeps their arenas open during the call,
        // and passing the addresses as numbers spares two slices.
        static final MethodHandle MEMMOVE = Linker.nativeLinker()
                .downcallHandle(
                        Linker.nativeLinker().defaultLookup().findOrThrow("memmove"),
                        FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS, ADDRESS));
    }

    private final Cursor here = new Cursor();
    private final Cursor there = new Cursor();

    /** Returns false, perhaps halfway, if the request reaches outside the export. */
    boolean copy(Request request, MemorySegment export) {
        Direction direction = request.direction();
        MemorySegment memory = request.memory();
        Pieces local = request.local();
        Pieces remote = request.remote();
        if (local.rank() == 0 && remote.rank() == 0) {
            long localAt = local.base() + request.localFrom();
            return span(direction, memory, localAt, export, remote.base() + request.remoteFrom(), request.length());
        }
        here.start(local, request.localFrom(), request.length());
        there.start(remote, request.remoteFrom(), request.length());
        if (local.rank() == 0 && remote.runBytes() < LONG_SPAN_BYTES) {
            return copyShortRuns(direction, memory, export);
        }
        while (here.remaining() > 0) {
            long bytes = Math.min(here.span(), there.span());
            if (!span(direction, memory, here.offset(), export, there.offset(), bytes)) {
                here.clear();
                there.clear();
                return false;
            }
            here.advance(bytes);
            there.advance(bytes);
        }
        return true;
    }

    private boolean copyShortRuns(Direction direction, MemorySegment memory, MemorySegment export) {
        try {
            // In steps, as neighbouring rows can merge into a long span.
            for (long step; here.remaining() > 0; here.advance(step)) {
                step = Math.min(here.remaining(), Cursor.STEP_BYTES);
                if (direction == Direction.READ) {
                    there.gather(export, memory, here.offset(), step);
                } else {
                    there.scatter(memory, here.offset(), export, step);
                }
            }
            return true;
        } catch (IndexOutOfBoundsException outsideTheExport) {
            there.clear();
            return false;
        }
    }

    /**
     * The same, where either side is an accelerator's. The bounds are checked first, as its copies run in the
     * background.
     */
    boolean copyWithDevice(Request request, ShmTarget target) {
        if (target.device != null && !target.device.isCurrent()) {
            return false;
        }
        long bytes = request.length();
        for (there.start(request.remote(), request.remoteFrom(), bytes);
                there.remaining() > 0;
                there.advance(there.span())) {
            if (there.offset() < 0 || there.span() > target.memory.byteSize() - there.offset()) {
                there.clear();
                return false;
            }
        }
        DeviceCopies.Side local = new DeviceCopies.Side(
                request.memory(), request.device(), here.start(request.local(), request.localFrom(), bytes));
        DeviceCopies.Side remote = new DeviceCopies.Side(
                target.memory, target.device, there.start(request.remote(), request.remoteFrom(), bytes));
        boolean reads = request.direction() == Direction.READ;
        DeviceCopies.copy(reads ? remote : local, reads ? local : remote, bytes);
        return true;
    }

    private static boolean span(
            Direction direction, MemorySegment memory, long localAt, MemorySegment export, long remoteAt, long bytes) {
        if (remoteAt < 0 || bytes > export.byteSize() - remoteAt) {
            return false;
        }
        if (direction == Direction.READ) {
            move(export, remoteAt, memory, localAt, bytes);
        } else {
            move(memory, localAt, export, remoteAt, bytes);
        }
        return true;
    }

    private static void move(MemorySegment source, long from, MemorySegment destination, long to, long bytes) {
        if (bytes < LONG_SPAN_BYTES || !isPlain(source) || !isPlain(destination)) {
            MemorySegment.copy(source, from, destination, to, bytes);
            return;
        }
        try {
            Libc.MEMMOVE.invokeExact(destination.address() + to, source.address() + from, bytes, destination, source);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError("a C function throws nothing", e);
        }
    }

    /** A user's mapped file may be cut short at any time, and only the JVM's own copy survives that. */
    private static boolean isPlain(MemorySegment memory) {
        return memory.isNative() && !memory.isMapped();
    }
}
