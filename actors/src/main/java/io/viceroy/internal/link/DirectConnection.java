package io.viceroy.internal.link;

import io.viceroy.internal.net.Hosts;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.HexFormat;
import java.util.Optional;

/**
 * Names a plain connection so that only its two ends can agree on the name. A proof that covers the name is of no use to
 * another user who listens on a port and passes greetings on, to this host or to another.
 */
final class DirectConnection {
    private DirectConnection() {}

    /** Returns nothing where the kernel does not say which host and network namespace this is, so that TLS is used. */
    static Optional<String> name(SocketAddress client, SocketAddress owner) {
        return Hosts.networkStack().map(stack -> String.join(",", stack, end(client), end(owner)));
    }

    private static String end(SocketAddress address) {
        InetSocketAddress end = (InetSocketAddress) address;
        return HexFormat.of().formatHex(end.getAddress().getAddress()) + ":" + end.getPort();
    }
}
