package io.viceroy.shard;

import io.viceroy.Batch;
import io.viceroy.Deadline;
import io.viceroy.internal.delta.RemoteLog;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.internal.snapshot.ShardHook;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Patches a destination with the deltas of a list of ranks. For one thread at a time. */
final class ListedDeltas {
    private static final long STRETCH_BYTES = 64 << 20;
    private static final Duration POLL = Duration.ofMillis(1);

    private final LocalShards destination;
    private final List<Publisher> ranks;
    private final Sources index;
    private final List<Publisher> suppliers;
    private final Sharding sent;
    private final int blockBytes;
    private @Nullable List<Publisher> gainful;
    private @Nullable Blocks blocks;

    /** @param suppliers those of the ranks from which the destination reads */
    ListedDeltas(LocalShards destination, List<Publisher> ranks, Sources index, List<Publisher> suppliers) {
        this.destination = destination;
        this.ranks = ranks;
        this.index = index;
        this.suppliers = suppliers;
        Sharding model =
                Sharding.wholeOf(ranks.stream().map(Publisher::sharding).toList());
        this.sent = destination.sharding().asSentBy(model);
        this.blockBytes = Blocks.sizeFor(model);
    }

    Catchup catchup(String name, long number) {
        // Only relays need the run, and this reader is none.
        return new Catchup(
                new VersionId(new UUID(0, 0), number, blockBytes), sent, destination, destination.base(name), null);
    }

    /** Returns what is left to read in full, or nothing if that is all of the destination. Runs under the thread's deadline. */
    Optional<List<Piece>> patch(Catchup catchup) {
        List<RemoteLog> logs = openLogs(catchup);
        List<Piece> rest = new ArrayList<>();
        int from = 0;
        for (int indexed = 0; from < Fill.FULL; ) {
            if (from == indexed) {
                indexed = awaitMarkAbove(from, logs);
            }
            if (indexed == Fill.FULL && from == 0 && logs.stream().noneMatch(RemoteLog::hasChains)) {
                return Optional.empty();
            }
            int to = Math.min(indexed, blocks().stretchEnd(from, STRETCH_BYTES));
            rest.addAll(catchup.patch(blocks().between(from, to), logs));
            from = to;
        }
        return rest.stream().mapToLong(Piece::byteSize).sum() < sent.byteSize() ? Optional.of(rest) : Optional.empty();
    }

    private List<RemoteLog> openLogs(Catchup catchup) {
        if (gainful == null) {
            gainful = pickGainful(catchup);
        }
        catchup.askFor(gainful);
        if (!catchup.hasBase()) {
            return List.of();
        }
        Deadline deadline = Deadline.current().orElseThrow();
        return gainful.stream()
                .flatMap(
                        rank -> catchup
                                .findLog(rank, deadline.remaining())
                                .map(log -> catchup.open(rank.id(), log, Batch::run))
                                .stream())
                .toList();
    }

    private List<Publisher> pickGainful(Catchup catchup) {
        List<Boolean> gains = AllRanks.ask(suppliers, rank -> catchup.gainsFrom(ShardHook.STAMPS.of(rank.versions())));
        Set<UUID> candidates = IntStream.range(0, gains.size())
                .filter(gains::get)
                .mapToObj(each -> suppliers.get(each).id())
                .collect(Collectors.toSet());
        return candidates.isEmpty()
                ? List.of()
                : new DeltaSuppliers(ranks, index.replicaSets(destination.sharding())).oneForEachPart(candidates);
    }

    private static int awaitMarkAbove(int mark, List<RemoteLog> logs) {
        while (true) {
            int lowest = AllRanks.ask(logs, RemoteLog::refresh).stream().reduce(Fill.FULL, Math::min);
            if (lowest > mark) {
                return lowest;
            }
            LockSupport.parkNanos(POLL.toNanos());
        }
    }

    private Blocks blocks() {
        if (blocks == null) {
            blocks = new Blocks(sent, blockBytes);
        }
        return blocks;
    }
}
