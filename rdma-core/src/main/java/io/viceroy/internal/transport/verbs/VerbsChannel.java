package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Poller;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Request;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** The client's queue pair, with a completion queue of its own. */
final class VerbsChannel implements Channel {
    /** The window is 160 µs of a 400 Gb/s link, which covers a round trip and the waking of a thread. */
    private static final Limits LIMITS = new Limits(1 << 20, 1024, 8 << 20, SendQueue.MAX_REQUESTS);

    private static final int DEPTH = 256;
    /** Every entry of the NIC's queue grows by this, so it is kept to what saves a fetch for flags and scalars. */
    private static final int INLINE_BYTES = 64;

    private static final long PROBE_PAUSE_NANOS = 100_000;

    /** Shorter than a queue pair's own retries, as other paths wait to be tried, and this one is tried again later. */
    private static final Duration PROBE_TIME = Duration.ofSeconds(3);

    private final Nic nic;
    private final Settings settings;
    private final Teardown teardown;
    private final CompletionQueue completionQueue;
    private final QueuePair queuePair;
    private final SendQueue sendQueue;
    private final @Nullable LoopbackFlush loopback;
    private volatile @Nullable String trouble;
    private volatile @Nullable Poller watcher;
    private boolean stopped;

    VerbsChannel(
            Nic nic,
            QueuePair.Origin origin,
            SendQueue.Sink sink,
            AsyncEvents events,
            Settings settings,
            Teardown teardown) {
        this.nic = nic;
        this.settings = settings;
        this.teardown = teardown;
        int depth = Math.min(DEPTH, nic.maxQueueDepth());
        // After an error every work request completes, signalled or not.
        completionQueue = new CompletionQueue(nic, depth, teardown);
        queuePair = new QueuePair(
                nic, origin, completionQueue.address(), new QueuePair.Capacity(depth, INLINE_BYTES), teardown);
        sendQueue = new SendQueue(
                new Provider.OfNic(nic, queuePair, completionQueue),
                sink,
                depth,
                queuePair.inlineBytes(),
                origin.port().maxMessageBytes());
        loopback = nic.hasDataDirect() ? new LoopbackFlush(nic, origin, teardown) : null;
        events.onFailure(completionQueue.address(), this::fail, teardown);
        events.onFailure(queuePair.address(), this::fail, teardown);
    }

    @Override
    public ConnectionInfo info() {
        return queuePair.info();
    }

    @Override
    public void connect(ConnectionInfo owner) throws IOException {
        if (!(owner instanceof ConnectionInfo.Verbs peer)) {
            throw new IOException("the owner answered a verbs channel with " + owner.transport());
        }
        try {
            queuePair.connect(peer, 0);
            sendQueue.probe();
            awaitProbe();
        } catch (IOException | ViceroyException e) {
            String fix = peer.lid() == 0
                    ? "check that one network joins the two, and lets UDP port 4791 through"
                    : "check that one fabric joins the two";
            throw new IOException(
                    "no RDMA path from %s (%s) to %s: %s; %s"
                            .formatted(
                                    nic,
                                    Gid.ofHex(queuePair.info().gid()),
                                    Gid.ofHex(peer.gid()),
                                    Failures.words(e),
                                    fix),
                    e);
        }
    }

    private void awaitProbe() throws IOException {
        Duration limit = Collections.min(List.of(PROBE_TIME, settings.timeout()));
        long deadline = System.nanoTime() + limit.toNanos();
        while (!sendQueue.reap()) {
            checkUsable();
            if (Thread.currentThread().isInterrupted()) {
                throw new InterruptedIOException("the thread was interrupted");
            }
            if (System.nanoTime() - deadline > 0) {
                throw new IOException("no answer within " + Failures.words(limit));
            }
            LockSupport.parkNanos(PROBE_PAUSE_NANOS);
        }
        sendQueue.checkSuccess();
    }

    @Override
    public Limits limits() {
        return LIMITS;
    }

    @Override
    public RemoteRegion importKey(RemoteKey key, long length) throws IOException {
        if (!(key instanceof RemoteKey.Verbs(long address, long rkey))) {
            throw new IOException("the owner gave a verbs channel another transport's key");
        }
        return new MemoryRegion.Remote(address, (int) rkey);
    }

    @Override
    public boolean post(Request request) {
        return !stopped && sendQueue.add(request);
    }

    @Override
    public void flush() throws IOException {
        checkUsable();
        sendQueue.start();
    }

    @Override
    public boolean poll(Completions completions) throws IOException {
        boolean moved = sendQueue.reap();
        if (moved) {
            sendQueue.reportDone(oncePlaced(completions));
            flush();
        } else {
            checkUsable();
        }
        return moved;
    }

    @Override
    public void stop(Completions completions) {
        if (!stopped) {
            stopped = true;
            if (!queuePair.halt() || !drain()) {
                // The only other way to be sure that the NIC has stopped using the memory.
                teardown.close();
            }
        }
        sendQueue.reportAll(oncePlaced(completions));
    }

    private Completions oncePlaced(Completions completions) {
        return loopback == null ? completions : loopback.before(completions);
    }

    /** Waits for the NIC to flush its queue, which needs no answer from the peer. */
    private boolean drain() {
        long deadline = System.nanoTime() + settings.drainTime().toNanos();
        try {
            while (!sendQueue.isDrained() && System.nanoTime() - deadline < 0) {
                if (!sendQueue.reap()) {
                    Thread.onSpinWait();
                }
            }
        } catch (IOException e) {
            return false;
        }
        return sendQueue.isDrained();
    }

    @Override
    public void close() {
        teardown.close();
    }

    /** Has a poller woken if the channel fails without a completion, and returns the queue to sleep on. */
    CompletionQueue watchedBy(Poller poller) {
        watcher = poller;
        return completionQueue;
    }

    private void fail(String reason) {
        trouble = reason;
        Poller poller = watcher;
        if (poller != null) {
            poller.wake();
        }
    }

    private void checkUsable() throws IOException {
        sendQueue.checkSuccess();
        String reason = stopped ? "the channel was stopped" : trouble;
        if (reason != null) {
            throw new IOException(reason);
        }
    }
}
