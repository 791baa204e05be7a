package io.viceroy.shard;

import io.viceroy.Snapshot;
import io.viceroy.SnapshotBatch;
import io.viceroy.Viceroy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;

/**
 * One way to serve a gather: a version, and a replica for each part.
 *
 * @param replicas in the order of the parts
 * @param sources those of the replicas, each once
 */
record Route(
        RowRouting routing,
        long number,
        List<RowMap.Part> parts,
        List<RowMap.Replica> replicas,
        List<RowSource> sources) {
    /** Picks among the replicas at random, which spreads the load with no state to contend for. */
    static Optional<Route> at(RowRouting routing, long number, List<RowMap.Part> parts, Predicate<RowSource> isUsable) {
        int draw = ThreadLocalRandom.current().nextInt(Integer.MAX_VALUE);
        List<RowMap.Replica> replicas = new ArrayList<>(parts.size());
        List<RowMap.Replica> able = new ArrayList<>();
        for (RowMap.Part part : parts) {
            able.clear();
            for (RowMap.Replica replica : part.replicas()) {
                if (isUsable.test(replica.source()) && routing.offers(replica.source(), number)) {
                    able.add(replica);
                }
            }
            if (able.isEmpty()) {
                return Optional.empty();
            }
            replicas.add(able.get(draw % able.size()));
        }
        List<RowSource> sources = replicas.size() == 1
                ? List.of(replicas.getFirst().source())
                : replicas.stream().map(RowMap.Replica::source).distinct().toList();
        return Optional.of(new Route(routing, number, parts, replicas, sources));
    }

    boolean isUp() {
        for (RowSource source : sources) {
            if (!source.isUp()) {
                return false;
            }
        }
        return true;
    }

    /** Reads on this thread, from a snapshot of each source. */
    void read(Viceroy node, List<Snapshot> snapshots, Duration limit) {
        if (parts.size() == 1) {
            snapshots
                    .getFirst()
                    .gather(
                            replicas.getFirst().view(),
                            parts.getFirst().rows(),
                            parts.getFirst().destination(),
                            limit);
        } else {
            batch(node).run(snapshots, limit);
        }
    }

    SnapshotBatch batch(Viceroy node) {
        SnapshotBatch batch = node.snapshotBatch();
        for (int index = 0; index < parts.size(); index++) {
            RowMap.Part part = parts.get(index);
            batch.read(replicas.get(index).view(), part.rows(), part.destination(), part.destinationRows());
        }
        return batch;
    }
}
