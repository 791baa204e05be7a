package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_LINK_LAYER_ETHERNET;
import static io.viceroy.internal.transport.verbs.Abi.IBV_MTU_256;
import static io.viceroy.internal.transport.verbs.Abi.IBV_PORT_ACTIVE;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QPF_GRH_REQUIRED;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.transport.verbs.Abi.GidEntry;
import io.viceroy.internal.transport.verbs.Abi.PortAttr;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * A device's port at one moment. Links, addresses and MTUs change, so each new channel asks again.
 *
 * @param alwaysRouted whether packets need a global header even within the subnet
 */
record PortState(
        boolean active,
        boolean ethernet,
        boolean alwaysRouted,
        int lid,
        int mtuBytes,
        long maxMessageBytes,
        GidTable gids,
        int partitionKeys) {
    static PortState query(long context, int port, OptionalInt gidIndex) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attr = Ibv.queryPort(context, port, arena);
            boolean ethernet = PortAttr.LINK_LAYER.get(attr) == IBV_LINK_LAYER_ETHERNET;
            return new PortState(
                    PortAttr.STATE.get(attr) == IBV_PORT_ACTIVE,
                    ethernet,
                    ethernet || (PortAttr.FLAGS.get(attr) & IBV_QPF_GRH_REQUIRED) != 0,
                    ethernet ? 0 : (int) PortAttr.LID.get(attr),
                    256 << (PortAttr.ACTIVE_MTU.get(attr) - IBV_MTU_256),
                    PortAttr.MAX_MSG_SZ.get(attr),
                    gids(Ibv.queryGidTable(context, arena), port, ethernet, gidIndex),
                    (int) PortAttr.PKEY_TBL_LEN.get(attr));
        }
    }

    PortState requireUsable() {
        if (!active) {
            throw new ViceroyException(
                    Kind.REFUSED, "the RDMA link is down" + (ethernet ? "" : ", or no subnet manager runs"));
        }
        if (gids.entries().isEmpty()) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "the port has no RoCE v2 address in this network namespace: give its network interface an IP address, or"
                            + " the container the host's network or an interface on that port");
        }
        return this;
    }

    /** Chooses the address from which to answer a client, if this port can reach it. */
    Optional<GidTable.Entry> toAnswer(ConnectionInfo.Verbs client) {
        boolean sameLinkLayer = ethernet == (client.lid() == 0);
        return active && sameLinkLayer ? gids.toAnswer(Gid.ofHex(client.gid())) : Optional.empty();
    }

    /** Keeps the entry that the settings name, or else those that are this process's to send from. */
    private static GidTable gids(MemorySegment table, int port, boolean ethernet, OptionalInt named) {
        Map<Gid, Integer> own = ethernet ? OwnAddresses.withSubnetBits() : Map.of();
        List<GidTable.Entry> entries = new ArrayList<>();
        for (int i = 0; i < table.byteSize() / GidEntry.STRUCT.bytes(); i++) {
            Gid gid = Gid.of(GidEntry.GID.slice(table, i).toArray(ValueLayout.JAVA_BYTE));
            int index = (int) GidEntry.GID_INDEX.get(table, i);
            boolean isWanted = named.isPresent() ? index == named.getAsInt() : !ethernet || own.containsKey(gid);
            if (isWanted && GidEntry.PORT_NUM.get(table, i) == port) {
                int subnetBits = own.getOrDefault(gid, gid.isIpv4() ? Gid.BITS : OwnAddresses.USUAL_SUBNET_BITS);
                entries.add(new GidTable.Entry(index, (int) GidEntry.GID_TYPE.get(table, i), gid, subnetBits));
            }
        }
        GidTable usable = new GidTable(entries);
        if (named.isPresent() && usable.entries().isEmpty()) {
            List<Integer> others = gids(table, port, ethernet, OptionalInt.empty()).entries().stream()
                    .map(GidTable.Entry::index)
                    .toList();
            throw new ViceroyException(
                    Kind.REFUSED,
                    "viceroy.verbs.gid-index is %d, but the usable entries are %s".formatted(named.getAsInt(), others));
        }
        return usable;
    }
}
