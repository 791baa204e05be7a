package io.viceroy.internal.transport.shm;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.memory.DeviceCopies;
import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.transport.Request;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** Has Linux copy from another process's memory, by {@code process_vm_readv}, without allocating. Not thread-safe. */
final class ProcessReader implements AutoCloseable {
    private static final String FUNCTION = "process_vm_readv";
    private static final FunctionDescriptor SIGNATURE =
            FunctionDescriptor.of(JAVA_LONG, JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG, JAVA_LONG);
    private static final NativeFunction CHECKED =
            NativeFunction.libc(FUNCTION, NativeFunction.Failure.MINUS_ONE, SIGNATURE);

    /** The function ignores the last argument, which keeps the destination's arena open during the call. */
    private static final MethodHandle READ = Linker.nativeLinker()
            .downcallHandle(
                    Linker.nativeLinker().defaultLookup().findOrThrow(FUNCTION),
                    SIGNATURE.appendArgumentLayouts(ADDRESS));

    private static final long BOUNCE_BYTES = 256 << 10;

    @SuppressWarnings("MustBeClosedChecker") // Closed with this.
    private final Arena arena = Arena.ofShared();

    private final IoVectors local = new IoVectors(arena);
    private final IoVectors remote = new IoVectors(arena);
    private final Cursor here = new Cursor();
    private final Cursor there = new Cursor();

    // For a destination that the kernel cannot be given: an array, or an accelerator's memory.
    private final MemorySegment bounce = arena.allocate(BOUNCE_BYTES);
    private final Pieces wholeBounce = new Pieces().setRun(0, BOUNCE_BYTES);
    private final Cursor inBounce = new Cursor();

    /** Reads a target's first byte, to find out whether Linux lets this process do so. */
    static void probe(ProcessTarget target) throws NativeException {
        try (Arena arena = Arena.ofConfined()) {
            CHECKED.call(
                    target.pid(),
                    arena.allocateFrom(JAVA_LONG, arena.allocate(1).address(), 1),
                    1L,
                    arena.allocateFrom(JAVA_LONG, target.address(), 1),
                    1L,
                    0L);
        }
    }

    /** Returns false, perhaps halfway, if the request reaches outside the export, or the memory is no longer there. */
    boolean read(Request request, ProcessTarget target) {
        MemorySegment memory = request.memory();
        here.start(request.local(), request.localFrom(), request.length());
        there.start(request.remote(), request.remoteFrom(), request.length());
        try {
            return (memory.isNative() && request.device() == null)
                    ? fill(memory, here, target)
                    : readThroughBounce(request, target);
        } finally {
            here.clear();
            there.clear();
        }
    }

    private boolean readThroughBounce(Request request, ProcessTarget target) {
        while (here.remaining() > 0) {
            long bytes = Math.min(here.remaining(), BOUNCE_BYTES);
            if (!fill(bounce, inBounce.start(wholeBounce, 0, bytes), target)) {
                return false;
            }
            inBounce.start(wholeBounce, 0, bytes);
            if (request.device() == null) {
                Cursor.copy(bounce, inBounce, request.memory(), here, bytes);
            } else {
                DeviceCopies.copy(
                        new DeviceCopies.Side(bounce, null, inBounce),
                        new DeviceCopies.Side(request.memory(), request.device(), here),
                        bytes);
            }
        }
        return true;
    }

    private boolean fill(MemorySegment memory, Cursor to, ProcessTarget target) {
        while (to.remaining() > 0) {
            long bytes = 0;
            local.clear();
            remote.clear();
            while (to.remaining() > 0 && !local.isFull() && !remote.isFull()) {
                long step = Math.min(to.span(), there.span());
                if (there.offset() < 0 || step > target.length() - there.offset()) {
                    return false;
                }
                local.add(memory.address() + to.offset(), step);
                remote.add(target.address() + there.offset(), step);
                to.advance(step);
                there.advance(step);
                bytes += step;
            }
            if (call(target.pid(), memory) != bytes) {
                return false;
            }
        }
        return true;
    }

    private long call(int pid, MemorySegment destination) {
        try {
            return (long) READ.invokeExact(pid, local.array, local.count, remote.array, remote.count, 0L, destination);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError("a C function throws nothing", e);
        }
    }

    @Override
    public void close() {
        arena.close();
    }

    /** An array of {@code struct iovec}, in which adjacent spans are merged. */
    private static final class IoVectors {
        private static final int IOV_MAX = 1024;

        final MemorySegment array;
        long count;
        private long end;

        IoVectors(Arena arena) {
            array = arena.allocate(JAVA_LONG, 2L * IOV_MAX);
        }

        void clear() {
            count = 0;
        }

        boolean isFull() {
            return count == IOV_MAX;
        }

        void add(long address, long bytes) {
            if (count == 0 || address != end) {
                array.setAtIndex(JAVA_LONG, 2 * count++, address);
            }
            end = address + bytes;
            array.setAtIndex(JAVA_LONG, 2 * count - 1, end - array.getAtIndex(JAVA_LONG, 2 * count - 2));
        }
    }
}
