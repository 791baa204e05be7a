package io.viceroy.internal.net;

import io.viceroy.internal.linux.SocketMark;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.text.Printable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.StandardSocketOptions;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.SequencedSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Listens, and hands each connection to the handler for its {@link Purpose}. Until that handler returns, the connection
 * is unauthenticated: it is closed after the node's timeout, and the oldest is closed when there are too many.
 */
public final class Port implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(Port.class);
    private static final int MAX_STRANGERS = 2048;
    private static final Duration ACCEPT_PAUSE = Duration.ofMillis(100);

    /**
     * Runs on a virtual thread, and waits for the socket through a {@link PolledSocket}. It returns once it owns the
     * socket, or throws.
     */
    public interface Handler {
        void admit(SocketChannel socket) throws IOException;
    }

    private final Environment environment;
    private final ServerSocketChannel listener;
    private final InetSocketAddress address;
    private final Map<Purpose, Handler> handlers = new ConcurrentHashMap<>();
    private final SequencedSet<SocketChannel> strangers = new LinkedHashSet<>();
    private final Thread acceptor;

    /** The connection that the acceptor has taken, and not yet handed to a greeter. */
    private @Nullable SocketChannel newcomer;

    /** Binds the address. Connections wait in the backlog until {@link #start}. */
    public Port(Environment environment, InetSocketAddress requested) throws IOException {
        this.environment = environment;
        listener = ServerSocketChannel.open();
        try {
            listener.bind(requested, MAX_STRANGERS);
            address = new InetSocketAddress(
                    requested.getAddress(), listener.socket().getLocalPort());
        } catch (IOException e) {
            Sockets.close(listener);
            throw e;
        }
        acceptor = Threads.supervised("acceptor", this::acceptAll, _ -> dropNewcomer());
    }

    public InetSocketAddress address() {
        return address;
    }

    public void route(Purpose purpose, Handler handler) {
        handlers.put(purpose, handler);
    }

    public synchronized void start() {
        if (acceptor.getState() == Thread.State.NEW) {
            acceptor.start();
        }
    }

    private void acceptAll() {
        while (listener.isOpen()) {
            try {
                SocketChannel socket = SocketMark.marked(listener.accept());
                newcomer = socket;
                Faults.requireHeap();
                remember(socket);
                Threads.virtual("greeter", () -> admit(socket), _ -> turnAway(socket));
                newcomer = null;
            } catch (IOException e) {
                if (listener.isOpen()) {
                    // Usually out of descriptors, and the connection stays in the backlog: do not spin on it.
                    log.warn("Cannot accept on {}: {}", address, Failures.words(e));
                    LockSupport.parkNanos(ACCEPT_PAUSE.toNanos());
                }
            }
        }
    }

    private void dropNewcomer() {
        if (newcomer != null) {
            turnAway(newcomer);
            newcomer = null;
        }
    }

    private void admit(SocketChannel socket) {
        Alarm deadline = environment.after(environment.settings().timeout(), () -> Sockets.close(socket));
        try {
            socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
            Handler handler = handlers.get(Purpose.read(socket));
            if (handler == null) {
                throw new ProtocolException("this node serves no such connection");
            }
            handler.admit(socket);
        } catch (IOException | RuntimeException e) {
            log.debug("Refused {}: {}", socket.socket().getRemoteSocketAddress(), Printable.of(Failures.words(e)));
            turnAway(socket);
        } finally {
            deadline.cancel();
            forget(socket);
        }
    }

    private void turnAway(SocketChannel socket) {
        environment.counters().add(Counter.CONNECTIONS_REFUSED, 1);
        Sockets.close(socket);
        forget(socket);
    }

    private synchronized void remember(SocketChannel socket) {
        if (strangers.size() == MAX_STRANGERS) {
            Sockets.close(strangers.removeFirst());
        }
        strangers.add(socket);
    }

    private synchronized void forget(SocketChannel socket) {
        strangers.remove(socket);
    }

    @Override
    public void close() {
        Sockets.close(listener);
        // A thread that was never started would never end.
        start();
        Threads.join(acceptor);
        synchronized (this) {
            strangers.forEach(Sockets::close);
        }
    }
}
