package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Request;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** The client's endpoint for one channel. */
final class FabricChannel implements Channel, CompletionQueue.Listener {
    private static final Limits LIMITS = new Limits(1 << 20, 1024, 8 << 20, SendQueue.MAX_REQUESTS);

    /** A provider that has lost its connection retries silently for ever. The channel fails after this long. */
    private static final Duration RECOVERY_TIME = Duration.ofSeconds(1);

    /** EFA answers in milliseconds or never, and other NICs and transports are waiting for their turn. */
    private static final Duration EFA_PROBE_TIME = Duration.ofSeconds(5);

    private static final long RETRY_NANOS = 1_000_000;
    private static final long TICK_NANOS = 50_000;

    private final Device device;
    private final Settings settings;
    private final Teardown teardown;
    private final CompletionQueue queue;
    private final Endpoint endpoint;
    private final SendQueue sendQueue;
    private final Probe probe;

    // Set by connect, before any other thread has the channel.
    private long peer;
    private Target beacon = new Target(0, 0, 0, false);
    private boolean mayWrite;

    private @Nullable String failure;
    private @Nullable RefusalCheck refusalCheck;
    private boolean troubled;
    private long troubledSinceNanos;
    private volatile boolean closed;

    FabricChannel(Device device, @Nullable InetAddress local, Probe.Sink sink, Settings settings, Teardown teardown) {
        this.device = device;
        this.settings = settings;
        this.teardown = teardown;
        // This step also keeps the contexts from the collector, as the provider writes to them until the endpoint
        // closes.
        teardown.add(() -> closed = true);
        endpoint = new Endpoint(device, local, teardown);
        queue = endpoint.queue();
        sendQueue = new SendQueue(device, endpoint, sink);
        probe = new Probe(endpoint, sink);
    }

    @Override
    public ConnectionInfo info() {
        return new ConnectionInfo.Fabric(
                device.provider().name(), device.name(), endpoint.address(), Access.READ, 0, 0);
    }

    @Override
    public void connect(ConnectionInfo owner) throws IOException {
        if (!(owner instanceof ConnectionInfo.Fabric end)
                || !end.provider().equals(device.provider().name())) {
            throw new IOException("the owner answered a channel of " + device.provider() + " with another kind");
        }
        try {
            peer = endpoint.meet(end.address());
            beacon = new Target(end.beaconAddress(), end.beaconKey(), 1, false);
            mayWrite = end.access() == Access.READ_WRITE;
            awaitBeacon();
        } catch (IOException | ViceroyException e) {
            throw new IOException(
                    "%s finds no path to the owner: %s".formatted(device.provider(), Failures.words(e)), e);
        }
    }

    private void awaitBeacon() throws IOException {
        Duration limit = device.provider().is(Provider.EFA)
                ? Collections.min(List.of(EFA_PROBE_TIME, settings.timeout()))
                : settings.timeout();
        long deadline = System.nanoTime() + limit.toNanos();
        while (probe.step(peer, beacon) != Probe.Result.PASSED) {
            // The error need not be the probe's own: EFA reports that of its handshake, and leaves the probe queued.
            if (failure != null) {
                throw new IOException(failure);
            }
            if (Thread.currentThread().isInterrupted()) {
                throw new InterruptedIOException("the thread was interrupted");
            }
            if (System.nanoTime() - deadline > 0) {
                throw new IOException("no answer within " + Failures.words(limit)
                        + device.provider().hintForSilence());
            }
            if (!queue.poll(this)) {
                LockSupport.parkNanos(RETRY_NANOS);
            }
        }
    }

    @Override
    public Limits limits() {
        return LIMITS;
    }

    @Override
    public RemoteRegion importKey(RemoteKey key, long length) throws IOException {
        if (!(key instanceof RemoteKey.Fabric given)) {
            throw new IOException("the owner gave a fabric channel another transport's key");
        }
        boolean writable = mayWrite && given.access() == Access.READ_WRITE;
        return new Target(given.address(), given.key(), Math.min(length, given.length()), writable);
    }

    @Override
    public boolean post(Request request) {
        return !closed && sendQueue.add(request);
    }

    @Override
    public void flush() {
        start();
    }

    private boolean start() {
        try {
            return failure == null && sendQueue.start(peer);
        } catch (IOException e) {
            failure = e.getMessage();
            return true;
        }
    }

    @Override
    public boolean poll(Completions completions) throws IOException {
        boolean moved = queue.poll(this);
        moved |= sendQueue.reportEnded(completions);
        moved |= start();
        if (failure != null || sendQueue.isStalled()) {
            awaitRecovery();
        } else {
            troubled = false;
        }
        return moved;
    }

    /**
     * Gives a stalled connection time to recover, and a broken one time to reconnect so that probes can tell why it
     * broke.
     */
    private void awaitRecovery() throws IOException {
        if (!troubled) {
            troubled = true;
            troubledSinceNanos = System.nanoTime();
        }
        if (failure != null && refusalCheck == null) {
            refusalCheck = new RefusalCheck(probe, beacon, sendQueue.targets(), sendQueue::refuse);
        }
        if ((refusalCheck != null && refusalCheck.step(peer))
                || System.nanoTime() - troubledSinceNanos > RECOVERY_TIME.toNanos()) {
            throw new IOException(
                    failure != null ? failure : device.provider() + " has lost its connection to the owner");
        }
    }

    @Override
    public void succeeded(long context) {
        if (!probe.takes(context, Probe.Result.PASSED)) {
            sendQueue.succeeded(context);
        }
    }

    @Override
    public void failed(long context, int error, int providerError) {
        if (failure == null) {
            failure = "%s reports: %s (its own code %d)%s"
                    .formatted(
                            device.provider(),
                            Fi.strerror(error),
                            providerError,
                            device.provider().hintFor(providerError));
        }
        if (!probe.takes(context, Probe.Result.FAILED) && device.provider().meansRefusal(providerError)) {
            sendQueue.targetOf(context).ifPresent(sendQueue::refuse);
            refusalCheck = new RefusalCheck(probe, beacon, List.of(), sendQueue::refuse);
        }
    }

    /** Closing the endpoint drops its operations with no completions, and frees their memory at once. */
    @Override
    public void stop(Completions completions) {
        teardown.close();
        sendQueue.reportAll(completions);
    }

    @Override
    public void close() {
        teardown.close();
    }

    CompletionQueue queue() {
        return queue;
    }

    /** Returns how soon it must be polled although no descriptor will say so, or zero if there is no such need. */
    long tickNanos() {
        if (failure != null || sendQueue.isStalled()) {
            return RETRY_NANOS;
        }
        return queue.descriptor() == CompletionQueue.NO_DESCRIPTOR && !sendQueue.isEmpty() ? TICK_NANOS : 0;
    }
}
