package io.viceroy.internal.runtime.metrics;

import java.util.Locale;

/** What a node counts. The names are part of the output of {@code viceroy stats}. */
public enum Counter {
    /** Control links now open, dialed or accepted. */
    PEERS,
    /** Data channels now open, at either end. */
    CHANNELS,
    /** The part of those that peers have opened, to use this node's memory. */
    INBOUND_CHANNELS,
    EXPORTS,
    /** Snapshots of this node's versions that readers now hold. A sync that reads from its relay counts as one. */
    OPEN_SNAPSHOTS,
    /** Bytes now exported, plus local memory now registered with a device. */
    REGISTERED_BYTES,
    ALLOCATED_BYTES,
    /** Tensors that are allocated or wrapped, and not closed. Views do not count. */
    OPEN_TENSORS,
    /** The part of the allocated bytes that holds deltas. */
    DELTA_BYTES,

    /** Bytes that this node has read from others. */
    BYTES_READ,
    BYTES_WRITTEN,
    /** Bytes that peers have read from this node over tcp. One-sided transports pass the owner by. */
    BYTES_SERVED,
    BYTES_ACCEPTED,
    /** Bytes of versions that this node did not have to read, thanks to deltas. */
    BYTES_SAVED,
    /** Steps from one version to the next for which this node has begun to make a delta. */
    DELTAS_MADE,
    /** Chunks that had a wrong checksum after their delta, and so were read in full. */
    DELTA_MISMATCHES,

    TRANSFER_ERRORS,
    /** Uses of local memory that found it registered. */
    CACHE_HITS,
    /** Registrations of local memory. */
    CACHE_MISSES,
    CACHE_EVICTIONS,
    /** Parts of transfers that were posted again on a new channel. */
    RETRIES,
    CHANNELS_BROKEN,
    /** Times that exports were reached by a slower transport than the first that both nodes have. */
    FALLBACKS,
    /** Connections that ended before they were admitted. */
    CONNECTIONS_REFUSED,
    /** Requests of peers with a wrong key, wrong bounds or wrong rights. */
    REQUESTS_REFUSED,
    /** Holders that did not release an export within the grace of its drop. */
    RELEASES_FORCED,
    /** Snapshots that were still open when this node overwrote their version. */
    READERS_OVERTAKEN,
    /** Times that a domain's progress or serving thread failed and was started again. */
    THREADS_RESTARTED;

    /** Returns whether this says how much there is now, and so can fall. */
    public boolean isLevel() {
        return switch (this) {
            case PEERS,
                    CHANNELS,
                    INBOUND_CHANNELS,
                    EXPORTS,
                    OPEN_SNAPSHOTS,
                    REGISTERED_BYTES,
                    ALLOCATED_BYTES,
                    OPEN_TENSORS,
                    DELTA_BYTES -> true;
            default -> false;
        };
    }

    /** Returns whether this is counted for each transport. */
    public boolean isByTransport() {
        return switch (this) {
            case CHANNELS, BYTES_READ, BYTES_WRITTEN, RETRIES, CHANNELS_BROKEN -> true;
            default -> false;
        };
    }

    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
