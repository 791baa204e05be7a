package io.viceroy.internal.runtime;

import java.time.Duration;
import java.util.List;

/**
 * The settings of the data plane. {@code reference.conf} explains each and holds its default.
 *
 * @param transport a transport's name, or {@link #AUTO}
 * @param devices the names of the RDMA devices to use, or none for all
 * @param tcpStreams the connections for a large tcp transfer, or zero to choose by the peer's address
 */
public record Settings(
        String transport,
        List<String> devices,
        Duration timeout,
        Duration drainTime,
        Duration releaseGrace,
        Duration spinTime,
        int progressThreads,
        int tcpStreams,
        Limits limits) {
    public static final String AUTO = "auto";

    public record Limits(
            int pendingTransfers, long piecesPerTransfer, int peers, long registeredBytes, long cachedBytes) {}
}
