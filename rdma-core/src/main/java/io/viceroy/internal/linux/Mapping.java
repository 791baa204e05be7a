package io.viceroy.internal.linux;

import io.viceroy.internal.runtime.Leaks;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;

/** A shared mapping of a whole {@link MemoryFile}. It keeps the file's pages alive, whoever closes the file. */
public final class Mapping implements AutoCloseable {
    private final MemorySegment segment;
    private final Leaks.Tracked tracked = Leaks.track("a mapping");
    private boolean closed;

    Mapping(long address, long bytes) {
        segment = MemorySegment.ofAddress(address).reinterpret(bytes);
    }

    /** Returns the bytes, with nothing to guard them: touching them after {@link #close} crashes the JVM. */
    public MemorySegment segment() {
        return segment;
    }

    /** Maps whole pages in bulk, which is cheaper than a fault for each. */
    public void prefault(long offset, long bytes) throws NativeException {
        try {
            for (long end = offset + bytes; offset < end; offset += MemoryFile.STEP_BYTES) {
                long step = Math.min(MemoryFile.STEP_BYTES, end - offset);
                Libc.MADVISE.call(segment.address() + offset, step, Libc.MADV_POPULATE_WRITE);
            }
        } catch (NativeException e) {
            // Linux before 5.14 does not know the advice, and maps each page when it is touched.
            if (e.errno() != NativeException.EINVAL) {
                throw e;
            }
        }
    }

    @Override
    public synchronized void close() {
        if (closed) {
            return;
        }
        closed = true;
        try (tracked) {
            Libc.MUNMAP.call(segment.address(), segment.byteSize());
        } catch (NativeException e) {
            throw new UncheckedIOException(e);
        }
    }
}
