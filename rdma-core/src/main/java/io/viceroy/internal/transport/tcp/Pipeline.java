package io.viceroy.internal.transport.tcp;

import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.signal.SignalBody;
import io.viceroy.internal.transport.Channel.Completions;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Request;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** The client's requests on one connection: sent without waiting, and answered in order. For one thread at a time. */
final class Pipeline {
    private enum Expecting {
        STATUS,
        BYTES,
        SECOND_STATUS
    }

    private final BufferedSocket pipe;
    private final ArrayDeque<Request> unsent = new ArrayDeque<>();
    private final ArrayDeque<Request> unanswered = new ArrayDeque<>();
    private final Cursor outgoing = new Cursor();
    private final Cursor incoming = new Cursor();
    private @Nullable Request writing;
    private Expecting expecting = Expecting.STATUS;
    private long bytesToCome;
    private volatile boolean stopped;

    Pipeline(BufferedSocket pipe) {
        this.pipe = pipe;
    }

    void add(Request request) {
        unsent.addLast(request);
    }

    boolean withdraw(Request request) {
        return unsent.remove(request);
    }

    long bytesCrossed() {
        return pipe.bytesCrossed();
    }

    void send() throws IOException {
        if (stopped) {
            throw new ClosedChannelException();
        }
        // A connection that died while idle is found before the write is sent, when its outcome is still known.
        if (unanswered.isEmpty()
                && !unsent.isEmpty()
                && unsent.getFirst().direction() == Direction.WRITE
                && pipe.fill(1, 0)) {
            throw new ProtocolException("the owner sent bytes while no request was under way");
        }
        while (writing == null || pipe.send(outgoing, writing.memory())) {
            writing = null;
            outgoing.clear();
            Request request = unsent.peekFirst();
            if (request == null || !pipe.reserve(Frame.mostBytes(request))) {
                pipe.flush();
                return;
            }
            Frame.encode(request, (TcpChannel.Key) request.target(), pipe.out());
            unanswered.addLast(unsent.removeFirst());
            if (request.direction() == Direction.WRITE && request.signal() == null) {
                writing = request;
                outgoing.start(request.local(), request.localFrom(), request.length());
            }
        }
    }

    boolean poll(Completions completions) throws IOException {
        long before = pipe.bytesMoved();
        boolean ended = false;
        if (stopped || wantsToSend()) {
            send();
        }
        // The owner cannot answer a write that is still being sent, and its memory is in use whatever the owner says.
        while (!unanswered.isEmpty() && !unanswered.getFirst().equals(writing)) {
            Outcome outcome = receive(unanswered.getFirst());
            if (outcome == null) {
                break;
            }
            ended = true;
            completions.ended(unanswered.removeFirst(), outcome);
            if (!pipe.in().hasRemaining() || pipe.bytesMoved() - before >= Frame.MAX_LENGTH) {
                // The engine refills the window before the next system call.
                break;
            }
        }
        return ended || pipe.bytesMoved() != before;
    }

    private @Nullable Outcome receive(Request request) throws IOException {
        SignalBody signal = request.signal();
        if (signal != null) {
            return receiveAnswer(signal);
        }
        boolean isRead = request.direction() == Direction.READ;
        // Reading ahead would draw bulk bytes through the buffer.
        boolean bulk = isRead
                && !request.isAbandoned()
                && Math.min(request.length(), request.local().runBytes()) >= BufferedSocket.BULK_BYTES;
        int statusBytes = Frame.statusBytes(request.direction(), request.length());
        if (expecting == Expecting.STATUS) {
            if (!pipe.fill(statusBytes, bulk ? 0 : Integer.MAX_VALUE)) {
                return null;
            }
            Outcome outcome = status(statusBytes);
            if (!isRead || outcome != Outcome.DONE) {
                return outcome;
            }
            if (!request.isAbandoned()) {
                incoming.start(request.local(), request.localFrom(), request.length());
            }
            bytesToCome = request.length();
            expecting = Expecting.BYTES;
        }
        if (expecting == Expecting.BYTES) {
            if (!receiveBytes(request)) {
                return null;
            }
            incoming.clear();
            expecting = Expecting.SECOND_STATUS;
        }
        if (!pipe.fill(statusBytes, bulk ? statusBytes : Integer.MAX_VALUE)) {
            return null;
        }
        expecting = Expecting.STATUS;
        return status(statusBytes);
    }

    private @Nullable Outcome receiveAnswer(SignalBody signal) throws IOException {
        if (!pipe.fill(Frame.SIGNAL_ANSWER_BYTES, Integer.MAX_VALUE)) {
            return null;
        }
        boolean isApplied = status(1) == Outcome.DONE;
        long found = pipe.in().getLong();
        if (isApplied) {
            signal.markApplied(found);
        }
        return Outcome.DONE;
    }

    private boolean receiveBytes(Request request) throws IOException {
        if (request.isAbandoned()) {
            bytesToCome = pipe.discard(bytesToCome);
            return bytesToCome == 0;
        }
        boolean whole = pipe.receive(incoming, request.memory());
        bytesToCome = incoming.remaining();
        return whole;
    }

    private Outcome status(int bytes) throws ProtocolException {
        ByteBuffer in = pipe.in();
        byte status = in.get(in.position());
        in.position(in.position() + bytes);
        return switch (status) {
            case Frame.OK -> Outcome.DONE;
            case Frame.REFUSED -> Outcome.REFUSED;
            default -> throw new ProtocolException("the owner's answer is malformed");
        };
    }

    private boolean wantsToSend() {
        return writing != null || !unsent.isEmpty() || pipe.hasUnsent();
    }

    SelectionKey watch(Selector selector) throws IOException {
        return pipe.select(selector, SelectionKey.OP_READ | (wantsToSend() ? SelectionKey.OP_WRITE : 0), null);
    }

    /** Only this thread's own system calls touch local memory, so there is nothing to wait for. */
    void stop(Completions completions) {
        stopped = true;
        writing = null;
        while (!unanswered.isEmpty()) {
            completions.ended(unanswered.removeFirst(), Outcome.LOST);
        }
        while (!unsent.isEmpty()) {
            completions.ended(unsent.removeFirst(), Outcome.UNSENT);
        }
    }

    void close() {
        stopped = true;
        pipe.close();
    }
}
