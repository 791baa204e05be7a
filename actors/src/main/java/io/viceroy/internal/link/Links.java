package io.viceroy.internal.link;

import io.viceroy.internal.net.Port;
import io.viceroy.internal.net.Sockets;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import java.net.InetAddress;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** A node's open control links, dialed and accepted. They count against a limit, and end with the node. Thread-safe. */
public final class Links implements AutoCloseable {
    /** @param silence for how long a link may be silent */
    public record Policy(Tokens tokens, Encryption encryption, Tls tls, Duration silence) {
        boolean demandsTlsOf(InetAddress peer) {
            return tls.isOfSite() || encryption.isDemandedOf(peer);
        }
    }

    /** What an owner tells the clients that it admits, and what takes their links over. */
    public record Host(UUID incarnation, Supplier<List<String>> transports, Consumer<Link.Accepted> clients) {}

    private final Environment environment;
    private final Policy policy;
    private final Set<Runnable> onClose = ConcurrentHashMap.newKeySet();
    private volatile boolean closed;

    public Links(Environment environment, Policy policy) {
        this.environment = environment;
        this.policy = policy;
    }

    /** Admits clients on a port. */
    public void serve(Port port, Host host) {
        new Admission(environment, policy, this, host).serve(port);
    }

    /** Dials an owner. The future fails at the node's timeout. */
    public CompletableFuture<Link.Dialed> dial(Address owner) {
        return new Dial(environment, policy, this, owner).start();
    }

    SocketLink open(SocketChannel socket, Frames frames, long peersSilenceMillis) {
        int limit = environment.settings().limits().peers();
        if (!environment.counters().addWithin(Counter.PEERS, 1, limit)) {
            throw Failures.overLimit("peers", "peers", limit);
        }
        SocketLink link = new SocketLink(environment, frames, policy.silence, peersSilenceMillis);
        Futures.onEnd(link.ending(), (_, _) -> {
            // The plain socket, since closing a TLS socket can wait for its writer.
            Sockets.close(socket);
            environment.counters().add(Counter.PEERS, -1);
        });
        endWithNode(link.ending(), link.ending());
        return link;
    }

    void endWithNode(CompletableFuture<ViceroyException> ending, CompletableFuture<?> until) {
        Runnable end = () -> ending.complete(Failures.nodeClosed());
        onClose.add(end);
        Futures.onEnd(until, (_, _) -> onClose.remove(end));
        if (closed) {
            end.run();
        }
    }

    @Override
    public void close() {
        closed = true;
        onClose.forEach(Runnable::run);
    }
}
