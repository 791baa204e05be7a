package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.topology.Sysfs;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.net.Inet4Address;
import java.net.InterfaceAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.HashMap;
import java.util.Map;

/**
 * The addresses of this process's network namespace. Linux lists a RoCE port's addresses from all namespaces, so in a
 * pod the host's and other pods' are among them.
 */
final class OwnAddresses {
    static final int USUAL_SUBNET_BITS = 64;

    private OwnAddresses() {}

    /** Returns each address, with how many of its 128 bits name its subnet. */
    static Map<Gid, Integer> withSubnetBits() {
        Map<Gid, Integer> own = new HashMap<>();
        // RoCE derives one address from each interface's MAC address, which the interface itself need not have.
        Sysfs.ofHost().macAddresses().forEach(mac -> own.put(Gid.linkLocalOf(mac), USUAL_SUBNET_BITS));
        try {
            NetworkInterface.networkInterfaces()
                    .flatMap(network -> network.getInterfaceAddresses().stream())
                    .forEach(address -> own.put(Gid.of(address.getAddress()), subnetBits(address)));
        } catch (SocketException e) {
            throw new ViceroyException(Kind.REFUSED, "the network interfaces cannot be listed: " + e.getMessage(), e);
        }
        return own;
    }

    private static int subnetBits(InterfaceAddress address) {
        return address.getAddress() instanceof Inet4Address
                ? Gid.BITS - Integer.SIZE + address.getNetworkPrefixLength()
                : USUAL_SUBNET_BITS;
    }
}
