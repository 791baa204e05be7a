package io.viceroy.internal.transport.tcp;

import io.viceroy.internal.net.Purpose;
import io.viceroy.internal.net.Sockets;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Request;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.StandardSocketOptions;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import jdk.net.ExtendedSocketOptions;
import org.jspecify.annotations.Nullable;

/** The client's end of a data connection: how it is made and ended. Its {@link Pipeline} carries the requests. */
final class TcpChannel implements Channel {
    private static final Limits LIMITS = new Limits(Frame.MAX_LENGTH, Frame.MAX_ROWS, 4L * Frame.MAX_LENGTH, 1024);

    /** With no distance to cover, a window that stays in the processor's cache is a quarter faster. */
    private static final Limits LOOPBACK_LIMITS =
            new Limits(Frame.MAX_LENGTH / 2, Frame.MAX_ROWS, Frame.MAX_LENGTH, LIMITS.windowRequests());

    /** Behind a load balancer, each connection may lead to another owner than the control link did. */
    private static final int MAX_DIALS = 16;

    /** As often as a control link's heartbeats, so that no firewall or NAT keeps that link and forgets this one. */
    private static final int KEEP_ALIVE_SECONDS = 5;

    record Key(int index, long secret, boolean carriesSignals) implements RemoteRegion {
        @Override
        public boolean can(Ability ability) {
            return ability == Ability.WRITES || carriesSignals;
        }
    }

    private final InetSocketAddress owner;
    private final @Nullable DataTls tls;
    private final Duration timeout;
    private final Executor dialer;
    private final CompletableFuture<SocketChannel> firstSocket = new CompletableFuture<>();
    private final Consumer<TcpChannel> onClose;
    private final UUID ticket = UUID.randomUUID();
    private @Nullable SocketChannel socket;
    private @Nullable Pipeline pipeline;
    private volatile boolean hasBegun;
    private boolean closed;

    /** @param tls null for a plain connection */
    TcpChannel(InetSocketAddress owner, @Nullable DataTls tls, Environment environment, Consumer<TcpChannel> onClose) {
        this.tls = tls;
        this.owner = owner;
        this.timeout = environment.settings().timeout();
        this.dialer = environment.dedicated();
        this.onClose = onClose;
    }

    @Override
    public ConnectionInfo info() {
        return tls == null ? new ConnectionInfo.Tcp(ticket) : new ConnectionInfo.TlsTcp(ticket, "");
    }

    @Override
    public void beginConnecting() {
        Futures.completeOn(dialer, firstSocket, this::newSocket);
        hasBegun = true;
    }

    @Override
    public void connect(ConnectionInfo ownersEnd) throws IOException {
        for (int dials = 0; dials < MAX_DIALS; dials++) {
            SocketChannel dialed = dials == 0 && hasBegun ? awaitFirstSocket() : newSocket();
            Opening opening = open(dialed, ownersEnd).orElse(null);
            if (opening != null) {
                opening.show(Tickets.of(ownersEnd));
                if (opening.readTicket().equals(ticket)) {
                    start(dialed, opening);
                    return;
                }
            }
        }
        throw new ProtocolException(MAX_DIALS + " data connections led to another node than the control link did:"
                + " behind a load balancer, give each owner an address of its own");
    }

    private SocketChannel newSocket() throws IOException {
        SocketChannel dialed = replaceSocket();
        Sockets.dial(dialed, owner, tls == null ? Purpose.DATA : Purpose.TLS_DATA, timeout);
        return dialed;
    }

    private SocketChannel awaitFirstSocket() throws IOException {
        try {
            return firstSocket.join();
        } catch (CompletionException e) {
            if (e.getCause() instanceof IOException failure) {
                throw failure;
            }
            throw Failures.typed(e, Kind.PEER_LOST);
        }
    }

    private Optional<Opening> open(SocketChannel dialed, ConnectionInfo ownersEnd) throws IOException {
        if (tls == null) {
            return Optional.of(new Opening(dialed, null, timeout));
        }
        if (!(ownersEnd instanceof ConnectionInfo.TlsTcp encrypted)) {
            throw new ProtocolException("the owner answered a request for an encrypted channel with a plain one");
        }
        return tls.dial(dialed, encrypted.certificate());
    }

    private synchronized SocketChannel replaceSocket() throws IOException {
        if (closed) {
            throw new ClosedChannelException();
        }
        if (socket != null) {
            Sockets.close(socket);
        }
        socket = SocketChannel.open();
        return socket;
    }

    private synchronized void start(SocketChannel connected, Opening opening) throws IOException {
        // Closing then resets the connection, and so takes back what the kernel has not sent.
        connected.setOption(StandardSocketOptions.SO_LINGER, 0);
        connected.setOption(StandardSocketOptions.SO_KEEPALIVE, true);
        connected.setOption(ExtendedSocketOptions.TCP_KEEPIDLE, KEEP_ALIVE_SECONDS);
        connected.setOption(ExtendedSocketOptions.TCP_KEEPINTERVAL, KEEP_ALIVE_SECONDS);
        pipeline = new Pipeline(opening.finish());
    }

    Pipeline pipeline() {
        return Objects.requireNonNull(pipeline, "the channel is not connected");
    }

    @Override
    public Limits limits() {
        // A tunnel that begins on loopback is encrypted, and may be long.
        return tls == null && owner.getAddress().isLoopbackAddress() ? LOOPBACK_LIMITS : LIMITS;
    }

    @Override
    public RemoteRegion importKey(RemoteKey key, long length) throws IOException {
        if (key instanceof RemoteKey.Tcp(int index, long secret, boolean signals)) {
            return new Key(index, secret, signals);
        }
        throw new ProtocolException("the owner sent a key of another transport");
    }

    @Override
    public boolean post(Request request) {
        pipeline().add(request);
        return true;
    }

    @Override
    public void flush() throws IOException {
        pipeline().send();
    }

    @Override
    public boolean poll(Completions completions) throws IOException {
        return pipeline().poll(completions);
    }

    @Override
    public long bytesCrossed() {
        return pipeline().bytesCrossed();
    }

    @Override
    public boolean isStream() {
        return true;
    }

    @Override
    public boolean withdraw(Request request) {
        return pipeline().withdraw(request);
    }

    @Override
    public void stop(Completions completions) {
        if (pipeline != null) {
            pipeline.stop(completions);
        }
    }

    @Override
    public synchronized void close() {
        closed = true;
        if (pipeline != null) {
            pipeline.close();
        } else if (socket != null) {
            Sockets.close(socket);
        }
        onClose.accept(this);
    }
}
