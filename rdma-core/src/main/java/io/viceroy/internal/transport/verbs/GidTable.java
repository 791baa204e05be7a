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

        /** Ranks this address for a peer by nearness. Where both are on rails, the rail and the shared prefix break ties. */
        int affinity(Gid peer, boolean areOnRails, boolean isSameRail) {
            int railScore = Gid.BITS + 1;
            int tieBreak = (isSameRail ? railScore : 0) + Math.min(gid.sharedBits(peer), subnetBits);
            return nearness(peer).rank * 2 * railScore + (areOnRails ? tieBreak : 0);
        }

        /** Returns whether other InfiniBand subnets can reach this address. */
        boolean hasFloatingLid() {
            return type == IBV_GID_TYPE_IB && gid.floatingLid() != 0;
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
                        .thenComparing(Entry::hasFloatingLid)
                        .thenComparing(Entry::index, Comparator.reverseOrder()));
    }

    /** Chooses the owner's address, which must reach the client's. */
    Optional<Entry> toAnswer(Gid client) {
        return toDial(client).filter(entry -> entry.nearness(client) != Nearness.UNREACHABLE);
    }
}
