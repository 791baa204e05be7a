package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.Deadline;
import io.viceroy.Peer;
import io.viceroy.Viceroy;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.wire.ViceroyException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Fills a reader's shards with whole versions of a set, whether that is whole or sharded in any way. The reader may be a plain
 * client. It holds nothing that needs closing. Any thread may use it, for one sync at a time.
 *
 * <p>Given one address, it asks that node's directory who holds the set. It then reads from {@linkplain LocalShards#relay
 * relays} where it can, needs only the ranks that hold its boxes, and turns to another source when one fails. Given a list
 * of addresses, it reads from those ranks, and needs them all.
 *
 * <p>A sync's deadline covers both waiting and reading. After any failure, {@link #version} says whether the destination is
 * still whole. Once a rank is known to have restarted, its parts pair only with those that the others have committed since,
 * unless it has {@linkplain ShardedDraft#commitRestored restored} them.
 */
public final class VersionSync {
    /** @param overwrites the destination's count at the end of the sync */
    private record Result(SyncSource.Synced version, long overwrites) {}

    private final String name;
    private final LocalShards destination;
    private final SyncSource source;
    private volatile @Nullable Result last;

    private VersionSync(String name, LocalShards destination, Supplier<SyncSource> source) {
        this.name = requireNonNull(name, "name");
        this.destination = requireNonNull(destination, "destination");
        this.source = naming(name, source);
    }

    /**
     * Finds a set through a directory, and checks that it has all that the destination needs. It need not have a version yet.
     *
     * @param address the {@code host:port} of the set's directory, of any of its ranks, or of a relay
     * @throws ViceroyException as {@link ReshardPlan#of} does, or {@code NOT_FOUND} if nobody holds a set of that name
     */
    public static VersionSync plan(String name, String address, LocalShards destination) {
        return new VersionSync(name, destination, () -> new DirectorySource(name, address, destination));
    }

    /**
     * Asks every rank what it holds, and plans. The ranks need not have committed a version yet.
     *
     * @param addresses the nodes of all ranks, as {@code host:port}
     * @throws ViceroyException as {@link ReshardPlan#of} does, or {@code NOT_FOUND} if a rank has not opened its versions
     */
    public static VersionSync plan(String name, List<String> addresses, LocalShards destination) {
        return new VersionSync(
                name,
                destination,
                () -> new ListedSource(name, AllRanks.peers(destination.node(), addresses), destination));
    }

    /**
     * Finds a set through a directory, and returns the whole of every tensor, from which a reader can derive its own layout.
     *
     * @throws ViceroyException of the kind {@code NOT_FOUND} if nobody holds a set of that name, or a part of it is missing
     */
    public static Sharding model(Viceroy node, String name, String address) {
        return naming(name, () -> new SetReader(node, name, address).plan(new Want.Derived(model -> model)));
    }

    /** Asks the ranks for the whole of every tensor, from which a reader can derive its own layout. */
    public static Sharding model(Viceroy node, String name, List<String> addresses) {
        requireNonNull(name, "name");
        List<Peer> peers = AllRanks.peers(node, addresses);
        return naming(
                name,
                () -> Sharding.wholeOf(AllRanks.ask(
                        peers, peer -> Manifests.read(node, Publisher.manifest(peer, name), Sharding.class))));
    }

    /**
     * Reads the newest version that the ranks hold in common, and returns its number. If they have none, it waits for those
     * that are behind. It never goes back before a version that has been read, unless the ranks have opened their versions anew.
     *
     * @throws ViceroyException of the kind {@code NOT_FOUND} if no version has been committed yet
     */
    public long latest(Duration deadline) {
        return sync(deadline, source::latest);
    }

    /**
     * Like {@link #latest}, but waits for a version above the given one. Any is above -1. If every rank has restarted since
     * the destination reached that number, the job may have resumed at a lower step, and any version counts as newer.
     */
    public long after(long number, Duration deadline) {
        return sync(deadline, () -> source.after(number));
    }

    /**
     * Reads just this version, waiting until it has been committed. So several readers can have the same one.
     *
     * @throws ViceroyException of the kind {@code OVERTAKEN} if its holders have moved on from it, or if its parts are from
     *     before and after a restart
     */
    public void at(long number, Duration deadline) {
        sync(deadline, () -> source.at(number));
    }

    /**
     * Returns the version that this has put in the destination. There is none before the first sync, while one reads, after a
     * failed read, or once another sync or a restore has written there.
     */
    public OptionalLong version() {
        Result result = last;
        return result != null && result.overwrites == destination.overwrites()
                ? OptionalLong.of(result.version.number())
                : OptionalLong.empty();
    }

    /**
     * Returns the {@linkplain io.viceroy.Versions.Builder#metadata metadata} of the version that was last read. Only a
     * directory passes it on, so a sync from a list of addresses has none.
     */
    public Map<String, String> metadata() {
        Result result = last;
        return result == null ? Map.of() : result.version.metadata().values();
    }

    private long sync(Duration limit, Supplier<SyncSource.Synced> read) {
        Deadline deadline = Deadline.in(limit);
        return destination.filling(() -> deadline.call(() -> naming(name, () -> {
            SyncSource.Synced version = read.get();
            destination.filledWith(name, version.number());
            last = new Result(version, destination.overwrites());
            return version.number();
        })));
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
