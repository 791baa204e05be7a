package io.viceroy.internal.transport.shm;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Responder;
import java.util.function.Consumer;

/** The owner's end. It takes no part in transfers, and can only fence the client. */
final class ShmResponder implements Responder {
    private final FlagFile.Flag fenced;
    private final PeerFlag busy;
    private final Environment environment;
    private final Consumer<ShmResponder> onClose;
    private long fencedAtNanos;
    private boolean shutOut;
    private boolean closed;

    ShmResponder(FlagFile.Flag fenced, PeerFlag busy, Environment environment, Consumer<ShmResponder> onClose) {
        this.fenced = fenced;
        this.busy = busy;
        this.environment = environment;
        this.onClose = onClose;
    }

    @Override
    public ConnectionInfo info() {
        return fenced.info();
    }

    @Override
    public synchronized boolean fence() {
        // Remembered, because a client that is shut out still raises its flag until it sees the owner's.
        if (!shutOut && !closed) {
            if (fenced.raise(FlagFile.Flag.MAIN)) {
                fencedAtNanos = environment.nanoTime();
            }
            shutOut = !mayYetCloseHandles() && !busy.isRaised();
        }
        return shutOut;
    }

    /**
     * CUDA leaves it undefined to free memory under an open IPC handle. A client often learns of its channel's end later
     * than the owner, so it gets some time to begin closing them. One that takes longer counts as frozen.
     */
    private boolean mayYetCloseHandles() {
        return busy.holdsHandles()
                && environment.nanoTime() - fencedAtNanos
                        < environment.settings().drainTime().toNanos();
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            fence();
            closed = true;
            fenced.remove();
            busy.close();
            onClose.accept(this);
        }
    }
}
