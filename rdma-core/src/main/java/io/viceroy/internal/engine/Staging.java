package io.viceroy.internal.engine;

import io.viceroy.internal.memory.DeviceCopies;
import io.viceroy.internal.memory.FileFaults;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.failure.Failures;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One lane's bounce buffers, for local memory that its channel cannot reach. They are made at first need. */
final class Staging {
    static final long BUFFER_BYTES = 256 << 10;
    private static final int BUFFERS = 8;

    record Buffer(MemorySegment memory, Pieces pieces) {}

    private final Memory memory;
    private final Cursor cursor = new Cursor();
    private final ArrayDeque<Buffer> free = new ArrayDeque<>();
    private volatile @Nullable Region region;
    private volatile @Nullable Runnable unpin;
    private boolean closed;

    Staging(Memory memory) {
        this.memory = memory;
    }

    /** Returns the buffers' memory, if it has been made. */
    @Nullable
    Region region() {
        return region;
    }

    /** Makes the buffers, unless the lane has closed. Any thread may call this, and it may block. */
    synchronized void open() {
        if (region == null && !closed) {
            Region made = memory.allocate(BUFFERS * BUFFER_BYTES);
            if (!made.tryRetain()) {
                throw Failures.nodeClosed();
            }
            for (int index = 0; index < BUFFERS; index++) {
                free.add(new Buffer(made.segment(), new Pieces().setRun(index * BUFFER_BYTES, BUFFER_BYTES)));
            }
            region = made;
        }
    }

    /** Makes the buffers, and pins them for an accelerator's copies. May block. */
    synchronized void openFor(DeviceMemory device) {
        open();
        Region made = region;
        if (made != null && unpin == null && !closed) {
            unpin = device.pin(made.segment());
        }
    }

    boolean isOpenForDevices() {
        return unpin != null;
    }

    /** Frees the buffers of a channel that has been stopped. */
    synchronized void close() {
        closed = true;
        Runnable pinned = unpin;
        if (pinned != null) {
            pinned.run();
        }
        Region made = region;
        if (made != null) {
            made.release();
            memory.close(made);
        }
    }

    boolean isExhausted() {
        return free.isEmpty();
    }

    Buffer take() {
        return free.removeLast();
    }

    void giveBack(Buffer buffer) {
        free.addLast(buffer);
    }

    /** Copies a write's bytes into its buffer, or fails its part and returns false. */
    boolean fill(PostedRequest request) {
        return copy(request, true);
    }

    /** Copies a read's bytes out of its buffer, or fails its part. */
    void deliver(PostedRequest request) {
        copy(request, false);
    }

    private boolean copy(PostedRequest request, boolean inward) {
        Copy copy = request.part().copy;
        Buffer buffer = Objects.requireNonNull(request.buffer);
        try {
            cursor.start(copy.local, request.from, request.length);
            DeviceMemory device = copy.region().device();
            if (device != null) {
                DeviceCopies.Side there = new DeviceCopies.Side(device.segment(), device, cursor);
                DeviceCopies.Side here = DeviceCopies.Side.run(buffer.memory, buffer.pieces.base(), request.length);
                DeviceCopies.copy(inward ? there : here, inward ? here : there, request.length);
            } else if (inward) {
                cursor.gather(copy.region().segment(), buffer.memory, buffer.pieces.base(), request.length);
            } else {
                cursor.scatter(
                        buffer.memory, buffer.pieces.base(), copy.region().segment(), request.length);
            }
            if (copy.region().isFile()) {
                FileFaults.surface();
            }
            return true;
        } catch (RuntimeException | InternalError e) {
            // An arena that was closed too early, or a mapped file that was cut short. The channel is not at fault.
            String reason = e instanceof InternalError ? "a mapped file was cut short" : Failures.words(e);
            request.part().fail(Failures.misuse("the local memory cannot be touched: " + reason));
            return false;
        } finally {
            cursor.clear();
        }
    }
}
