package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a port for each group whose actors are going to listen on one. The socket is bound but does not listen, so Linux
 * picks the port for nobody else, and yet lets a server bind it that reuses addresses, as PyTorch's store does.
 */
final class ReservedPorts {
    private final Map<UUID, SocketChannel> byGroup = new HashMap<>();

    /** Returns another port than the group's last, which is released. */
    int reserve(UUID group) {
        SocketChannel earlier = byGroup.remove(group);
        try {
            SocketChannel socket = SocketChannel.open();
            byGroup.put(group, socket);
            socket.setOption(StandardSocketOptions.SO_REUSEADDR, true).bind(new InetSocketAddress(0));
            return socket.socket().getLocalPort();
        } catch (IOException e) {
            throw new ViceroyException(Kind.OUT_OF_RESOURCES, "no port is free: " + Failures.words(e), e);
        } finally {
            close(earlier);
        }
    }

    void release(UUID group) {
        close(byGroup.remove(group));
    }

    void releaseAll() {
        List.copyOf(byGroup.keySet()).forEach(this::release);
    }

    private static void close(@Nullable SocketChannel socket) {
        try (socket) {
            // Closing is all.
        } catch (IOException _) {
            // The socket has carried nothing.
        }
    }
}
