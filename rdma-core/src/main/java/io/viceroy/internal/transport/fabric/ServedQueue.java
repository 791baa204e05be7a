package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.transport.serving.NativeServer;
import java.io.IOException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An owner's completion queue, as a serving thread sees it. Nothing ever completes there, but providers connect, and
 * some move the bytes, only while the queue is read.
 */
final class ServedQueue implements NativeServer.Endpoint, CompletionQueue.Listener {
    private static final Logger log = LoggerFactory.getLogger(ServedQueue.class);

    private final CompletionQueue queue;
    private final boolean movesBytes;
    private boolean readFailed;

    /** @param movesBytes whether the client's operations advance only while this queue is read */
    ServedQueue(CompletionQueue queue, boolean movesBytes) {
        this.queue = queue;
        this.movesBytes = movesBytes;
    }

    @Override
    public boolean progress() {
        try {
            readFailed = false;
            return queue.poll(this);
        } catch (IOException e) {
            log.debug("Serving a fabric channel", e);
            readFailed = true;
            return false;
        }
    }

    /** A queue that cannot be read must not keep the thread awake. */
    @Override
    public boolean arm() {
        return readFailed || queue.arm();
    }

    @Override
    public int descriptor() {
        return queue.descriptor();
    }

    @Override
    public boolean isUrgent() {
        return movesBytes;
    }

    @Override
    public void succeeded(long context) {}

    @Override
    public void failed(long context, int error, int providerError) {
        log.debug("Serving a fabric channel: {} ({})", Fi.strerror(error), providerError);
    }
}
