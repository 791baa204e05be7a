package io.viceroy.internal.link;

import io.viceroy.internal.protocol.Codec;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.internal.runtime.Threads;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** A link with a virtual thread for each direction. Both queues are bounded, and silence ends it. */
final class SocketLink implements Link {
    private static final int MAX_UNHANDLED_MESSAGES = 16;
    private static final long MAX_UNSENT_BYTES = 64 << 20;
    private static final int HEARTBEATS_PER_SILENCE = 4;
    private static final byte[] WAKE_UP = {};

    private final Frames frames;
    private final Duration silence;
    private final long heartbeatMillis;
    private final BlockingQueue<byte[]> unsent = new LinkedBlockingQueue<>();
    private final AtomicLong unsentBytes = new AtomicLong();
    private final Semaphore roomInMailbox = new Semaphore(MAX_UNHANDLED_MESSAGES);
    private final CompletableFuture<ViceroyException> ending = new CompletableFuture<>();

    SocketLink(Frames frames, Duration silence, long peersSilenceMillis) {
        this.frames = frames;
        this.silence = silence;
        this.heartbeatMillis = peersSilenceMillis / HEARTBEATS_PER_SILENCE;
        Futures.onEnd(ending, (_, _) -> {
            unsent.add(WAKE_UP);
            roomInMailbox.release();
        });
    }

    /** Returns what completes, with the cause, when the link ends. Whoever has the socket then closes it. */
    CompletableFuture<ViceroyException> ending() {
        return ending;
    }

    @Override
    public void listen(Executor mailbox, Listener listener) {
        Futures.onEnd(ending, (cause, _) -> mailbox.execute(() -> listener.closed(cause)));
        Threads.virtual("link-reader", () -> read(mailbox, listener));
        Threads.virtual("link-writer", this::write);
    }

    private void read(Executor mailbox, Listener listener) {
        try {
            frames.socket().setSoTimeout((int) silence.toMillis());
            while (!ending.isDone()) {
                switch (Codec.readFrame(frames.in(), Protocol.MAX_FRAME_BYTES)) {
                    case Message.Heartbeat _, Message.Unknown _ -> {}
                    case Message.Goodbye goodbye -> close(goodbye.problem().toException());
                    case Message message -> deliver(message, mailbox, listener);
                }
            }
        } catch (SocketTimeoutException e) {
            close(new ViceroyException(Kind.PEER_LOST, "the peer has been silent for " + Failures.words(silence)));
        } catch (IOException | RuntimeException e) {
            broke(e);
        }
    }

    private void deliver(Message message, Executor mailbox, Listener listener) {
        roomInMailbox.acquireUninterruptibly();
        mailbox.execute(() -> {
            roomInMailbox.release();
            listener.received(message);
        });
    }

    private void write() {
        try {
            while (true) {
                byte[] body = unsent.poll(heartbeatMillis, TimeUnit.MILLISECONDS);
                if (ending.isDone()) {
                    return;
                }
                if (body == null) {
                    send(new Message.Heartbeat());
                    continue;
                }
                Codec.writeFrame(frames.out(), body);
                unsentBytes.addAndGet(-body.length);
                if (unsent.isEmpty()) {
                    frames.out().flush();
                }
            }
        } catch (IOException | InterruptedException e) {
            broke(e);
        }
    }

    private void broke(Exception cause) {
        close(new ViceroyException(Kind.PEER_LOST, "the control link broke: " + Failures.words(cause), cause));
    }

    @Override
    public void send(Message message) {
        if (ending.isDone()) {
            return;
        }
        byte[] body = Codec.encode(message);
        if (unsentBytes.addAndGet(body.length) > MAX_UNSENT_BYTES) {
            close(new ViceroyException(Kind.PEER_LOST, "the peer does not read its control messages"));
        } else {
            unsent.add(body);
        }
    }

    @Override
    public void close(ViceroyException cause) {
        ending.complete(cause);
    }
}
