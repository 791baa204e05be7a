package io.viceroy.shard;

import io.viceroy.Viceroy;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;

/** What a reader has worked out about its sources' shardings, which seldom change from one version to the next. Thread-safe. */
final class Geometry {
    private static final int KEPT = 4;

    /** A sharding, and the id of the publisher or the layout that stands for it. */
    record Source(UUID key, Sharding sharding) {
        static List<Source> of(List<Survey.Rank> ranks) {
            return ranks.stream()
                    .map(rank -> new Source(rank.id(), rank.sharding()))
                    .toList();
        }
    }

    private record Question(List<UUID> sources, Sharding reader) {}

    private final Viceroy node;
    private final Recent<UUID, Sharding> relayLayouts = new Recent<>(2 * Entry.MAX_SOURCES);
    private final Recent<List<UUID>, Sources> indexes = new Recent<>(KEPT);
    private final Recent<List<UUID>, Sharding> models = new Recent<>(KEPT);
    private final Recent<Question, Optional<String>> gaps = new Recent<>(4 * KEPT);
    private final Recent<Question, Map<Set<Integer>, Long>> replicaSets = new Recent<>(KEPT);

    Geometry(Viceroy node) {
        this.node = node;
    }

    /** Fetches a relay's sharding, unless one of its layout is known. */
    Source of(Relay relay) {
        return new Source(
                relay.layout(),
                relayLayouts.get(relay.layout(), () -> Manifests.read(node, relay.sharding(), Sharding.class)));
    }

    Sources index(List<Source> sources) {
        return indexes.get(keys(sources), () -> Sources.of(shardings(sources)));
    }

    Sharding wholeOf(List<Source> sources) {
        return models.get(keys(sources), () -> Sharding.wholeOf(shardings(sources)));
    }

    /** As {@link Sources#gap}. */
    Optional<String> gap(List<Source> sources, Sharding reader) {
        return gaps.get(
                new Question(keys(sources), reader), () -> index(sources).gap(reader));
    }

    /**
     * Returns whether some sources cover a reader that all of them cover. This needs no index of its own, which matters as
     * a reader asks again for every few ranks that commit.
     */
    boolean covers(Set<UUID> some, List<Source> all, Sharding reader) {
        return replicaSets(all, reader).keySet().stream()
                .allMatch(replicas -> replicas.stream()
                        .anyMatch(rank -> some.contains(all.get(rank).key())));
    }

    DeltaSuppliers deltaSuppliers(List<Survey.Rank> ranks, Sharding reader) {
        return new DeltaSuppliers(
                ranks.stream().map(Survey.Rank::publisher).toList(), replicaSets(Source.of(ranks), reader));
    }

    private Map<Set<Integer>, Long> replicaSets(List<Source> sources, Sharding reader) {
        return replicaSets.get(
                new Question(keys(sources), reader), () -> index(sources).replicaSets(reader));
    }

    private static List<UUID> keys(List<Source> sources) {
        return sources.stream().map(Source::key).toList();
    }

    private static List<Sharding> shardings(List<Source> sources) {
        return sources.stream().map(Source::sharding).toList();
    }
}
