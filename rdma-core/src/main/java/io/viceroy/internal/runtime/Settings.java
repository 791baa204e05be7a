package io.viceroy.internal.runtime;

import java.time.Duration;
import java.util.List;
import java.util.OptionalInt;

/**
 * The settings of the data plane. {@code reference.conf} explains each and holds its default.
 *
 * @param transport a transport's name, or {@link #AUTO}
 * @param devices the names of the RDMA devices to use, or none for all
 * @param peerDevices the names of the owners' devices to connect to, or none to let each owner choose
 * @param tcpStreams the connections for a large tcp transfer, or zero to choose by the peer's address
 */
public record Settings(
        String transport,
        List<String> devices,
        List<String> peerDevices,
        Duration timeout,
        Duration drainTime,
        Duration releaseGrace,
        Duration spinTime,
        int progressThreads,
        int tcpStreams,
        Verbs verbs,
        Limits limits) {
    public static final String AUTO = "auto";

    /**
     * @param trafficClass zero to follow the peer, and likewise the service level
     * @param pkey zero for any partition
     * @param streams queue pairs for each NIC and owner, or zero to choose by the NIC
     */
    public record Verbs(
            int trafficClass,
            int serviceLevel,
            OptionalInt gidIndex,
            int pkey,
            boolean relaxedOrdering,
            Duration ackTimeout,
            int retries,
            int streams) {
        /** Leaves every choice to the NIC, for a look at what that has. */
        public static final Verbs PLAIN = new Verbs(0, 0, OptionalInt.empty(), 0, true, Duration.ofMillis(250), 6, 0);
    }

    public record Limits(
            int pendingTransfers, long piecesPerTransfer, int peers, long registeredBytes, long cachedBytes) {}
}
