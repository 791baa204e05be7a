package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.internal.directory.Feed;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.shard.Geometry.Source;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A feed over real relays and publishers. It plans each stretch when that is read, and pins only the publishers that it needs. */
final class PlannedFeed implements Feed {
    /**
     * What all feeds of one fetch share.
     *
     * @param twin what a relay with the reader's own layout holds
     */
    record Job(
            Viceroy node, Geometry geometry, Choice choice, Holding<Tensor> destination, Blocks blocks, Source twin) {}

    private final Job job;
    private final Sources index;
    private final List<Relay> relays;

    /** In the index's order: the relays, and then the publishers. */
    private final List<OpenSource> sources;

    private PlannedFeed(Job job, Sources index, List<Relay> relays, List<OpenSource> sources) {
        this.job = job;
        this.index = index;
        this.relays = relays;
        this.sources = sources;
    }

    /** Blocks, and fails as {@link Fill.Reader#open} says. */
    static PlannedFeed open(Job job, List<Relay> offered, Map<UUID, ViceroyException> lost, Duration patience) {
        Map<Relay, Source> relays = new LinkedHashMap<>();
        List<Source> layouts =
                AllRanks.ask(offered, relay -> OpenSource.within(patience, relay.id(), () -> sourceOf(job, relay)));
        for (int each = 0; each < offered.size(); each++) {
            relays.put(offered.get(each), layouts.get(each));
        }
        List<Survey.Rank> ranks = new ArrayList<>();
        // A relay of the reader's own layout has everything, which saves planning.
        if (offered.size() != 1 || !offered.getFirst().layout().equals(job.twin.key())) {
            List<Survey.Rank> candidates = candidates(job, layouts, lost);
            ReshardPlan plan = indexOf(job, layouts, candidates).plan(job.destination.sharding());
            IntStream.range(0, offered.size())
                    .filter(each -> plan.bytesFrom(each) == 0)
                    .mapToObj(offered::get)
                    .forEach(relays::remove);
            IntStream.range(0, candidates.size())
                    .filter(each -> plan.bytesFrom(offered.size() + each) > 0)
                    .mapToObj(candidates::get)
                    .forEach(ranks::add);
        }
        Sources index = indexOf(job, List.copyOf(relays.values()), ranks);
        Map<UUID, Supplier<OpenSource>> openings = new LinkedHashMap<>();
        relays.forEach(
                (relay, layout) -> openings.put(relay.id(), () -> OpenSource.of(job.node, relay, layout.sharding())));
        ranks.forEach(rank -> openings.put(rank.id(), () -> OpenSource.of(job.node, rank, job.choice.number())));
        return new PlannedFeed(job, index, List.copyOf(relays.keySet()), openAll(openings, lost.keySet(), patience));
    }

    /** A source that fails its second chance is not blamed. That ends the fetch, so the reader looks for a successor. */
    private static List<OpenSource> openAll(
            Map<UUID, Supplier<OpenSource>> openings, Set<UUID> onSecondChance, Duration patience) {
        Set<OpenSource> opened = ConcurrentHashMap.newKeySet();
        try {
            return AllRanks.ask(List.copyOf(openings.entrySet()), opening -> {
                OpenSource source = onSecondChance.contains(opening.getKey())
                        ? Deadline.in(patience).call(opening.getValue())
                        : OpenSource.within(patience, opening.getKey(), opening.getValue());
                opened.add(source);
                return source;
            });
        } catch (RuntimeException e) {
            opened.forEach(OpenSource::close);
            throw e;
        }
    }

    private static Source sourceOf(Job job, Relay relay) {
        return relay.layout().equals(job.twin.key()) ? job.twin : job.geometry.of(relay);
    }

    /** Returns the publishers that have not failed or, if those are too few, also those that were only late. */
    private static List<Survey.Rank> candidates(Job job, List<Source> relays, Map<UUID, ViceroyException> lost) {
        Optional<String> gap = Optional.empty();
        for (Predicate<ViceroyException> isForgiven :
                List.<Predicate<ViceroyException>>of(_ -> false, loss -> loss.kind() == Kind.TIMEOUT)) {
            List<Survey.Rank> ranks = job.choice.holders().stream()
                    .filter(rank -> Optional.ofNullable(lost.get(rank.id()))
                            .filter(isForgiven.negate())
                            .isEmpty())
                    .toList();
            gap = job.geometry.gap(together(relays, ranks), job.destination.sharding());
            if (gap.isEmpty()) {
                return ranks;
            }
        }
        throw lost.values().stream()
                .reduce((_, later) -> later)
                .orElse(new ViceroyException(
                        Kind.NOT_FOUND, "no relay is free that holds the version: " + gap.orElseThrow()));
    }

    private static Sources indexOf(Job job, List<Source> relays, List<Survey.Rank> ranks) {
        return job.geometry.index(together(relays, ranks)).preferring(relays.size());
    }

    private static List<Source> together(List<Source> relays, List<Survey.Rank> ranks) {
        return Stream.concat(relays.stream(), Source.of(ranks).stream()).toList();
    }

    @Override
    public List<Relay> relays() {
        return relays;
    }

    @Override
    public List<Read> read(int from, int to, Duration patience) {
        return read(Blocks.piecesOf(job.blocks.between(from, to)), patience);
    }

    List<OpenSource> sources() {
        return sources;
    }

    List<Read> read(List<Piece> pieces, Duration patience) {
        ReshardPlan plan = index.plan(job.destination.sharding(), pieces);
        return IntStream.range(0, sources.size())
                .filter(rank -> plan.bytesFrom(rank) > 0)
                .mapToObj(rank -> sources.get(rank).read(plan, rank, job.destination, patience))
                .toList();
    }

    @Override
    public CompletableFuture<Integer> check(Duration patience) {
        List<CompletableFuture<Integer>> marks =
                sources.stream().map(source -> source.check(patience)).toList();
        return CompletableFuture.allOf(marks.toArray(CompletableFuture<?>[]::new))
                .thenApply(_ -> marks.stream()
                        .mapToInt(CompletableFuture::resultNow)
                        .min()
                        .orElse(Fill.FULL));
    }

    @Override
    public void close() {
        sources.forEach(OpenSource::close);
    }
}
