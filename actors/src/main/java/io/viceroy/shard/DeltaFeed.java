package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.delta.RemoteLog;
import io.viceroy.internal.directory.Feed;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.directory.Pace;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.RemoteTensor;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A feed that patches what its sources' logs have of each stretch, and reads only the rest. It keeps behind a publisher that is
 * still making the delta, as a feed keeps behind a relay's fill mark.
 */
final class DeltaFeed implements Feed {
    private final PlannedFeed.Job job;
    private final Catchup catchup;
    private final PlannedFeed feed;

    /** Those whose deltas the reader would take. */
    private final List<OpenSource> sources;

    private final Map<OpenSource, RemoteLog> logs = new ConcurrentHashMap<>();

    /** As the reader last gave it. */
    private volatile Duration patience;

    // For the one check that runs at a time.
    private int relaysSeenAt;
    private int publishersSeenAt;

    private DeltaFeed(
            PlannedFeed.Job job, Catchup catchup, PlannedFeed feed, List<OpenSource> sources, Duration patience) {
        this.job = job;
        this.catchup = catchup;
        this.feed = feed;
        this.sources = sources;
        this.patience = patience;
    }

    /** Returns the feed itself if deltas are of no use. Blocks, and closes the feed if it fails. */
    static Feed around(PlannedFeed feed, PlannedFeed.Job job, Catchup catchup, Duration patience) {
        try {
            List<OpenSource> all = feed.sources();
            List<Boolean> gains = AllRanks.ask(all, source -> source.within(patience, catchup::gainsFrom));
            if (gains.contains(true)) {
                catchup.askFor(suppliers(job).all());
            }
            List<OpenSource> taken = IntStream.range(0, all.size())
                    .filter(each -> catchup.takesAnyDelta() || (catchup.hasBase() && gains.get(each)))
                    .mapToObj(all::get)
                    .filter(source -> !source.isRelay()
                            || DeltaSuppliers.isWorthTaking(job.choice().sent().byteSize(), source.sharding()))
                    .toList();
            DeltaFeed patching = new DeltaFeed(job, catchup, feed, taken, patience);
            patching.openPublishersLogs();
            return patching.logs.isEmpty() && taken.stream().noneMatch(OpenSource::isRelay) ? feed : patching;
        } catch (RuntimeException e) {
            feed.close();
            throw e;
        }
    }

    private static DeltaSuppliers suppliers(PlannedFeed.Job job) {
        return job.geometry()
                .deltaSuppliers(job.choice().holders(), job.destination().sharding());
    }

    private void openPublishersLogs() {
        List<Optional<RemoteTensor>> found = AllRanks.ask(
                sources, source -> source.publisher().flatMap(publisher -> catchup.findLog(publisher, patience)));
        Map<UUID, Integer> withLogs = IntStream.range(0, sources.size())
                .filter(each -> found.get(each).isPresent())
                .boxed()
                .collect(Collectors.toMap(each -> sources.get(each).id(), each -> each));
        if (withLogs.isEmpty()) {
            return;
        }
        for (Publisher picked : suppliers(job).oneForEachPart(withLogs.keySet())) {
            int index = requireNonNull(withLogs.get(picked.id()));
            OpenSource source = sources.get(index);
            logs.put(source, open(source, source.id(), found.get(index).orElseThrow()));
        }
    }

    private RemoteLog open(OpenSource source, UUID run, RemoteTensor log) {
        return catchup.open(run, log, batch -> source.run(batch, patience));
    }

    @Override
    public List<Relay> relays() {
        return feed.relays();
    }

    @Override
    public List<Read> read(int from, int to, Duration limit) {
        patience = limit;
        List<RemoteLog> useful =
                logs.values().stream().filter(RemoteLog::hasChains).toList();
        if (useful.isEmpty()) {
            return feed.read(from, to, limit);
        }
        CompletableFuture<Boolean> end = new CompletableFuture<>();
        AtomicReference<Thread> worker = new AtomicReference<>();
        Futures.completeOn(task -> worker.set(Thread.startVirtualThread(task)), end, () -> {
            readInFull(catchup.patch(job.blocks().between(from, to), useful), limit);
            return true;
        });
        return List.of(new Read(end, requireNonNull(worker.get())::interrupt));
    }

    private void readInFull(List<Piece> rest, Duration limit) {
        if (rest.isEmpty()) {
            return;
        }
        // The stretch is as long as deltas allow, and may take far longer without them.
        long bytes = rest.stream().mapToLong(Piece::byteSize).sum();
        List<Read> reads = feed.read(rest, limit.plus(Pace.slowestTimeFor(bytes)));
        CompletableFuture<Throwable> firstFailure = new CompletableFuture<>();
        Runnable cancel = () -> reads.forEach(read -> read.cancel().run());
        CompletableFuture<?>[] ends = reads.stream()
                .map(read -> read.end().handle((_, cause) -> cause != null && firstFailure.complete(cause)))
                .toArray(CompletableFuture<?>[]::new);
        CompletableFuture<?> _ = firstFailure.thenRun(cancel);
        Futures.awaitOrCancel(CompletableFuture.allOf(ends), cancel);
        if (firstFailure.isDone()) {
            throw new CompletionException(firstFailure.resultNow());
        }
    }

    @Override
    public CompletableFuture<Integer> check(Duration limit) {
        return feed.check(limit).thenCompose(mark -> {
            if (mark <= relaysSeenAt && publishersSeenAt == Fill.FULL) {
                return CompletableFuture.completedFuture(mark);
            }
            CompletableFuture<Integer> indexed = new CompletableFuture<>();
            Futures.completeOn(Thread::startVirtualThread, indexed, () -> refresh(mark));
            return indexed;
        });
    }

    /** A relay has indexed a stretch before its fill mark passes that. */
    private int refresh(int mark) {
        List<OpenSource> stale = sources.stream()
                .filter(source -> source.isRelay()
                        ? mark > relaysSeenAt
                        : publishersSeenAt < Fill.FULL && logs.containsKey(source))
                .toList();
        int indexedTo = AllRanks.ask(stale, this::refresh).stream().reduce(Fill.FULL, Math::min);
        relaysSeenAt = Math.max(relaysSeenAt, mark);
        publishersSeenAt = Math.max(publishersSeenAt, indexedTo);
        return Math.min(mark, publishersSeenAt);
    }

    private int refresh(OpenSource source) {
        source.relaysLog()
                .ifPresent(log -> logs.computeIfAbsent(
                        source, _ -> open(source, job.choice().id().run(), log)));
        RemoteLog log = logs.get(source);
        return log == null ? Fill.FULL : log.refresh();
    }

    @Override
    public void close() {
        feed.close();
    }
}
