package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.verbs.Abi.Context;
import io.viceroy.internal.transport.verbs.Abi.DeviceAttr;
import io.viceroy.wire.ViceroyException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;

/**
 * An open device with one of its ports and a protection domain.
 *
 * @param maxQueueDepth the most work requests that a queue may hold
 * @param readDepth how many reads a queue pair may have under way, in either role
 */
record Nic(
        String name,
        long context,
        long protectionDomain,
        int port,
        int ports,
        int maxQueueDepth,
        int readDepth,
        int vendor,
        Settings.Verbs settings) {
    /** A queue pair's attributes hold the read depth in a byte, and some drivers round it up to a power of two. */
    private static final int MAX_READ_DEPTH = 128;

    private static final int MELLANOX = 0x02C9;

    static Nic open(Ibv.Device device, int port, Settings.Verbs settings, Teardown teardown) {
        long context = teardown.own(Ibv.openDevice(device), Ibv::closeDevice);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attr = Ibv.queryDevice(context, arena);
            return new Nic(
                    device.name(),
                    context,
                    teardown.own(Ibv.allocPd(context), Ibv::deallocPd),
                    port,
                    (int) DeviceAttr.PHYS_PORT_CNT.get(attr),
                    (int) DeviceAttr.MAX_QP_WR.get(attr),
                    Math.clamp(
                            Math.min(DeviceAttr.MAX_QP_RD_ATOM.get(attr), DeviceAttr.MAX_QP_INIT_RD_ATOM.get(attr)),
                            1,
                            MAX_READ_DEPTH),
                    (int) DeviceAttr.VENDOR_ID.get(attr),
                    settings);
        }
    }

    /** Returns this NIC with a new protection domain, whose queue pairs can use none of this one's keys. */
    Nic apart(Teardown teardown) {
        long other = teardown.own(Ibv.allocPd(context), Ibv::deallocPd);
        return new Nic(name, context, other, port, ports, maxQueueDepth, readDepth, vendor, settings);
    }

    Partitions queryPartitions(PortState state) {
        List<Integer> table = IntStream.range(0, Math.min(state.partitionKeys(), Protocol.MAX_ITEMS))
                .mapToObj(index -> Ibv.queryPkey(context, port, index))
                .toList();
        return new Partitions(table, settings.pkey());
    }

    boolean hasDataDirect() {
        try {
            return vendor == MELLANOX && !Mlx5.dataDirectPath(this).isEmpty();
        } catch (ViceroyException none) {
            return false;
        }
    }

    PortState queryPort() {
        return PortState.query(context, port, settings.gidIndex());
    }

    /** Returns the device's {@code ibv_context}. */
    MemorySegment contextStruct() {
        return Context.STRUCT.at(context);
    }

    @Override
    public String toString() {
        return ports == 1 ? name : name + " port " + port;
    }
}
