package io.viceroy.internal.transport.tcp;

import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.net.ByteStream;
import io.viceroy.internal.net.Sockets;
import io.viceroy.internal.runtime.metrics.Leaks;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;

/**
 * A non-blocking socket with a buffer each way. Long spans go straight between the socket and their memory. Short ones
 * go through the buffers, since a copy in cache costs less than a system call, or than NIO's work for an I/O vector.
 *
 * <p>Nothing here waits: a method that returns false is called again later. If the arena of a cursor's
 * memory is closed under a call, the cursor still says how many bytes are left to cross the socket. Not thread-safe.
 */
final class BufferedSocket implements AutoCloseable {
    /** A span of this size is worth a system call of its own. */
    static final int BULK_BYTES = 32 << 10;

    private static final int SMALL_BUFFER_BYTES = 4 << 10;
    private static final int BUFFER_BYTES = 256 << 10;

    private final SocketChannel socket;
    private final ByteStream stream;
    private final Leaks.Tracked tracked = Leaks.track("a data connection");
    private final SegmentViews sendView = new SegmentViews();
    private final SegmentViews receiveView = new SegmentViews();

    @SuppressWarnings("MustBeClosedChecker") // It is closed with the pipe.
    private final Arena arena = Arena.ofShared();

    // Both start small, as most of a thousand clients never need more. Unread bytes lie between position and limit.
    private MemorySegment inMemory = arena.allocate(SMALL_BUFFER_BYTES, 64);
    private ByteBuffer in = buffer(inMemory).flip();

    // Unsent bytes lie between outStart and the position.
    private MemorySegment outMemory = arena.allocate(SMALL_BUFFER_BYTES, 64);
    private ByteBuffer out = buffer(outMemory);
    private int outStart;

    private @Nullable SelectionKey selection;
    private long bytesMoved;
    private long bytesCrossed;
    private boolean socketWasFull;

    BufferedSocket(SocketChannel socket, ByteStream stream) {
        this.stream = stream;
        this.socket = socket;
    }

    private static ByteBuffer buffer(MemorySegment memory) {
        return memory.asByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
    }

    /** Returns the bytes that have passed through the socket, either way. */
    long bytesMoved() {
        return bytesMoved;
    }

    /**
     * Returns the bytes that surely crossed the link: received ones, and sent ones for which the socket had to make
     * room.
     */
    long bytesCrossed() {
        return bytesCrossed;
    }

    /** Returns the buffer to take received bytes from. It is valid until the next call that reads. */
    ByteBuffer in() {
        return in;
    }

    /** Tries to have that many bytes in {@link #in}, reading no further than {@code readAhead} beyond them. */
    boolean fill(int bytes, int readAhead) throws IOException {
        if (in.remaining() >= bytes) {
            return true;
        }
        // A read that filled the small buffer is a sign of more to come.
        if (in.capacity() < BUFFER_BYTES && (bytes > in.capacity() || in.limit() == in.capacity())) {
            inMemory = arena.allocate(BUFFER_BYTES, 64);
            in = buffer(inMemory).put(in);
        } else {
            in.compact();
        }
        in.limit((int) Math.min(in.capacity(), (long) bytes + readAhead));
        try {
            read(in);
        } finally {
            in.flip();
        }
        return in.remaining() >= bytes;
    }

    /** Receives into the cursor's remaining spans, and returns whether all are filled. */
    boolean receive(Cursor cursor, MemorySegment memory) throws IOException {
        while (cursor.remaining() > 0) {
            if (!in.hasRemaining() && isBulk(cursor, memory)) {
                ByteBuffer span = receiveView.of(memory, cursor.offset(), (int) cursor.span());
                int start = span.position();
                try {
                    read(span);
                } finally {
                    cursor.advance(span.position() - start);
                }
                if (span.hasRemaining()) {
                    return false;
                }
            } else if (fill(1, Integer.MAX_VALUE)) {
                long before = cursor.remaining();
                try {
                    cursor.scatter(inMemory, in.position(), memory, Math.min(in.remaining(), before));
                } finally {
                    in.position(in.position() + (int) (before - cursor.remaining()));
                }
            } else {
                return false;
            }
        }
        return true;
    }

    /** Throws away as many of these bytes as have been received, and returns how many are still to come. */
    long discard(long bytes) throws IOException {
        while (bytes > 0 && fill(1, Integer.MAX_VALUE)) {
            int discarded = (int) Math.min(in.remaining(), bytes);
            in.position(in.position() + discarded);
            bytes -= discarded;
        }
        return bytes;
    }

    /** Returns the buffer to put bytes in, after {@link #reserve}. */
    ByteBuffer out() {
        return out;
    }

    /** Tries to make room for that many bytes in {@link #out}. */
    boolean reserve(int bytes) throws IOException {
        if (out.remaining() >= bytes) {
            return true;
        }
        if (out.capacity() < BUFFER_BYTES) {
            outMemory = arena.allocate(BUFFER_BYTES, 64);
            out = buffer(outMemory).put(out.flip());
            return true;
        }
        return flush();
    }

    /** Sends or buffers the cursor's remaining spans, and returns whether all of them are done. */
    boolean send(Cursor cursor, MemorySegment memory) throws IOException {
        while (cursor.remaining() > 0) {
            if (isBulk(cursor, memory)) {
                if (!flush()) {
                    return false;
                }
                ByteBuffer span = sendView.of(memory, cursor.offset(), (int) cursor.span());
                int start = span.position();
                try {
                    write(span);
                } finally {
                    cursor.advance(span.position() - start);
                }
                if (span.hasRemaining()) {
                    return false;
                }
            } else if (reserve(1)) {
                long before = cursor.remaining();
                try {
                    cursor.gather(memory, outMemory, out.position(), Math.min(out.remaining(), before));
                } finally {
                    out.position(out.position() + (int) (before - cursor.remaining()));
                }
            } else {
                return false;
            }
        }
        return true;
    }

    /** Sends as many of these zeros as there is room for, and returns how many are left. */
    long pad(long bytes) throws IOException {
        while (bytes > 0 && reserve(1)) {
            int padded = (int) Math.min(out.remaining(), bytes);
            outMemory.asSlice(out.position(), padded).fill((byte) 0);
            out.position(out.position() + padded);
            bytes -= padded;
        }
        return bytes;
    }

    /** Tries to send all that is buffered, and returns whether {@link #out} is empty. */
    boolean flush() throws IOException {
        if (out.position() == 0) {
            stream.flush();
            return true;
        }
        int end = out.position();
        outStart += write(out.limit(end).position(outStart));
        out.clear();
        if (outStart < end) {
            out.position(end);
            return false;
        }
        outStart = 0;
        return true;
    }

    boolean hasUnsent() {
        return out.position() > 0 || stream.hasUnsent();
    }

    private static boolean isBulk(Cursor cursor, MemorySegment memory) {
        return cursor.span() >= BULK_BYTES && memory.isNative();
    }

    private void read(ByteBuffer into) throws IOException {
        int bytes = stream.read(into);
        if (bytes < 0) {
            throw new EOFException();
        }
        bytesMoved += bytes;
        bytesCrossed += bytes;
    }

    private int write(ByteBuffer from) throws IOException {
        int bytes = stream.write(from);
        bytesMoved += bytes;
        bytesCrossed += socketWasFull ? bytes : 0;
        socketWasFull = from.hasRemaining();
        return bytes;
    }

    /** Has a selector, always the same, watch for these operations. */
    SelectionKey select(Selector selector, int operations, @Nullable Object attachment) throws IOException {
        // Input that the stream holds already wakes no selector, but room to write does.
        if ((operations & SelectionKey.OP_READ) != 0 && stream.hasUnread()) {
            operations |= SelectionKey.OP_WRITE;
        }
        if (selection == null) {
            selection = socket.register(selector, operations, attachment);
        }
        return selection.interestOps(operations);
    }

    @Override
    public void close() {
        Sockets.close(socket);
        if (selection != null) {
            // A registered socket is really closed only by its selector's next turn.
            selection.selector().wakeup();
        }
        if (arena.scope().isAlive()) {
            arena.close();
        }
        tracked.close();
    }
}
