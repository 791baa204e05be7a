package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.WriteLease;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.tensor.Tensor;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Memory for one version of a {@link Follower}, and the count of those who use it. Taking and releasing it takes no lock. */
final class FollowedCopy {
    /** @param serial rises with each arrival, whereas numbers may fall */
    record Arrival(
            long serial,
            long number,
            long committedNanos,
            Metadata metadata,
            Duration transferTime,
            long bytesReceived) {}

    private final LocalShards shards;
    private final Runnable onIdle;

    /** The follower counts as one while this is its current copy. Nobody takes a copy that has no user. */
    private final AtomicInteger users = new AtomicInteger();

    private volatile @Nullable Arrival arrival;
    private volatile @Nullable WriteLease endedLease;

    FollowedCopy(LocalShards shards, Runnable onIdle) {
        this.shards = shards;
        this.onIdle = onIdle;
    }

    LocalShards shards() {
        return shards;
    }

    /** Other readers take the shards from here, so a user's write would reach them too. */
    Tensor readOnly(String name) {
        LocalTensor tensor = (LocalTensor) shards.tensor(name);
        WriteLease lease = endedLease;
        if (lease == null) {
            lease = WriteLease.readOnly(tensor.region(), "a followed version");
            endedLease = lease;
        }
        return tensor.under(lease);
    }

    /** Returns this copy as the base from which deltas fill another, unless the model has changed. */
    Catchup.@Nullable Base asBaseOf(FollowedCopy next) {
        return shards.sharding().equals(next.shards.sharding())
                ? new Catchup.Base(arrival().number(), shards.holding())
                : null;
    }

    void becomeCurrent(Arrival arrived) {
        arrival = arrived;
        users.set(1);
    }

    Arrival arrival() {
        return requireNonNull(arrival);
    }

    Optional<LocalVersion> tryTake() {
        return users.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0
                ? Optional.empty()
                : Optional.of(new LocalVersion(this, arrival()));
    }

    void release() {
        if (users.decrementAndGet() == 0) {
            onIdle.run();
        }
    }

    boolean isIdle() {
        return users.get() == 0;
    }
}
