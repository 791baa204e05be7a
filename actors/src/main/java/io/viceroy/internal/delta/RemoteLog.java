package io.viceroy.internal.delta;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.directory.Fill;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * What a reader has seen of one source's log, and can use to go from its base to one version. One thread at a time refreshes
 * it, while others take chains and patches.
 */
public final class RemoteLog {
    private static final int MAX_TORN_READS = 8;
    private static final int MAX_INDEX_BYTES = 256 << 20;

    /** An encoder whose mark stands still for this long is starved, and its step is not worth the wait. */
    private static final long STALL_NANOS = Duration.ofSeconds(2).toNanos();

    public record Span(long start, int length) {}

    /** The way to the log's bytes. */
    public interface Reads {
        /** Reads spans one after another into an array, and returns false if the log is gone. This blocks. */
        boolean read(List<Span> spans, byte[] into);
    }

    /** The patches that take one box from the base to the version, in order. */
    record Chain(List<Chunk> links) {
        Chunk last() {
            return links.getLast();
        }
    }

    private record Link(int blockKey, Box box, long to) {}

    private final UUID run;
    private final long logBytes;
    private final Reads reads;
    private final long base;
    private final long number;
    private final Map<Link, Chunk> links = new HashMap<>();
    private final Map<Integer, List<Chain>> chains = new ConcurrentHashMap<>();
    private volatile @Nullable Ring patches;
    private long indexRead = -1;
    private int mark;
    private long markNanos = System.nanoTime();

    /** @param run what the source ties its checksums to */
    public RemoteLog(UUID run, long logBytes, Reads reads, long base, long number) {
        this.run = run;
        this.logBytes = logBytes;
        this.reads = reads;
        this.base = base;
        this.number = number;
    }

    UUID run() {
        return run;
    }

    /** Reads the index's new entries, and returns the fill mark below which no more are worth waiting for. */
    public int refresh() {
        int seen = readHeader().map(this::follow).orElse(Fill.FULL);
        if (seen > mark) {
            mark = seen;
            markNanos = System.nanoTime();
        } else if (System.nanoTime() - markNanos > STALL_NANOS) {
            mark = Fill.FULL;
        }
        return mark;
    }

    private Optional<LogHeader> readHeader() {
        byte[] bytes = new byte[LogHeader.BYTES];
        for (int tries = 0;
                tries < MAX_TORN_READS
                        && logBytes > bytes.length
                        && reads.read(List.of(new Span(0, bytes.length)), bytes);
                tries++) {
            Optional<LogHeader> header = LogHeader.decode(bytes, logBytes);
            if (header.isPresent()) {
                return header;
            }
        }
        return Optional.empty();
    }

    private int follow(LogHeader header) {
        List<LogHeader.Step> steps =
                header.steps().stream().filter(step -> step.to() > base).toList();
        if (steps.stream().noneMatch(step -> step.to() == number)
                || steps.getFirst().from() > base) {
            return Fill.FULL;
        }
        long start = Math.max(indexRead, steps.getFirst().indexStart());
        long length = header.indexEnd() - start;
        if (length < 0 || length > Math.min(header.indexCapacity(), MAX_INDEX_BYTES)) {
            return Fill.FULL;
        }
        patches = header.patches(logBytes);
        byte[] index = new byte[(int) length];
        Optional<List<Chunk>> chunks = length == 0 || reads.read(header.index().spans(start, index.length), index)
                ? Chunk.decodeAll(index)
                : Optional.empty();
        indexRead = header.indexEnd();
        chunks.ifPresent(all -> all.forEach(this::add));
        return chunks.isPresent() && steps.getLast().to() == number ? header.mark() : Fill.FULL;
    }

    /** A box's earlier steps come earlier in the index. */
    private void add(Chunk chunk) {
        if (chunk.from() >= chunk.to()
                || chunk.patchLength() > requireNonNull(patches).capacity()) {
            return;
        }
        if (chunk.to() < number) {
            links.put(new Link(chunk.blockKey(), chunk.box(), chunk.to()), chunk);
        } else if (chunk.to() == number) {
            chainTo(chunk)
                    .ifPresent(chain -> chains.computeIfAbsent(chunk.blockKey(), _ -> new CopyOnWriteArrayList<>())
                            .add(chain));
        }
    }

    private Optional<Chain> chainTo(Chunk last) {
        List<Chunk> backwards = new ArrayList<>(1);
        for (Chunk link = last;
                link != null && backwards.size() < LogHeader.MAX_STEPS;
                link = links.get(new Link(last.blockKey(), last.box(), link.from()))) {
            backwards.add(link);
            if (link.from() == base) {
                return Optional.of(new Chain(backwards.reversed()));
            }
        }
        return Optional.empty();
    }

    List<Chain> chainsOf(int blockKey) {
        return chains.getOrDefault(blockKey, List.of());
    }

    public boolean hasChains() {
        return !chains.isEmpty();
    }

    Optional<FetchedPatches> fetch(List<Chunk> chunks) {
        return FetchedPatches.read(reads, requireNonNull(patches), chunks);
    }
}
