package io.viceroy.shard;

import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * One whole version in a {@link Follower}'s memory, which stays as it is until this is closed. Close it when the request
 * that took it has ended, and do not use its tensors after that. Thread-safe.
 */
public final class LocalVersion implements AutoCloseable {
    private final FollowedCopy copy;
    private final FollowedCopy.Arrival arrival;
    private final AtomicBoolean closed = new AtomicBoolean();

    LocalVersion(FollowedCopy copy, FollowedCopy.Arrival arrival) {
        this.copy = copy;
        this.arrival = arrival;
    }

    /** Returns the number that the publisher gave this version. After a restart, a newer version may have a lower number. */
    public long number() {
        return arrival.number();
    }

    /** Returns which box of each tensor is here. */
    public Sharding sharding() {
        return copy.shards().sharding();
    }

    /** Returns a view of one shard, which cannot be written. */
    public Tensor tensor(String name) {
        if (closed.get()) {
            throw new ViceroyException(Kind.CLOSED, this + " has been closed");
        }
        return copy.readOnly(name);
    }

    /** Returns the set's {@linkplain io.viceroy.Versions.Builder#metadata metadata}. */
    public Map<String, String> metadata() {
        return arrival.metadata().values();
    }

    /** Returns how long this version took to arrive, once the follower had learned of it. */
    public Duration transferTime() {
        return arrival.transferTime();
    }

    /** Returns how many bytes the follower read for this version. With deltas, that is less than its shards hold. */
    public long bytesReceived() {
        return arrival.bytesReceived();
    }

    FollowedCopy.Arrival arrival() {
        return arrival;
    }

    /** Lets the follower reuse the memory. Closing twice is fine. */
    @Override
    public void close() {
        if (closed.compareAndSet(false, true)) {
            copy.release();
        }
    }

    @Override
    public String toString() {
        return "version " + number();
    }
}
