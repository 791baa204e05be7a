package io.viceroy.shard;

import io.viceroy.Batch;
import io.viceroy.Deadline;
import io.viceroy.Snapshot;
import io.viceroy.SnapshotBatch;
import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.internal.directory.Feed;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.directory.SourceLost;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.shard.Geometry.Source;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A feed over real relays and publishers. It plans each stretch when that is read, and pins only the publishers that it needs. */
final class PlannedFeed implements Feed {
    /** What all feeds of one fetch share. */
    record Job(
            Viceroy node, Geometry geometry, Choice choice, Holding<Tensor> destination, Blocks blocks, UUID layout) {}

    private record OpenRelay(Relay relay, Holding<RemoteTensor> holding) {}

    private record Pinned(Survey.Rank rank, Snapshot snapshot) {}

    private final Job job;
    private final Sources index;
    private final List<OpenRelay> relays;
    private final List<Pinned> publishers;
    private final Tensor polled;

    private PlannedFeed(Job job, Sources index, List<OpenRelay> relays, List<Pinned> publishers) {
        this.job = job;
        this.index = index;
        this.relays = relays;
        this.publishers = publishers;
        this.polled = job.node.wrap(
                MemorySegment.ofArray(new long[relays.size() * RelayHeader.POLLED_WORDS]),
                DType.I64,
                relays.size(),
                RelayHeader.POLLED_WORDS);
    }

    /** Blocks, and fails as {@link Fill.Reader#open} says. */
    static PlannedFeed open(Job job, List<Relay> offered, Map<UUID, ViceroyException> lost, Duration patience) {
        Map<Relay, Source> relays = new LinkedHashMap<>();
        List<Source> layouts = AllRanks.ask(offered, relay -> within(patience, relay.id(), () -> sourceOf(job, relay)));
        for (int each = 0; each < offered.size(); each++) {
            relays.put(offered.get(each), layouts.get(each));
        }
        List<Survey.Rank> ranks = new ArrayList<>();
        // A relay of the reader's own layout has everything, which saves planning.
        if (offered.size() != 1 || !offered.getFirst().layout().equals(job.layout)) {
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
        List<OpenRelay> opened = AllRanks.ask(
                List.copyOf(relays.entrySet()),
                each -> within(
                        patience,
                        each.getKey().id(),
                        () -> new OpenRelay(
                                each.getKey(),
                                RelayHeader.read(
                                        job.node, each.getKey(), each.getValue().sharding()))));
        List<Pinned> pins = new CopyOnWriteArrayList<>();
        try {
            return new PlannedFeed(job, index, opened, AllRanks.ask(ranks, rank -> {
                Pinned pinned = new Pinned(
                        rank,
                        within(
                                patience,
                                rank.id(),
                                () -> rank.publisher().versions().at(job.choice.number())));
                pins.add(pinned);
                return pinned;
            }));
        } catch (RuntimeException e) {
            pins.forEach(pinned -> pinned.snapshot.close());
            throw e;
        }
    }

    private static Source sourceOf(Job job, Relay relay) {
        return relay.layout().equals(job.layout)
                ? new Source(job.layout, job.destination.sharding())
                : job.geometry.of(relay);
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

    private static <T> T within(Duration patience, UUID source, Supplier<T> calls) {
        try {
            return Deadline.in(patience).call(calls);
        } catch (ViceroyException e) {
            throw SourceLost.blame(source, e);
        }
    }

    @Override
    public List<Relay> relays() {
        return relays.stream().map(OpenRelay::relay).toList();
    }

    @Override
    public List<Read> read(int from, int to, Duration patience) {
        ReshardPlan plan = index.plan(job.destination.sharding(), job.blocks.between(from, to));
        return IntStream.range(0, relays.size() + publishers.size())
                .filter(source -> plan.bytesFrom(source) > 0)
                .mapToObj(source -> source < relays.size()
                        ? fromRelay(plan, source, patience)
                        : fromPublisher(plan, source, patience))
                .toList();
    }

    private Read fromRelay(ReshardPlan plan, int source, Duration patience) {
        OpenRelay from = relays.get(source);
        return start(from.relay.id(), () -> {
            Batch batch = job.node.batch();
            plan.addReads(source, from.holding, job.destination, batch::read);
            return batch.submit(patience);
        });
    }

    private Read fromPublisher(ReshardPlan plan, int source, Duration patience) {
        Pinned from = publishers.get(source - relays.size());
        return start(from.rank.id(), () -> {
            SnapshotBatch batch = job.node.snapshotBatch();
            plan.addReads(source, from.rank.publisher().holding(), job.destination, batch::read);
            return batch.submit(List.of(from.snapshot), patience);
        });
    }

    /** Never throws, as the caller must hear of the end of every other read that it has begun. */
    private static Read start(UUID source, Supplier<Transfer> submit) {
        try {
            Transfer transfer = submit.get();
            return new Read(
                    transfer.completion().toCompletableFuture().exceptionally(failure -> {
                        throw SourceLost.blame(source, failure);
                    }),
                    transfer::cancel);
        } catch (RuntimeException | OutOfMemoryError e) {
            return new Read(CompletableFuture.failedFuture(SourceLost.blame(source, e)), () -> {});
        }
    }

    @Override
    public CompletableFuture<Integer> check(Duration patience) {
        List<CompletableFuture<Integer>> marks = IntStream.range(0, relays.size())
                .mapToObj(each -> markOf(relays.get(each).relay, polled.select(0, each), patience))
                .toList();
        return CompletableFuture.allOf(marks.toArray(CompletableFuture<?>[]::new))
                .thenApply(_ -> marks.stream()
                        .mapToInt(CompletableFuture::resultNow)
                        .min()
                        .orElse(Fill.FULL));
    }

    private CompletableFuture<Integer> markOf(Relay relay, Tensor words, Duration patience) {
        return start(
                        relay.id(),
                        () -> job.node
                                .batch()
                                .read(relay.header().slice(0, 0, RelayHeader.POLLED_WORDS), words)
                                .submit(patience))
                .end()
                .thenApply(_ -> {
                    if (words.getLong(RelayHeader.STAMP) != relay.stamp()) {
                        ViceroyException overtaken = new ViceroyException(
                                Kind.OVERTAKEN, "the relay has moved on from version " + job.choice.number());
                        throw SourceLost.blame(
                                relay.id(),
                                FailureDetails.at(overtaken, relay.header().owner(), null));
                    }
                    return RelayHeader.mark(words.getLong(RelayHeader.MARK), relay.stamp());
                });
    }

    @Override
    public void close() {
        publishers.forEach(pinned -> pinned.snapshot.close());
        polled.close();
    }
}
