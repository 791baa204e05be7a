package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_GID_TYPE_IB;
import static io.viceroy.internal.transport.verbs.Abi.IBV_GID_TYPE_ROCE_V2;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * A port's addresses, and the choice among them. On Ethernet each IP address appears once for each version of RoCE,
 * at indexes that differ between hosts and change as addresses come and go. Only v2 is used: it is routable, and so
 * the two ends need not agree on a version.
 */
record GidTable(List<Entry> entries) {
    /** @param subnetBits how many of the 128 bits name the subnet */
    record Entry(int index, int type, Gid gid, int subnetBits) {
        Nearness nearness(Gid peer) {
            if (gid.equals(peer)) {
                return Nearness.SAME_PORT;
            }
            if (type != IBV_GID_TYPE_IB && (gid.isIpv4() != peer.isIpv4() || gid.isLinkLocal() != peer.isLinkLocal())) {
                return Nearness.UNREACHABLE;
            }
            return gid.sharedBits(peer) >= subnetBits ? Nearness.SAME_SUBNET : Nearness.ROUTED;
        }

        /** Ranks this address for a peer: by nearness, then by rail, and then by the prefix that the two share. */
        int affinity(Gid peer, boolean isOnSameRail) {
            int prefixBits = Math.min(gid.sharedBits(peer), subnetBits);
            return (2 * nearness(peer).rank + (isOnSameRail ? 1 : 0)) * (Gid.BITS + 1) + prefixBits;
        }
    }

    enum Nearness {
        UNREACHABLE(0),
        ROUTED(1),
        SAME_SUBNET(2),
        SAME_PORT(3);

        final int rank;

        Nearness(int rank) {
            this.rank = rank;
        }
    }

    GidTable {
        entries = entries.stream()
                .filter(entry -> entry.type() == IBV_GID_TYPE_IB || entry.type() == IBV_GID_TYPE_ROCE_V2)
                .toList();
    }

    /**
     * Chooses the client's address. All that it knows of the owner is the address of the control link, which may be on
     * another network: then any address will do, the more widely reachable the better.
     */
    Optional<Entry> toDial(Gid controlAddress) {
        return entries.stream()
                .max(Comparator.comparing((Entry entry) -> entry.nearness(controlAddress))
                        .thenComparing(entry -> !entry.gid().isLinkLocal())
                        .thenComparing(entry -> entry.gid().isIpv4())
                        .thenComparing(Entry::index, Comparator.reverseOrder()));
    }

    /** Chooses the owner's address, which must reach the client's. */
    Optional<Entry> toAnswer(Gid client) {
        return toDial(client).filter(entry -> entry.nearness(client) != Nearness.UNREACHABLE);
    }
}
