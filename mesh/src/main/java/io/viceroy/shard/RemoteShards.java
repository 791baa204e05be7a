package io.viceroy.shard;

import io.viceroy.Batch;
import io.viceroy.Viceroy;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;

/**
 * The shards that some ranks have {@linkplain LocalShards#publish published} under one name. Like a handle, it keeps
 * nothing alive: once a rank has closed its shards or restarted, look them up again. Immutable.
 */
public final class RemoteShards {
    record Manifest(Sharding sharding, Map<String, UUID> exports) {}

    /** @param origin the manifest's own handle, which has the address by which this reader reaches the rank */
    private record Rank(RemoteTensor origin, Manifest manifest) {
        RemoteTensor handle(String name) {
            Shard shard = Objects.requireNonNull(manifest.sharding.shards().get(name));
            UUID id = manifest.exports.get(name);
            if (id == null) {
                throw Manifests.notAManifest(origin, "'" + name + "' has no export");
            }
            return new RemoteTensor(
                    origin.owner(), origin.incarnation(), id, name, shard.byteSize(), Access.READ, shard.layout());
        }
    }

    private final List<Rank> ranks;

    private RemoteShards(List<Rank> ranks) {
        this.ranks = ranks;
    }

    /** Asks each of the nodes, given as {@code host:port} in the order of ranks, what it holds. Any node may ask. */
    public static RemoteShards lookup(Viceroy node, String name, List<String> addresses) {
        return new RemoteShards(AllRanks.ask(AllRanks.peers(node, addresses), Deadline.none(), peer -> {
            RemoteTensor origin = peer.lookup(name);
            return new Rank(origin, Manifests.read(node, origin, Manifest.class));
        }));
    }

    /** Returns what each rank holds. */
    public List<Sharding> shardings() {
        return ranks.stream().map(rank -> rank.manifest.sharding).toList();
    }

    /** Returns the whole of every tensor, from which a reader can derive its own layout. */
    public Sharding model() {
        return Sharding.wholeOf(shardings());
    }

    /**
     * Returns a batch that fills the destination with just the bytes that it needs. Run it as often as you like.
     *
     * @throws io.viceroy.wire.ViceroyException as {@link ReshardPlan#of} does
     */
    public Batch plan(LocalShards destination) {
        ReshardPlan plan = ReshardPlan.of(shardings(), destination.sharding());
        Batch batch = destination.node().batch();
        for (int rank = 0; rank < ranks.size(); rank++) {
            plan.forEachRead(rank, ranks.get(rank)::handle, destination, batch::read);
        }
        return batch;
    }
}
