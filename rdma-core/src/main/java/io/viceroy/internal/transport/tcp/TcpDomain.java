package io.viceroy.internal.transport.tcp;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Poller;
import io.viceroy.internal.transport.Protection;
import io.viceroy.internal.transport.Responder;
import io.viceroy.internal.transport.serving.OwnerStaging;
import io.viceroy.internal.transport.serving.ServingThreads;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A node's data connections, as a client and as an owner, and the keys of its exports. */
final class TcpDomain implements Domain {
    /** Clouds cap a single flow well below the link's speed. On loopback the limit is the threads. */
    private static final int STREAMS_OVER_A_NETWORK = 4;

    private final Environment environment;
    private final KeyTable keys = new KeyTable();
    private final Set<TcpChannel> channels = ConcurrentHashMap.newKeySet();
    private final Set<TcpPoller> pollers = ConcurrentHashMap.newKeySet();
    private final Map<UUID, TcpResponder> respondersByTicket = new ConcurrentHashMap<>();
    private final ServingThreads<TcpServer> servers;
    private final DataTls tls;
    private final boolean isFileFallback;
    private boolean closed;

    TcpDomain(Environment environment) {
        this.environment = environment;
        Settings settings = environment.settings();
        servers = new ServingThreads<>(environment, TcpTransport.NAME, settings.progressThreads(), TcpServer::new);
        tls = new DataTls(settings.timeout());
        isFileFallback = !List.of(Settings.AUTO, TcpTransport.NAME).contains(settings.transport());
    }

    @Override
    public String transport() {
        return TcpTransport.NAME;
    }

    @Override
    public String description() {
        return TcpTransport.NAME;
    }

    @Override
    public boolean isCooperative() {
        return false;
    }

    @Override
    public boolean isFileFallback() {
        return isFileFallback;
    }

    @Override
    public Protection protection() {
        return Protection.ENCRYPTABLE;
    }

    @Override
    public boolean can(Ability ability) {
        return true;
    }

    @Override
    public int streams(InetSocketAddress owner) {
        int configured = environment.settings().tcpStreams();
        if (configured > 0) {
            return configured;
        }
        return owner.getAddress().isLoopbackAddress()
                ? environment.settings().progressThreads()
                : STREAMS_OVER_A_NETWORK;
    }

    @Override
    public Channel open(InetSocketAddress owner) {
        return open(owner, null);
    }

    @Override
    public Channel openEncrypted(InetSocketAddress owner) {
        return open(owner, tls);
    }

    private synchronized Channel open(InetSocketAddress owner, @Nullable DataTls encryption) {
        checkOpen();
        TcpChannel channel = new TcpChannel(owner, encryption, environment, channels::remove);
        channels.add(channel);
        return channel;
    }

    @Override
    public synchronized Poller newPoller() {
        checkOpen();
        TcpPoller poller = new TcpPoller(pollers::remove);
        pollers.add(poller);
        return poller;
    }

    @Override
    public synchronized Responder accept(ConnectionInfo client, Access access) {
        checkOpen();
        UUID ticket = UUID.randomUUID();
        TcpResponder responder = new TcpResponder(
                client instanceof ConnectionInfo.TlsTcp
                        ? new ConnectionInfo.TlsTcp(ticket, tls.fingerprint())
                        : new ConnectionInfo.Tcp(ticket),
                Tickets.of(client),
                (socket, onClose) -> new ServedConnection(socket, keys, access, environment.counters(), onClose),
                () -> respondersByTicket.remove(ticket));
        respondersByTicket.put(ticket, responder);
        return responder;
    }

    void admitPlain(SocketChannel socket) throws IOException {
        admit(new Opening(socket, null, environment.settings().timeout()));
    }

    void admitEncrypted(SocketChannel socket) throws IOException {
        admit(tls.accept(socket));
    }

    /** Serves a data connection that shows a ticket from a handshake. */
    private void admit(Opening opening) throws IOException {
        TcpResponder responder = respondersByTicket.get(opening.readTicket());
        if (responder == null) {
            opening.show(Tickets.UNKNOWN);
            throw new ProtocolException("a data connection presented a ticket that this node did not issue");
        }
        responder.adopt(opening, servers);
    }

    @Override
    public synchronized Exposure expose(Region region, long offset, long length, Access access) {
        checkOpen();
        if (isFileFallback && !region.isFile()) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "the owner names %s, so it exports only mapped files over tcp"
                            .formatted(environment.settings().transport()));
        }
        DeviceMemory device = region.device();
        OwnerStaging.checkAllowed(device);
        return keys.add(region.segment().asSlice(offset, length), device, access);
    }

    private void checkOpen() {
        if (closed) {
            throw Failures.nodeClosed();
        }
    }

    @Override
    public void close() {
        synchronized (this) {
            closed = true;
        }
        channels.forEach(TcpChannel::close);
        pollers.forEach(TcpPoller::close);
        respondersByTicket.values().forEach(TcpResponder::close);
        servers.close();
        keys.revokeAll();
    }
}
