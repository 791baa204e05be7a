package io.viceroy.shard;

import static io.viceroy.internal.runtime.Failures.misuse;

import io.viceroy.Peer;
import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.SnapshotBatch;
import io.viceroy.VersionedTensor;
import io.viceroy.Viceroy;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;

/**
 * Fills a reader's shards with whole versions of the {@link ShardedVersions} of some ranks, by a plan that is made once.
 * It needs only the ranks' addresses, so the reader may be a plain client. It holds nothing that needs closing. Any thread
 * may use it, for one sync at a time.
 *
 * <p>A sync's deadline covers both waiting and reading. A reader that holds a rank up for longer than its patience fails
 * with {@code OVERTAKEN}. After any failure, {@link #version} says whether the destination is still whole, and the next
 * sync starts afresh: if a rank has restarted at its address, it plans again.
 */
public final class VersionSync {
    private record Rank(RemoteVersions versions, Sharding sharding) {
        Holding<VersionedTensor> holding() {
            return Holding.stacked(sharding, group -> versions.tensor(ShardedVersions.stackName(group)));
        }
    }

    private record Prepared(List<RemoteVersions> ranks, SnapshotBatch batch) {}

    private final String name;
    private final List<Peer> peers;
    private final LocalShards destination;
    private final AtomicBoolean running = new AtomicBoolean();
    private volatile Prepared prepared;
    private volatile OptionalLong version = OptionalLong.empty();

    /** The newest version read from these ranks. A slow reader can make them keep an older one in common. */
    private volatile long newest;

    private VersionSync(String name, List<Peer> peers, LocalShards destination) {
        this.name = name;
        this.peers = peers;
        this.destination = destination;
        this.prepared = prepare(Deadline.none());
    }

    /**
     * Asks every rank what it holds, and plans. The ranks need not have committed a version yet.
     *
     * @param addresses the nodes of all ranks, as {@code host:port}
     * @throws ViceroyException as {@link ReshardPlan#of} does, or {@code NOT_FOUND} if a rank has not opened its versions
     */
    public static VersionSync plan(String name, List<String> addresses, LocalShards destination) {
        return new VersionSync(name, AllRanks.peers(destination.node(), addresses), destination);
    }

    /** Asks the ranks for the whole of every tensor, from which a reader can derive its own layout. */
    public static Sharding model(Viceroy node, String name, List<String> addresses) {
        return Sharding.wholeOf(AllRanks.ask(
                AllRanks.peers(node, addresses),
                Deadline.none(),
                peer -> Manifests.read(node, peer.lookup(ShardedVersions.manifestName(name)), Sharding.class)));
    }

    /**
     * Reads the newest version that every rank holds, and returns its number. If they have none in common, it waits for
     * those that are behind.
     * It never goes back before a version that has been read, unless a rank has opened its versions anew.
     *
     * @throws ViceroyException of the kind {@code NOT_FOUND} if a rank has not committed any version yet
     */
    public long latest(Duration deadline) {
        return sync(deadline, common -> common.latest(newest));
    }

    /** Like {@link #latest}, but waits until all have committed a version above the given one. Any is above -1. */
    public long after(long number, Duration deadline) {
        return sync(deadline, common -> common.after(number));
    }

    /**
     * Reads just this version, waiting until all have committed it. So several readers can have the same one.
     *
     * @throws ViceroyException of the kind {@code OVERTAKEN} if a rank has moved on from it
     */
    public void at(long number, Duration deadline) {
        sync(deadline, common -> common.at(number));
    }

    /** Returns the version in the destination: none before the first sync, while one reads, or after a failed read. */
    public OptionalLong version() {
        return version;
    }

    private long sync(Duration limit, Function<CommonVersion, List<Snapshot>> choice) {
        Deadline deadline = Deadline.in(limit);
        if (!running.compareAndSet(false, true)) {
            throw misuse("another sync is filling this destination");
        }
        try {
            return read(deadline, choice);
        } catch (ViceroyException e) {
            if (e.kind() != Kind.STALE_HANDLE) {
                throw e;
            }
            prepared = prepare(deadline);
            newest = 0;
            return read(deadline, choice);
        } finally {
            running.set(false);
        }
    }

    private long read(Deadline deadline, Function<CommonVersion, List<Snapshot>> choice) {
        try (CommonVersion common = new CommonVersion(prepared.ranks, deadline)) {
            List<Snapshot> snapshots = choice.apply(common);
            version = OptionalLong.empty();
            prepared.batch.run(snapshots, deadline.left());
            long number = snapshots.getFirst().number();
            version = OptionalLong.of(number);
            newest = Math.max(newest, number);
            return number;
        }
    }

    private Prepared prepare(Deadline deadline) {
        List<Rank> ranks = AllRanks.ask(peers, deadline, this::describe);
        ReshardPlan plan = ReshardPlan.of(ranks.stream().map(Rank::sharding).toList(), destination.sharding());
        SnapshotBatch batch = destination.node().snapshotBatch();
        for (int rank = 0; rank < ranks.size(); rank++) {
            plan.addReads(rank, ranks.get(rank).holding(), destination.holding(), batch::read);
        }
        return new Prepared(ranks.stream().map(Rank::versions).toList(), batch);
    }

    /** A manifest that is there both before and after the set is asked for describes that very set. */
    private Rank describe(Peer peer) {
        RemoteTensor manifest = peer.lookup(ShardedVersions.manifestName(name));
        RemoteVersions versions = peer.versions(name);
        return new Rank(versions, Manifests.read(destination.node(), manifest, Sharding.class));
    }
}
