package io.viceroy.internal.domain;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Responder;
import io.viceroy.wire.Access;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The blocking calls that worker threads make on one domain for its actor. Closing waits for those that are under way.
 * It needs nothing of the actor, so a node can close after its actor system has ended. Thread-safe.
 */
final class DeviceCalls {
    static final Duration FENCE_RETRY = Duration.ofMillis(20);

    private static final Logger log = LoggerFactory.getLogger(DeviceCalls.class);

    private final Environment environment;
    private final ReadWriteLock closing = new ReentrantReadWriteLock();
    private final Set<Responder> responders = ConcurrentHashMap.newKeySet();
    private volatile @Nullable Domain domain;
    private @Nullable RuntimeException failedToClose;

    DeviceCalls(Environment environment) {
        this.environment = environment;
    }

    Domain open(Function<Environment, Domain> device) {
        Domain opened = device.apply(environment);
        domain = opened;
        return opened;
    }

    <T extends @Nullable Object> T whileOpen(Function<Domain, T> call) {
        closing.readLock().lock();
        try {
            Domain open = domain;
            if (open == null) {
                throw Failures.nodeClosed();
            }
            return call.apply(open);
        } finally {
            closing.readLock().unlock();
        }
    }

    /** Frees something of the domain's, unless closing the domain has done so. */
    void unlessClosed(Runnable free) {
        closing.readLock().lock();
        try {
            if (domain != null) {
                free.run();
            }
        } finally {
            closing.readLock().unlock();
        }
    }

    /** Does not block. */
    boolean acceptsSlowly() {
        Domain open = domain;
        return open != null && open.acceptsSlowly();
    }

    Responder accept(ConnectionInfo client, Access access) {
        return whileOpen(open -> {
            Responder responder = open.accept(client, access);
            responders.add(responder);
            return responder;
        });
    }

    /** Shuts a client out, and returns whether it can touch no memory now. If not, ask again later. */
    boolean fence(Responder responder) {
        unlessClosed(() -> {
            if (responders.contains(responder) && responder.fence()) {
                responders.remove(responder);
            }
        });
        return !responders.contains(responder);
    }

    /** Once this has returned, no peer can touch the node's memory through the domain. Closing twice is fine. */
    void close() {
        closing.writeLock().lock();
        try {
            Domain open = domain;
            if (failedToClose != null) {
                throw failedToClose;
            }
            if (open != null) {
                fenceAll();
                open.close();
                responders.clear();
                domain = null;
            }
        } catch (RuntimeException e) {
            // A second attempt would find nothing left to close, and seem to succeed.
            failedToClose = e;
            throw e;
        } finally {
            closing.writeLock().unlock();
        }
    }

    /** A client that is frozen in the middle of a copy is waited for only as long as a drain. Its copy then fails. */
    private void fenceAll() {
        List<Responder> unfenced = new ArrayList<>(responders);
        long endNanos = System.nanoTime() + environment.settings().drainTime().toNanos();
        unfenced.removeIf(Responder::fence);
        while (!unfenced.isEmpty() && System.nanoTime() - endNanos < 0) {
            LockSupport.parkNanos(FENCE_RETRY.toNanos());
            unfenced.removeIf(Responder::fence);
        }
        if (!unfenced.isEmpty()) {
            log.warn("Closing goes on, although a peer has not let go of this node's memory");
        }
        responders.forEach(Responder::close);
    }
}
