package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.Peer;
import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.SnapshotBatch;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;

/** Syncs from all of a list of ranks, by a plan that is made once, and again when a rank has restarted at its address. */
final class ListedSource implements SyncSource {
    private record Prepared(List<RemoteVersions> ranks, Runs runs, SnapshotBatch batch) {}

    private final String name;
    private final List<Peer> peers;
    private final LocalShards destination;
    private Prepared prepared;

    ListedSource(String name, List<Peer> peers, LocalShards destination) {
        this.name = name;
        this.peers = peers;
        this.destination = destination;
        this.prepared = prepare();
    }

    @Override
    public Synced latest() {
        return readThroughRestarts(common -> common.latest(newestRead()));
    }

    @Override
    public Synced after(long number) {
        return readThroughRestarts(common -> common.after(isOfEarlierJob(number) ? -1 : number));
    }

    @Override
    public Synced at(long number) {
        return readThroughRestarts(common -> common.at(number));
    }

    private Synced readThroughRestarts(Function<CommonVersion, List<Snapshot>> choice) {
        Deadline deadline = Deadline.current().orElseThrow();
        for (boolean isStale = false; ; isStale = true) {
            try {
                if (isStale) {
                    prepared = prepare();
                }
                return read(deadline, choice);
            } catch (ViceroyException e) {
                if (e.kind() != Kind.STALE_HANDLE || deadline.remaining().isZero()) {
                    throw e;
                }
            }
        }
    }

    private Synced read(Deadline deadline, Function<CommonVersion, List<Snapshot>> choice) {
        try (CommonVersion common = new CommonVersion(prepared.ranks, prepared.runs, deadline)) {
            List<Snapshot> snapshots = choice.apply(common);
            destination.beginOverwrite();
            prepared.batch.run(snapshots);
            long number = snapshots.getFirst().number();
            Set<UUID> runs = prepared.runs.ids();
            destination.synced(new LastSync(name, runs, runs, Math.max(newestRead(), number), null));
            return new Synced(number, Metadata.NONE);
        }
    }

    /** Returns the newest version read from these runs. A slow reader can make them keep an older one in common. */
    private long newestRead() {
        LastSync last = destination.lastSync(name);
        return last != null && last.runs().equals(prepared.runs.ids()) ? last.newest() : 0;
    }

    private boolean isOfEarlierJob(long number) {
        LastSync last = destination.lastSync(name);
        return last != null && number <= last.newest() && prepared.runs.hasJobEndedSince(last);
    }

    private Prepared prepare() {
        List<Publisher> ranks = AllRanks.ask(peers, peer -> Publisher.ofRank(destination.node(), peer, name));
        ReshardPlan plan =
                ReshardPlan.of(ranks.stream().map(Publisher::sharding).toList(), destination.sharding());
        SnapshotBatch batch = destination.node().snapshotBatch();
        for (int rank = 0; rank < ranks.size(); rank++) {
            plan.addReads(rank, ranks.get(rank).holding(), destination.holding(), batch::read);
        }
        List<RemoteVersions> sets = ranks.stream().map(Publisher::versions).toList();
        return new Prepared(sets, new Runs(sets, destination.lastSync(name), Map.of()), batch);
    }
}
