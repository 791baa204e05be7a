package io.viceroy.soak;

import io.viceroy.shard.LocalShards;
import io.viceroy.shard.VersionSync;

/** Syncs some rows of another member's set, as a plain client. Every byte that arrives is checked. */
final class Syncing implements Task.Step {
    private final String set;
    private final String address;
    private final LocalShards shards;
    private final Tally tally;
    private VersionSync sync;
    private long number = -1;

    Syncing(String set, String address, LocalShards shards, Tally tally) {
        this.set = set;
        this.address = address;
        this.shards = shards;
        this.tally = tally;
    }

    @Override
    public void take() {
        if (sync == null) {
            sync = VersionSync.plan(set, address, shards);
        }
        number = sync.after(number, Worker.SILENCE);
        Trainer.assertWhole(sync.metadata(), number, shards.sharding(), shards::tensor);
        tally.add("versions: synced", 1);
        tally.add("versions: bytes", shards.sharding().byteSize());
    }
}
