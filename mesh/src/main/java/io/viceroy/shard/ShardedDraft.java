package io.viceroy.shard;

import io.viceroy.Draft;
import io.viceroy.tensor.Tensor;

/** One rank's part of a version that is being filled in its slot. It behaves as a {@link Draft}. Thread-safe. */
public final class ShardedDraft implements AutoCloseable {
    private final Sharding sharding;
    private final Draft draft;

    ShardedDraft(Sharding sharding, Draft draft) {
        this.sharding = sharding;
        this.draft = draft;
    }

    /** Returns the view that holds a shard. Every write to it must have ended before the commit. */
    public Tensor tensor(String name) {
        Sharding.Position position = sharding.position(name);
        return draft.tensor(ShardedVersions.stackName(position.group())).select(0, position.row());
    }

    /** Fills the slot with this rank's latest version, for a new one that changes only a part. */
    public ShardedDraft copyLatest() {
        draft.copyLatest();
        return this;
    }

    /** Commits this rank's part. It waits neither for the other ranks nor for readers. */
    public void commit() {
        draft.commit();
    }

    /** Abandons the draft, unless it has been committed. */
    @Override
    public void close() {
        draft.close();
    }
}
