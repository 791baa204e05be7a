package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.Deadline;
import io.viceroy.Snapshot;
import io.viceroy.internal.runtime.failure.Failures;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** One gather's pins on several ranks, which it brings to the same version. For one thread. */
final class AlignedPins implements AutoCloseable {
    private final Map<RowSource, SharedPins.Pin> pins = new HashMap<>();

    /**
     * Pins a route's version. Where some ranks have moved on from it, this keeps their pins until the others have caught up.
     *
     * @param await waits for a pin to be granted
     */
    List<Snapshot> take(Route route, Function<CompletableFuture<Snapshot>, Snapshot> await) {
        Map<RowSource, Snapshot> snapshots = new HashMap<>();
        long number = route.number();
        for (List<RowSource> behind = route.sources(); !behind.isEmpty(); behind = below(number, snapshots)) {
            if (Deadline.current().orElseThrow().remaining().isZero()) {
                throw Failures.deadlinePassed();
            }
            for (RowSource source : behind) {
                SharedPins.Pin older = pins.put(source, source.pins().take(number));
                if (older != null) {
                    older.close();
                }
            }
            for (RowSource source : behind) {
                Snapshot snapshot = await.apply(requireNonNull(pins.get(source)).snapshot());
                snapshots.put(source, snapshot);
                number = Math.max(number, snapshot.number());
            }
        }
        return List.copyOf(snapshots.values());
    }

    private static List<RowSource> below(long number, Map<RowSource, Snapshot> snapshots) {
        return snapshots.entrySet().stream()
                .filter(pinned -> pinned.getValue().number() < number)
                .map(Map.Entry::getKey)
                .toList();
    }

    @Override
    public void close() {
        pins.values().forEach(SharedPins.Pin::close);
    }
}
