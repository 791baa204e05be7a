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
import java.util.stream.IntStream;

/** Syncs from all of a list of ranks, by a plan that is made once, and again when a rank has restarted at its address. */
final class ListedSource implements SyncSource {
    private record Prepared(
            List<Publisher> ranks, Sources index, Runs runs, SnapshotBatch batch, ListedDeltas deltas) {}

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
        try (CommonVersion common = new CommonVersion(setsOf(prepared.ranks), prepared.runs, deadline)) {
            List<Snapshot> snapshots = choice.apply(common);
            destination.beginOverwrite();
            long number = snapshots.getFirst().number();
            Catchup catchup = prepared.deltas.catchup(name, number);
            prepared.deltas
                    .patch(catchup)
                    .map(rest -> batchOf(prepared.index.plan(destination.sharding(), rest), prepared.ranks))
                    .orElse(prepared.batch)
                    .run(snapshots);
            long _ = catchup.finish();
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
        Sources index = Sources.of(ranks.stream().map(Publisher::sharding).toList());
        ReshardPlan plan = index.plan(destination.sharding());
        List<Publisher> suppliers = IntStream.range(0, ranks.size())
                .filter(rank -> plan.bytesFrom(rank) > 0)
                .mapToObj(ranks::get)
                .toList();
        return new Prepared(
                ranks,
                index,
                new Runs(setsOf(ranks), destination.lastSync(name), Map.of()),
                batchOf(plan, ranks),
                new ListedDeltas(destination, ranks, index, suppliers));
    }

    private SnapshotBatch batchOf(ReshardPlan plan, List<Publisher> ranks) {
        SnapshotBatch batch = destination.node().snapshotBatch();
        for (int rank = 0; rank < ranks.size(); rank++) {
            plan.addReads(rank, ranks.get(rank).holding(), destination.holding(), batch::read);
        }
        return batch;
    }

    private static List<RemoteVersions> setsOf(List<Publisher> ranks) {
        return ranks.stream().map(Publisher::versions).toList();
    }
}
