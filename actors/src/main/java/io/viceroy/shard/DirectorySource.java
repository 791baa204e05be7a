package io.viceroy.shard;

import org.jspecify.annotations.Nullable;

/** Syncs from whoever a directory says holds a set, trying other sources and newer versions until the deadline. */
final class DirectorySource implements SyncSource {
    private final SetReader reader;
    private final LocalShards destination;
    private final Want want;

    DirectorySource(String name, String address, LocalShards destination) {
        this.reader = new SetReader(destination.node(), name, address);
        this.destination = destination;
        this.want = new Want.Fixed(destination.sharding());
        Sharding _ = reader.plan(want);
    }

    @Override
    public Synced latest() {
        LastSync last = lastSync();
        return sync(Wish.latest(last), last == null);
    }

    @Override
    public Synced after(long number) {
        return sync(Wish.after(number, lastSync()), false);
    }

    @Override
    public Synced at(long number) {
        return sync(Wish.at(number, lastSync()), false);
    }

    private @Nullable LastSync lastSync() {
        return destination.lastSync(reader.name());
    }

    private Synced sync(Wish wish, boolean needsACommit) {
        reader.startAfresh();
        Choice choice = reader.untilDone(want, wish, needsACommit, chosen -> {
            // To read it again would take the version from its readers, and this relay may be its last holder.
            if (!destination.relays(chosen.id())) {
                destination.beginOverwrite();
                long _ = reader.fetch(chosen, destination, destination.base(reader.name()));
            }
        });
        destination.synced(LastSync.of(reader.name(), choice, wish.last()));
        return new Synced(choice.number(), choice.metadata());
    }
}
