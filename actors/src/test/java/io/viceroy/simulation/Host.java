package io.viceroy.simulation;

import java.time.Duration;
import java.util.UUID;

/** A machine whose transfers take turns on its link, block by block. Within a host, blocks are copied through memory. */
final class Host {
    static final long LINK_BYTES_PER_SECOND = 125_000_000;
    private static final long MEMORY_BYTES_PER_SECOND = 10_000_000_000L;

    /** One direction of a link. */
    static final class Direction {
        long bytesPerSecond = LINK_BYTES_PER_SECOND;
        long carriedBytes;
        private long freeNanos;

        private long carry(long bytes, long nowNanos) {
            carriedBytes += bytes;
            freeNanos = Math.max(freeNanos, nowNanos) + nanosFor(bytes, bytesPerSecond);
            return freeNanos - nowNanos;
        }
    }

    final UUID id;
    final Direction in = new Direction();
    final Direction out = new Direction();

    Host(UUID id) {
        this.id = id;
    }

    /** Queues bytes for another host, and returns how long they will take. */
    Duration send(long bytes, Host to, long nowNanos) {
        return Duration.ofNanos(
                to == this
                        ? nanosFor(bytes, MEMORY_BYTES_PER_SECOND)
                        : Math.max(out.carry(bytes, nowNanos), to.in.carry(bytes, nowNanos)));
    }

    private static long nanosFor(long bytes, long bytesPerSecond) {
        return bytes * 1_000_000_000 / bytesPerSecond;
    }
}
