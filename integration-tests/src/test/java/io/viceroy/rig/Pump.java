package io.viceroy.rig;

import java.io.IOException;
import java.net.Socket;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicLong;

/** One direction of a proxied connection. It goes on reading while it is held, as a network's buffers do. */
final class Pump {
    private static final int CHUNK_BYTES = 64 << 10;
    private static final int MOST_CHUNKS = 256;
    private static final byte[] END = {};

    final Proxy.Flow flow;
    private final Socket from;
    private final Socket to;
    private final BlockingQueue<byte[]> chunks = new LinkedBlockingQueue<>(MOST_CHUNKS);
    private final AtomicLong queuedBytes = new AtomicLong();
    private final CompletableFuture<Void> ended = new CompletableFuture<>();
    private long allowedBytes = Long.MAX_VALUE;

    Pump(Proxy.Flow flow, Socket from, Socket to) {
        this.flow = flow;
        this.from = from;
        this.to = to;
    }

    void start() {
        Thread.startVirtualThread(this::takeAll);
        Thread.startVirtualThread(this::giveAll);
    }

    synchronized void allow(long bytes) {
        allowedBytes = bytes;
        notifyAll();
    }

    synchronized long heldBytes() {
        return allowedBytes == 0 ? queuedBytes.get() : 0;
    }

    boolean hasEnded() {
        return ended.isDone();
    }

    void awaitEnd() {
        ended.join();
    }

    private void takeAll() {
        byte[] buffer = new byte[CHUNK_BYTES];
        try {
            for (int bytes = take(buffer); bytes > 0; bytes = take(buffer)) {
                queuedBytes.addAndGet(bytes);
                chunks.put(Arrays.copyOf(buffer, bytes));
            }
            chunks.put(END);
        } catch (InterruptedException e) {
            ended.completeExceptionally(e);
        }
    }

    private int take(byte[] buffer) {
        try {
            return from.getInputStream().read(buffer);
        } catch (IOException reset) {
            return -1;
        }
    }

    private void giveAll() {
        try {
            for (byte[] chunk = chunks.take(); chunk.length > 0; chunk = chunks.take()) {
                for (int at = 0, bytes; at < chunk.length; at += bytes) {
                    bytes = awaitAllowance(chunk.length - at);
                    give(chunk, at, bytes);
                }
            }
            // A link that is held does not pass on its end either.
            awaitAllowance(0);
            to.shutdownOutput();
        } catch (IOException | InterruptedException ignored) {
            // The receiver is gone too.
        } finally {
            ended.complete(null);
        }
    }

    private synchronized int awaitAllowance(int wantedBytes) throws InterruptedException {
        while (allowedBytes == 0) {
            wait();
        }
        int bytes = (int) Math.min(wantedBytes, allowedBytes);
        allowedBytes -= bytes;
        queuedBytes.addAndGet(-bytes);
        return bytes;
    }

    private void give(byte[] chunk, int at, int bytes) {
        try {
            to.getOutputStream().write(chunk, at, bytes);
        } catch (IOException ignored) {
            // The receiver is gone, which the other direction tells the sender.
        }
    }
}
