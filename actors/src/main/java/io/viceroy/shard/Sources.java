package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.shard.ReshardPlan.Need;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** An index of what some ranks hold, by global name. Any number of plans can be made from it. Immutable. */
final class Sources {
    /** Local names with the same geometry on both sides. */
    private record Match(Tiling tiling, Shard box, Shard wanted) {}

    private final int ranks;
    private final int preferred;
    private final Map<String, Tiling> tilings;

    private Sources(int ranks, int preferred, Map<String, Tiling> tilings) {
        this.ranks = ranks;
        this.preferred = preferred;
        this.tilings = tilings;
    }

    /** @param shardings what each source holds. A source's rank is its position in this list */
    static Sources of(List<Sharding> shardings) {
        return new Sources(shardings.size(), 0, Tiling.byName(shardings));
    }

    /** Returns the same index, whose plans read from the other sources only what none of the first {@code count} holds. */
    Sources preferring(int count) {
        return new Sources(ranks, count, tilings);
    }

    /**
     * Returns why the sources do not cover a reader, if they do not.
     *
     * @throws io.viceroy.wire.ViceroyException of the kind {@code MISUSE} if the two sides differ on a tensor's dtype or
     *     global shape
     */
    Optional<String> gap(Sharding reader) {
        List<String> gaps = new ArrayList<>();
        needs(reader, Piece.allOf(reader), gaps);
        return gaps.stream().findFirst();
    }

    /**
     * Returns the ranks that hold each part of a reader that has no gap, and the bytes of those parts. Some ranks cover it if
     * one of each set is among them.
     */
    Map<Set<Integer>, Long> replicaSets(Sharding reader) {
        return needs(reader, Piece.allOf(reader), new ArrayList<>()).stream()
                .collect(Collectors.toMap(
                        need -> need.tile().replicas().stream()
                                .map(Tiling.Holder::rank)
                                .collect(Collectors.toSet()),
                        need -> need.tile().box().byteSize() * need.names().size(),
                        Long::sum));
    }

    /** Plans all of a reader, and throws as {@link ReshardPlan#of} does. */
    ReshardPlan plan(Sharding reader) {
        return plan(reader, Piece.allOf(reader));
    }

    /** Plans some pieces of a reader, at a cost that does not grow with its other tensors. */
    ReshardPlan plan(Sharding reader, List<Piece> pieces) {
        List<String> gaps = new ArrayList<>();
        List<Need> needs = needs(reader, pieces, gaps);
        if (!gaps.isEmpty()) {
            throw misuse(gaps.getFirst());
        }
        return new ReshardPlan(ranks, needs);
    }

    private List<Need> needs(Sharding reader, List<Piece> pieces, List<String> gaps) {
        List<Need> needs = new ArrayList<>();
        byMatch(reader, pieces, gaps).forEach((match, names) -> {
            String tensor = reader.tensorOf(names.getFirst());
            match.tiling.checkReader(tensor, reader.asHeldIn(match.tiling.dtype(), match.wanted));
            for (Tile tile : Tile.covering(reader.asHeldIn(match.tiling.dtype(), match.box), match.tiling.holders())) {
                if (tile.replicas().isEmpty()) {
                    gaps.add("the source has a gap: no rank holds %s, of '%s'".formatted(tile.box(), tensor));
                    break;
                }
                tile.preferring(preferred).slices().forEach(slice -> needs.add(new Need(slice, match.wanted, names)));
            }
        });
        return needs;
    }

    private Map<Match, List<String>> byMatch(Sharding reader, List<Piece> pieces, List<String> gaps) {
        Map<Match, List<String>> alike = new LinkedHashMap<>();
        for (Piece piece : pieces) {
            for (String name : piece.localNames()) {
                Tiling tiling = tilings.get(reader.tensorOf(name));
                if (tiling != null) {
                    alike.computeIfAbsent(new Match(tiling, piece.box(), reader.shard(name)), _ -> new ArrayList<>())
                            .add(name);
                } else if (gaps.isEmpty()) {
                    gaps.add("no rank of the source holds any of '" + reader.tensorOf(name) + "'");
                }
            }
        }
        return alike;
    }
}
