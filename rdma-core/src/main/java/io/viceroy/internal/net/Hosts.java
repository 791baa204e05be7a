package io.viceroy.internal.net;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.channels.DatagramChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What the names of hosts mean here, and what this host is called. */
public final class Hosts {
    private static final Logger log = LoggerFactory.getLogger(Hosts.class);
    private static final Pattern NUMBER = Pattern.compile("[0-9.]+|.*:.*");
    private static final Pattern LOCALHOST = Pattern.compile("(?i).*(localhost|loopback).*");

    private static final int ANY_PORT = 9;

    private Hosts() {}

    /** Returns a name that all processes of a host share, in whatever container. Only Linux tells. */
    public static Optional<String> kernel() {
        try {
            return Optional.of(bootId());
        } catch (IOException notLinux) {
            return Optional.empty();
        }
    }

    /** Returns a name that processes share if they share a kernel and a network namespace. Only Linux tells. */
    public static Optional<String> networkStack() {
        try {
            return Optional.of(bootId() + "," + Files.readSymbolicLink(Path.of("/proc/self/ns/net")));
        } catch (IOException notLinux) {
            return Optional.empty();
        }
    }

    private static String bootId() throws IOException {
        return Files.readString(Path.of("/proc/sys/kernel/random/boot_id")).strip();
    }

    /** Returns the address to bind. */
    public static InetAddress toBind(Address listen) {
        try {
            return InetAddress.getByName(listen.host());
        } catch (UnknownHostException _) {
            throw misuse("cannot listen on " + listen + ": unknown host");
        }
    }

    /** Debian maps a host's own name to 127.0.1.1, which is seldom what one who listens on that name wants. */
    public static void warnIfLoopback(Address listen) {
        InetAddress bound = toBind(listen);
        if (hidesLoopback(listen.host(), bound)) {
            log.warn(
                    "{} means the loopback address {} here, so no other host can connect."
                            + " To let them, listen on 0.0.0.0 or on the address of an interface",
                    listen.host(),
                    bound.getHostAddress());
        }
    }

    /** Returns whether a name means loopback here, although it may mean an interface elsewhere. */
    public static boolean hidesLoopback(String host, InetAddress meaning) {
        return meaning.isLoopbackAddress()
                && !isNumber(host)
                && !LOCALHOST.matcher(host).matches();
    }

    static boolean isNumber(String host) {
        return NUMBER.matcher(host).matches();
    }

    /** Returns the host that peers dial to reach a listener, where the user has named none. */
    public static String toAdvertise(Address listen) {
        if (!toBind(listen).isAnyLocalAddress()) {
            return listen.host();
        }
        try {
            return InetAddress.getLocalHost().getHostName();
        } catch (UnknownHostException _) {
            // As in many containers. A name that does not resolve here is unlikely to elsewhere.
            return outwardAddress().getHostAddress().replaceFirst("%.*", "");
        }
    }

    /** Returns the address from which this host would reach a peer. Connecting a datagram socket sends nothing. */
    public static InetAddress sourceFor(InetAddress peer) throws IOException {
        if (peer.isLoopbackAddress() || peer.isAnyLocalAddress()) {
            return InetAddress.ofLiteral(peer instanceof Inet4Address ? "127.0.0.1" : "::1");
        }
        try (DatagramChannel socket = DatagramChannel.open()) {
            return socket.connect(new InetSocketAddress(peer, ANY_PORT))
                    .socket()
                    .getLocalAddress();
        }
    }

    private static InetAddress outwardAddress() {
        List<InetAddress> addresses = new ArrayList<>();
        try {
            List<NetworkInterface> interfaces = Collections.list(NetworkInterface.getNetworkInterfaces());
            // Bridges and tunnels are made after the host's own interfaces.
            interfaces.sort(Comparator.comparingInt(NetworkInterface::getIndex));
            for (NetworkInterface each : interfaces) {
                if (each.isUp() && !each.isLoopback()) {
                    addresses.addAll(Collections.list(each.getInetAddresses()));
                }
            }
        } catch (SocketException e) {
            throw misuse("this host has no name that resolves, and its addresses cannot be listed (" + Failures.words(e)
                    + "), so say how peers reach it (--advertise)");
        }
        return addresses.stream()
                .filter(address -> !address.isLinkLocalAddress())
                .min(Comparator.comparing(address -> !(address instanceof Inet4Address)))
                .orElse(InetAddress.getLoopbackAddress());
    }
}
