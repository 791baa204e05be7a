package io.viceroy.internal.transport.tcp;

import io.viceroy.internal.memory.DeviceCopies;
import io.viceroy.internal.memory.FileFaults;
import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.serving.OwnerStaging;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The owner's end of a data connection. It serves requests in order, as a NIC would: it checks key, bounds and rights,
 * and checks the key again each time it touches the memory. While the client does not read its answers, no more
 * requests are read.
 */
final class ServedConnection {
    private static final Logger log = LoggerFactory.getLogger(ServedConnection.class);

    private enum Stage {
        FRAME,
        BYTES,
        STATUS
    }

    private final BufferedSocket pipe;
    private final KeyTable keys;
    private final Access mostAccess;
    private final Counters counters;
    private final Runnable onClose;
    private final Frame frame = new Frame();
    private final Cursor cursor = new Cursor();
    private final OwnerStaging staging = new OwnerStaging(Frame.MAX_LENGTH);
    private final Pieces wholeStaging = new Pieces().setRun(0, Frame.MAX_LENGTH);
    private Stage stage = Stage.FRAME;

    /** The present request's key, or null once the request has been refused. */
    private KeyTable.@Nullable Key key;

    private long stagedAt;
    private long bytesLeft;
    private boolean expectsBulk;
    private boolean needsInput = true;
    private volatile boolean closed;

    ServedConnection(BufferedSocket pipe, KeyTable keys, Access mostAccess, Counters counters, Runnable onClose) {
        this.onClose = onClose;
        this.pipe = pipe;
        this.keys = keys;
        this.mostAccess = mostAccess;
        this.counters = counters;
    }

    /** Has the selector report when {@link #serve} can go on. */
    synchronized void watch(Selector selector) throws IOException {
        if (closed) {
            throw new ClosedChannelException();
        }
        int operations =
                (needsInput ? SelectionKey.OP_READ : 0) | (!needsInput || pipe.hasUnsent() ? SelectionKey.OP_WRITE : 0);
        pipe.select(selector, operations, this);
    }

    /** Does a bounded amount of work, and returns whether anything moved. A connection that fails is closed. */
    synchronized boolean serve(Selector selector) {
        if (closed) {
            return false;
        }
        try {
            long before = pipe.bytesMoved();
            while (finishRequest()) {
                // The answer goes out before the socket is asked for more.
                needsInput = !pipe.in().hasRemaining();
                if (needsInput || pipe.bytesMoved() - before >= Frame.MAX_LENGTH) {
                    break;
                }
            }
            pipe.flush();
            watch(selector);
            return pipe.bytesMoved() != before;
        } catch (IOException e) {
            close();
            log.debug("A data connection ended: {}", Failures.words(e));
        } catch (RuntimeException | Error e) {
            // Such as a mapped file that was cut short, or a full heap.
            close();
            Faults.report(e);
        }
        return false;
    }

    private boolean finishRequest() throws IOException {
        if (stage == Stage.FRAME && !begin()) {
            return false;
        }
        if (frame.isSignal) {
            answerSignal();
            return true;
        }
        if (stage == Stage.BYTES) {
            needsInput = frame.direction == Direction.WRITE;
            if (!moveBytes()) {
                return false;
            }
            stage = Stage.STATUS;
        }
        needsInput = false;
        if (!pipe.reserve(Frame.MAX_STATUS_BYTES)) {
            return false;
        }
        frame.putStatus(key != null ? Frame.OK : Frame.REFUSED, pipe.out());
        if (key == null) {
            counters.add(Counter.REQUESTS_REFUSED, 1);
        } else {
            counters.add(
                    frame.direction == Direction.READ ? Counter.BYTES_SERVED : Counter.BYTES_ACCEPTED, frame.length);
        }
        key = null;
        stage = Stage.FRAME;
        return true;
    }

    private boolean begin() throws IOException {
        needsInput = pipe.reserve(Frame.MAX_STATUS_BYTES);
        // After one bulk write another is likely, and reading ahead would draw its bytes through the buffer.
        int readAhead = expectsBulk ? 0 : Integer.MAX_VALUE;
        if (!needsInput
                || !pipe.fill(Frame.HEADER_BYTES, readAhead)
                || !pipe.fill(Frame.bytesOfNext(pipe.in()), readAhead)) {
            return false;
        }
        frame.decode(pipe.in());
        if (frame.isSignal) {
            return true;
        }
        boolean isWrite = frame.direction == Direction.WRITE;
        expectsBulk = isWrite && Math.min(frame.length, frame.pieces.runBytes()) >= BufferedSocket.BULK_BYTES;
        key = keyThatAllows(isWrite);
        bytesLeft = frame.length;
        if (key != null && key.device != null) {
            key = beginStaged(key);
        } else if (key != null) {
            cursor.start(frame.pieces, frame.from, frame.length);
        }
        if (key != null && !isWrite) {
            frame.putStatus(Frame.OK, pipe.out());
        }
        stage = key != null || isWrite ? Stage.BYTES : Stage.STATUS;
        return true;
    }

    /** {@link #begin} has made room for the answer, so a signal is applied and answered in one step. */
    private void answerSignal() {
        KeyTable.Key shown = mostAccess == Access.READ_WRITE ? keys.find(frame.index, frame.secret) : null;
        long stamp = shown == null ? 0 : shown.enter();
        if (shown == null || stamp == 0) {
            counters.add(Counter.REQUESTS_REFUSED, 1);
        } else {
            try {
                shown.apply(frame.signal, frame.pieces.base());
            } catch (IllegalStateException e) {
                shown.requireArenaClosed(e);
            } finally {
                shown.leave(stamp);
            }
        }
        frame.putSignalAnswer(pipe.out());
    }

    /** Points the cursor at the staging buffer, which a read fills now. Returns null to refuse the request. */
    private KeyTable.@Nullable Key beginStaged(KeyTable.Key shown) {
        long stamp = shown.enter();
        if (stamp == 0) {
            return null;
        }
        try {
            stagedAt = frame.direction == Direction.READ
                    ? staging.read(requestedBytes(shown), frame.length)
                    : staging.reserve(shown.device, frame.length);
            cursor.start(wholeStaging, stagedAt, frame.length);
            return shown;
        } catch (ViceroyException e) {
            warnOfRefusal(e);
            return null;
        } finally {
            shown.leave(stamp);
        }
    }

    private boolean moveStaged(KeyTable.Key held) throws IOException {
        if (frame.direction == Direction.READ) {
            return pipe.send(cursor, staging.memory());
        }
        if (!pipe.receive(cursor, staging.memory())) {
            return false;
        }
        try {
            OwnerStaging.write(staging.memory(), stagedAt, requestedBytes(held), frame.length);
        } catch (ViceroyException e) {
            warnOfRefusal(e);
            key = null;
        }
        return true;
    }

    private DeviceCopies.Side requestedBytes(KeyTable.Key export) {
        return new DeviceCopies.Side(
                export.memory, export.device, new Cursor().start(frame.pieces, frame.from, frame.length));
    }

    private static void warnOfRefusal(ViceroyException cause) {
        log.warn("A request is refused, as {}", cause.getMessage());
    }

    private KeyTable.@Nullable Key keyThatAllows(boolean isWrite) {
        KeyTable.Key shown = keys.find(frame.index, frame.secret);
        if (shown == null || (isWrite && (shown.access != Access.READ_WRITE || mostAccess != Access.READ_WRITE))) {
            return null;
        }
        return frame.fitsIn(shown.memory.byteSize()) ? shown : null;
    }

    private boolean moveBytes() throws IOException {
        boolean isWrite = frame.direction == Direction.WRITE;
        KeyTable.Key held = key;
        long stamp = held == null ? 0 : held.enter();
        if (held != null && stamp != 0) {
            try {
                if (held.device != null) {
                    return moveStaged(held);
                }
                boolean whole = isWrite ? pipe.receive(cursor, held.memory) : pipe.send(cursor, held.memory);
                // Otherwise a copy that passed the end of a mapped file could be answered as a success.
                FileFaults.surface();
                return whole;
            } catch (IllegalStateException e) {
                held.requireArenaClosed(e);
            } finally {
                held.leave(stamp);
                bytesLeft = cursor.remaining();
            }
        }
        // A refused request's bytes must still cross the socket, or the two sides would disagree on where the next
        // frame starts.
        key = null;
        bytesLeft = isWrite ? pipe.discard(bytesLeft) : pipe.pad(bytesLeft);
        return bytesLeft == 0;
    }

    /** Ends the connection. Once this returns, it touches no exported memory. */
    void close() {
        // Set first, so that a busy serving thread releases the lock.
        closed = true;
        onClose.run();
        synchronized (this) {
            pipe.close();
            staging.close();
        }
    }
}
