package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Objects.requireNonNull;

import io.viceroy.Deadline;
import io.viceroy.Peer;
import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.SnapshotBatch;
import io.viceroy.VersionedTensor;
import io.viceroy.Viceroy;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Fills a reader's shards with whole versions of the {@link ShardedVersions} of some ranks, by a plan that is made once.
 * It needs only the ranks' addresses, so the reader may be a plain client. It holds nothing that needs closing. Any thread
 * may use it, for one sync at a time.
 *
 * <p>A sync's deadline covers both waiting and reading. A reader that holds a rank up for longer than its patience fails
 * with {@code OVERTAKEN}. After any failure, {@link #version} says whether the destination is still whole, and the next
 * sync starts afresh: if a rank has restarted at its address, it plans again.
 *
 * <p>Once a rank is known to have restarted, its parts pair only with those that the others have committed since, unless
 * it has {@linkplain ShardedDraft#commitRestored restored} them.
 */
public final class VersionSync {
    private record Rank(RemoteVersions versions, Sharding sharding) {
        Holding<VersionedTensor> holding() {
            return ShardedVersions.holding(versions, sharding);
        }
    }

    private record Prepared(List<RemoteVersions> ranks, Runs runs, SnapshotBatch batch) {}

    private final String name;
    private final List<Peer> peers;
    private final LocalShards destination;
    private final AtomicBoolean running = new AtomicBoolean();
    private volatile Prepared prepared;
    private volatile OptionalLong version = OptionalLong.empty();

    private VersionSync(String name, List<Peer> peers, LocalShards destination) {
        this.name = name;
        this.peers = peers;
        this.destination = destination;
        this.prepared = naming(name, this::prepare);
    }

    /**
     * Asks every rank what it holds, and plans. The ranks need not have committed a version yet.
     *
     * @param addresses the nodes of all ranks, as {@code host:port}
     * @throws ViceroyException as {@link ReshardPlan#of} does, or {@code NOT_FOUND} if a rank has not opened its versions
     */
    public static VersionSync plan(String name, List<String> addresses, LocalShards destination) {
        requireNonNull(name, "name");
        requireNonNull(destination, "destination");
        return new VersionSync(name, AllRanks.peers(destination.node(), addresses), destination);
    }

    /** Asks the ranks for the whole of every tensor, from which a reader can derive its own layout. */
    public static Sharding model(Viceroy node, String name, List<String> addresses) {
        requireNonNull(name, "name");
        List<Peer> peers = AllRanks.peers(node, addresses);
        return naming(
                name,
                () -> Sharding.wholeOf(
                        AllRanks.ask(peers, peer -> Manifests.read(node, manifest(peer, name), Sharding.class))));
    }

    /**
     * Reads the newest version that every rank holds, and returns its number. If they have none in common, it waits for
     * those that are behind.
     * It never goes back before a version that has been read, unless a rank has opened its versions anew.
     *
     * @throws ViceroyException of the kind {@code NOT_FOUND} if a rank has not committed any version yet
     */
    public long latest(Duration deadline) {
        return sync(deadline, common -> common.latest(newestRead()));
    }

    /**
     * Like {@link #latest}, but waits until all have committed a version above the given one. Any is above -1. If every
     * rank has restarted since the destination reached that number, the job may have resumed at a lower step, and any
     * version counts as newer.
     */
    public long after(long number, Duration deadline) {
        return sync(deadline, common -> common.after(isOfEarlierJob(number) ? -1 : number));
    }

    /**
     * Reads just this version, waiting until all have committed it. So several readers can have the same one.
     *
     * @throws ViceroyException of the kind {@code OVERTAKEN} if a rank has moved on from it, or if its parts are from
     *     before and after a restart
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
            return deadline.call(() -> naming(name, () -> readThroughRestarts(choice)));
        } finally {
            running.set(false);
        }
    }

    private long readThroughRestarts(Function<CommonVersion, List<Snapshot>> choice) {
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

    private long read(Deadline deadline, Function<CommonVersion, List<Snapshot>> choice) {
        try (CommonVersion common = new CommonVersion(prepared.ranks, prepared.runs, deadline)) {
            List<Snapshot> snapshots = choice.apply(common);
            version = OptionalLong.empty();
            prepared.batch.run(snapshots);
            long number = snapshots.getFirst().number();
            version = OptionalLong.of(number);
            destination.synced(new LastSync(name, prepared.runs.ids(), Math.max(newestRead(), number)));
            return number;
        }
    }

    /** Returns the newest version read from these runs. A slow reader can make them keep an older one in common. */
    private long newestRead() {
        LastSync last = lastSync();
        return last != null && last.runs().equals(prepared.runs.ids()) ? last.newest() : 0;
    }

    private boolean isOfEarlierJob(long number) {
        LastSync last = lastSync();
        return last != null && number <= last.newest() && prepared.runs.areAllNewSince(last);
    }

    /** The destination keeps this, so that it outlasts a new plan for new addresses. */
    private @Nullable LastSync lastSync() {
        LastSync last = destination.lastSync();
        return last != null && last.name().equals(name) ? last : null;
    }

    private Prepared prepare() {
        List<Rank> ranks = AllRanks.ask(peers, this::describe);
        ReshardPlan plan = ReshardPlan.of(ranks.stream().map(Rank::sharding).toList(), destination.sharding());
        SnapshotBatch batch = destination.node().snapshotBatch();
        for (int rank = 0; rank < ranks.size(); rank++) {
            plan.addReads(rank, ranks.get(rank).holding(), destination.holding(), batch::read);
        }
        List<RemoteVersions> sets = ranks.stream().map(Rank::versions).toList();
        return new Prepared(sets, new Runs(sets, lastSync()), batch);
    }

    /** A manifest that is there both before and after the set is asked for describes that very set. */
    private Rank describe(Peer peer) {
        RemoteTensor manifest = manifest(peer, name);
        RemoteVersions versions = peer.versions(name);
        return new Rank(versions, Manifests.read(destination.node(), manifest, Sharding.class));
    }

    private static RemoteTensor manifest(Peer peer, String name) {
        return Manifests.lookup(
                peer, ShardedVersions.manifestName(name), "this rank has not opened sharded versions of that name");
    }

    /** Has failures name the set, in place of the stacks and the manifest that it is made of. */
    private static <T> T naming(String name, Supplier<T> calls) {
        try {
            return calls.get();
        } catch (ViceroyException e) {
            throw e.peer().map(peer -> FailureDetails.at(e, peer, name)).orElse(e);
        }
    }
}
