package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import io.viceroy.Batch;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Function;

/**
 * The shards that some ranks have {@linkplain LocalShards#publish published} under one name. Like a handle, it keeps
 * nothing alive: once a rank has closed its shards or restarted, look them up again. Immutable.
 */
public final class RemoteShards {
    /** It has the export of each stack, or else that of each tensor. */
    record Manifest(Sharding sharding, List<UUID> stacks, Map<String, UUID> tensors) {
        Manifest {
            stacks = List.copyOf(stacks);
            boolean complete = stacks.isEmpty()
                    ? sharding.names().stream().map(tensors::get).allMatch(Objects::nonNull)
                    : stacks.size() == sharding.groups().size();
            if (!complete) {
                throw misuse("a shard has no export");
            }
        }

        static Manifest of(Holding<Tensor> holding, Function<Tensor, UUID> export) {
            Sharding sharding = holding.sharding().withoutCasts();
            List<Tensor> stacks = holding.stacks();
            return stacks != null
                    ? new Manifest(sharding, stacks.stream().map(export).toList(), Map.of())
                    : new Manifest(
                            sharding,
                            List.of(),
                            sharding.names().stream()
                                    .collect(toMap(
                                            name -> name, holding.tensors().andThen(export))));
        }

        /** @param origin the manifest's own handle, which has the address by which this reader reaches the rank */
        Holding<RemoteTensor> holding(RemoteTensor origin) {
            return stacks.isEmpty()
                    ? Holding.apart(
                            sharding,
                            name -> handle(
                                    origin,
                                    requireNonNull(tensors.get(name)),
                                    name,
                                    sharding.shard(name).layout()))
                    : Holding.stacked(
                            sharding,
                            group -> handle(
                                    origin,
                                    stacks.get(group),
                                    origin.name(),
                                    sharding.groups().get(group).stackLayout()),
                            Manifest::renamed);
        }

        private static RemoteTensor renamed(RemoteTensor view, String name) {
            return new RemoteTensor(
                    view.owner(),
                    view.incarnation(),
                    view.id(),
                    name,
                    view.exportByteSize(),
                    view.access(),
                    view.layout());
        }

        private static RemoteTensor handle(RemoteTensor origin, UUID id, String name, Layout layout) {
            return new RemoteTensor(
                    origin.owner(), origin.incarnation(), id, name, layout.byteSize(), Access.READ, layout);
        }
    }

    private final List<Holding<RemoteTensor>> ranks;

    private RemoteShards(List<Holding<RemoteTensor>> ranks) {
        this.ranks = ranks;
    }

    /** Asks each of the nodes, given as {@code host:port} in the order of ranks, what it holds. Any node may ask. */
    public static RemoteShards lookup(Viceroy node, String name, List<String> addresses) {
        requireNonNull(name, "name");
        return new RemoteShards(AllRanks.ask(AllRanks.peers(node, addresses), peer -> {
            RemoteTensor origin = Manifests.lookup(peer, name, "this rank has published no shards under that name");
            return Manifests.read(node, origin, Manifest.class).holding(origin);
        }));
    }

    /** Returns what each rank holds. */
    public List<Sharding> shardings() {
        return ranks.stream().map(Holding::sharding).toList();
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
        requireNonNull(destination, "destination");
        ReshardPlan plan = ReshardPlan.of(shardings(), destination.sharding());
        Batch batch = destination.node().batch();
        for (int rank = 0; rank < ranks.size(); rank++) {
            plan.addReads(rank, ranks.get(rank), destination.holding(), batch::read);
        }
        return batch;
    }
}
