package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_MTU_256;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QPS_ERR;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QPS_INIT;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QPS_RTR;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QPS_RTS;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QPT_RC;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_ACCESS_FLAGS;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_AV;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_DEST_QPN;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_MAX_DEST_RD_ATOMIC;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_MAX_QP_RD_ATOMIC;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_MIN_RNR_TIMER;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_PATH_MTU;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_PKEY_INDEX;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_PORT;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_RETRY_CNT;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_RNR_RETRY;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_RQ_PSN;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_SQ_PSN;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_STATE;
import static io.viceroy.internal.transport.verbs.Abi.IBV_QP_TIMEOUT;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.ConnectionInfo.Verbs.Path;
import io.viceroy.internal.transport.verbs.Abi.Context;
import io.viceroy.internal.transport.verbs.Abi.Qp;
import io.viceroy.internal.transport.verbs.Abi.QpAttr;
import io.viceroy.internal.transport.verbs.Abi.QpInitAttr;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.ClosedChannelException;
import java.security.SecureRandom;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A reliable-connected queue pair. Thread-safe: its lock keeps calls from using it once it is destroyed. */
final class QueuePair {
    private static final Logger log = LoggerFactory.getLogger(QueuePair.class);

    /** A queue pair waits this long for an acknowledgement, times a power of two. */
    private static final long ACK_TIMEOUT_UNIT_NANOS = 4096;

    private static final int ADDRESS_LOOKUPS = 3;

    private static final int HOP_LIMIT = 255;
    private static final SecureRandom RANDOM = new SecureRandom();

    private final Nic nic;
    private final PortState port;
    private final GidTable.Entry source;
    private final MemorySegment postSend;
    private final long qp;
    private final int inlineBytes;
    private final Partitions partitions;
    private final Path path;
    private final ConnectionInfo.Verbs info;
    private boolean destroyed;

    /** @param inlineBytes what to ask for. The NIC may grant more, or none. */
    record Capacity(int workRequests, int inlineBytes) {}

    /** Where a queue pair's packets leave from, and what it tells its peer of them. */
    record Origin(PortState port, GidTable.Entry source, Partitions partitions, Path path) {}

    QueuePair(Nic nic, Origin origin, long cq, Capacity capacity, Teardown teardown) {
        partitions = origin.partitions();
        path = origin.path();
        this.nic = nic;
        this.port = origin.port();
        this.source = origin.source();
        postSend = MemorySegment.ofAddress(Context.POST_SEND.get(nic.contextStruct()));
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attr = QpInitAttr.STRUCT.allocate(arena);
            qp = teardown.own(create(nic, cq, capacity, attr), Ibv::destroyQp);
            inlineBytes = (int) QpInitAttr.MAX_INLINE_DATA.get(attr);
        }
        teardown.add(this::markDestroyed);
        // Numbers of queue pairs are used again. A random sequence number keeps out the packets of an earlier one.
        info = new ConnectionInfo.Verbs(
                (int) Qp.QP_NUM.get(Qp.STRUCT.at(qp)),
                RANDOM.nextInt(1 << 24),
                source.gid().hex(),
                port.lid(),
                port.mtuBytes(),
                nic.readDepth(),
                path);
    }

    private static long create(Nic nic, long cq, Capacity capacity, MemorySegment attr) {
        QpInitAttr.QP_TYPE.set(attr, IBV_QPT_RC);
        QpInitAttr.SEND_CQ.set(attr, cq);
        QpInitAttr.RECV_CQ.set(attr, cq);
        QpInitAttr.MAX_SEND_WR.set(attr, capacity.workRequests());
        QpInitAttr.MAX_SEND_SGE.set(attr, 1);
        // Nothing is received, but not every driver accepts an empty queue.
        QpInitAttr.MAX_RECV_WR.set(attr, 1);
        QpInitAttr.MAX_RECV_SGE.set(attr, 1);
        QpInitAttr.MAX_INLINE_DATA.set(attr, capacity.inlineBytes());
        try {
            return Ibv.createQp(nic.protectionDomain(), attr);
        } catch (ViceroyException e) {
            // Trying is the only way to learn how much a NIC can send inline.
            if (e.kind() != Kind.REFUSED || capacity.inlineBytes() == 0) {
                throw e;
            }
            return create(nic, cq, new Capacity(capacity.workRequests(), capacity.inlineBytes() / 2), attr);
        }
    }

    long address() {
        return qp;
    }

    int inlineBytes() {
        return inlineBytes;
    }

    ConnectionInfo.Verbs info() {
        return info;
    }

    /** @param peerRights the most that the peer may do through this queue pair */
    synchronized void connect(ConnectionInfo.Verbs peer, int peerRights) {
        if (destroyed) {
            throw new ViceroyException(Kind.CLOSED, "the channel is closed");
        }
        int readDepth = Math.min(info.readDepth(), peer.readDepth());
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attr = QpAttr.STRUCT.allocate(arena);
            QpAttr.PORT_NUM.set(attr, nic.port());
            QpAttr.PKEY_INDEX.set(attr, partitions.indexFor(peer.pathOrUnsaid().pkeys()));
            QpAttr.QP_ACCESS_FLAGS.set(attr, peerRights);
            move(IBV_QPS_INIT, attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);

            setPath(attr, peer);
            QpAttr.DEST_QP_NUM.set(attr, peer.qpn());
            QpAttr.RQ_PSN.set(attr, peer.psn());
            QpAttr.MAX_DEST_RD_ATOMIC.set(attr, readDepth);
            moveToReceive(attr);

            QpAttr.SQ_PSN.set(attr, info.psn());
            QpAttr.MAX_RD_ATOMIC.set(attr, readDepth);
            QpAttr.TIMEOUT.set(attr, exponentOf(nic.settings().ackTimeout()));
            QpAttr.RETRY_CNT.set(attr, nic.settings().retries());
            move(
                    IBV_QPS_RTS,
                    attr,
                    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
        }
    }

    synchronized void post(long firstRequest, long badRequestOut) throws IOException {
        if (destroyed) {
            throw new ClosedChannelException();
        }
        Ibv.postSend(postSend, qp, firstRequest, badRequestOut);
    }

    /** Moves to the error state, which takes no more packets and flushes every request. Returns whether it could. */
    synchronized boolean halt() {
        if (destroyed) {
            return false;
        }
        try (Arena arena = Arena.ofConfined()) {
            move(IBV_QPS_ERR, QpAttr.STRUCT.allocate(arena), 0);
            return true;
        } catch (ViceroyException e) {
            log.warn("A queue pair of {} cannot be halted: {}", nic, e.getMessage());
            return false;
        }
    }

    private void moveToReceive(MemorySegment attr) {
        int mask = IBV_QP_AV
                | IBV_QP_PATH_MTU
                | IBV_QP_DEST_QPN
                | IBV_QP_RQ_PSN
                | IBV_QP_MAX_DEST_RD_ATOMIC
                | IBV_QP_MIN_RNR_TIMER;
        for (int lookups = 1; ; lookups++) {
            try {
                move(IBV_QPS_RTR, attr, mask);
                return;
            } catch (ViceroyException e) {
                if (lookups == ADDRESS_LOOKUPS || !VerbsErrors.isUnansweredLookup(e)) {
                    throw e;
                }
            }
        }
    }

    /** Rounds up, and to at least 1, since 0 means for ever. */
    static int exponentOf(Duration ackTimeout) {
        long units = Math.ceilDiv(ackTimeout.toNanos(), ACK_TIMEOUT_UNIT_NANOS);
        return Math.clamp(Long.SIZE - Long.numberOfLeadingZeros(units - 1), 1, 31);
    }

    static int setOr(int setting, int other) {
        return setting != 0 ? setting : other;
    }

    private void setPath(MemorySegment attr, ConnectionInfo.Verbs peer) {
        int mtuBytes = Math.min(info.mtuBytes(), peer.mtuBytes());
        QpAttr.PATH_MTU.set(attr, IBV_MTU_256 + Integer.numberOfTrailingZeros(mtuBytes / 256));
        QpAttr.AH_PORT_NUM.set(attr, nic.port());
        Gid destination = Gid.ofHex(peer.gid());
        int floatingLid = port.ethernet() ? 0 : destination.floatingLidFrom(source.gid());
        QpAttr.DLID.set(attr, floatingLid != 0 ? floatingLid : peer.lid());
        Path theirs = peer.pathOrUnsaid();
        QpAttr.SL.set(attr, setOr(path.serviceLevel(), theirs.serviceLevel()));
        if (port.alwaysRouted() || source.nearness(destination) == GidTable.Nearness.ROUTED) {
            QpAttr.IS_GLOBAL.set(attr, 1);
            QpAttr.DGID.slice(attr, 0).copyFrom(MemorySegment.ofArray(destination.bytes()));
            QpAttr.SGID_INDEX.set(attr, source.index());
            QpAttr.HOP_LIMIT.set(attr, HOP_LIMIT);
            QpAttr.TRAFFIC_CLASS.set(attr, setOr(path.trafficClass(), theirs.trafficClass()));
        }
    }

    private void move(int state, MemorySegment attr, int mask) {
        QpAttr.QP_STATE.set(attr, state);
        Ibv.modifyQp(qp, attr, IBV_QP_STATE | mask);
    }

    private synchronized void markDestroyed() {
        destroyed = true;
    }
}
