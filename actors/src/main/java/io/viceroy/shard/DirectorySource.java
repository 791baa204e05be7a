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
    public void latest(Progress progress) {
        LastSync last = lastSync();
        sync(Wish.latest(last), last == null, progress);
    }

    @Override
    public void after(long number, Progress progress) {
        sync(Wish.after(number, lastSync()), false, progress);
    }

    @Override
    public void at(long number, Progress progress) {
        sync(Wish.at(number, lastSync()), false, progress);
    }

    private @Nullable LastSync lastSync() {
        return destination.lastSync(reader.name());
    }

    private void sync(Wish wish, boolean needsACommit, Progress progress) {
        reader.startAfresh();
        Choice choice = reader.untilDone(want, wish, needsACommit, chosen -> {
            progress.reading();
            reader.fetch(chosen, destination);
        });
        destination.synced(LastSync.of(reader.name(), choice, wish.last()));
        progress.filled(choice.number(), choice.metadata());
    }
}
