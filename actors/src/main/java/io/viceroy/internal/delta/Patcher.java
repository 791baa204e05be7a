package io.viceroy.internal.delta;

import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Brings blocks of a reader from its base to one version, with the chunks that some logs have. A chunk is patched in a buffer,
 * and reaches the destination only if its checksum is right. Several threads may patch different blocks at once.
 */
public final class Patcher {
    /** For one call. What would need more is read in full. */
    private static final int MAX_PATCH_BYTES = 64 << 20;

    /**
     * What a reader holds of one block.
     *
     * @param dtype the version's, from which the tensors may be cast
     * @param shard the box that both tensors hold, which may be one and the same
     */
    public record Block(String tensor, DType dtype, BlockGrid.Cut cut, Box shard, Tensor base, Tensor destination) {}

    private record Choice(int block, RemoteLog log, RemoteLog.Chain chain) {}

    private final Deltas node;
    private final long number;
    private final RelayedDeltas.@Nullable Step relayed;

    /** @param relayed takes the chunks that prove right, if the reader is a relay */
    public Patcher(Deltas node, long number, RelayedDeltas.@Nullable Step relayed) {
        this.node = node;
        this.number = number;
        this.relayed = relayed;
    }

    /** Returns the boxes of each block that now hold the version. This blocks, and an interrupt ends it. */
    public List<List<Box>> patch(List<Block> blocks, List<RemoteLog> logs) {
        List<List<Box>> patched =
                Stream.<List<Box>>generate(ArrayList::new).limit(blocks.size()).toList();
        Map<RemoteLog, List<Choice>> byLog = choose(blocks, logs);
        if (byLog.isEmpty()) {
            return patched;
        }
        try (ChunkBuffer buffer = new ChunkBuffer(node.memory())) {
            byLog.forEach((log, choices) -> log.fetch(choices.stream()
                            .flatMap(choice -> choice.chain.links().stream())
                            .toList())
                    .ifPresent(patches -> choices.stream()
                            .filter(choice -> apply(blocks.get(choice.block), choice, patches, buffer))
                            .forEach(choice -> patched.get(choice.block)
                                    .add(choice.chain.last().box()))));
        }
        return patched;
    }

    private static Map<RemoteLog, List<Choice>> choose(List<Block> blocks, List<RemoteLog> logs) {
        Map<RemoteLog, List<Choice>> byLog = new LinkedHashMap<>();
        List<RemoteLog> inTurn = new ArrayList<>(logs);
        // Relays of the same boxes share the load, and each gives a stretch's patches in few pieces.
        Collections.shuffle(inTurn);
        long patchBytes = 0;
        for (int index = 0; index < blocks.size(); index++) {
            Block block = blocks.get(index);
            int key = Checksums.blockKey(Checksums.ofName(block.tensor), block.cut.index());
            List<Box> taken = new ArrayList<>();
            for (RemoteLog log : inTurn) {
                for (RemoteLog.Chain chain : log.chainsOf(key)) {
                    Box box = chain.last().box();
                    if (patchBytes < MAX_PATCH_BYTES
                            && fits(box, block)
                            && taken.stream().noneMatch(box::overlaps)) {
                        taken.add(box);
                        patchBytes += chain.links().stream()
                                .mapToInt(Chunk::patchLength)
                                .sum();
                        byLog.computeIfAbsent(log, _ -> new ArrayList<>()).add(new Choice(index, log, chain));
                    }
                }
            }
        }
        return byLog;
    }

    private static boolean fits(Box chunk, Block block) {
        DType dtype = block.dtype;
        int last = chunk.rank() - 1;
        return block.cut.box().contains(chunk)
                && chunk.byteSize(dtype) <= Chunk.MAX_BYTES
                && (chunk.equals(block.shard)
                        || LongStream.of(chunk.start(last), chunk.size(last), block.shard.size(last))
                                .allMatch(elements -> elements * dtype.bits() % Byte.SIZE == 0));
    }

    @SuppressWarnings("ThreadPriorityCheck") // A service's virtual threads may be waiting for this one's carrier.
    private boolean apply(Block block, Choice choice, FetchedPatches patches, ChunkBuffer buffer) {
        Thread.yield();
        if (Thread.currentThread().isInterrupted()) {
            throw Failures.interrupted();
        }
        Chunk last = choice.chain.last();
        buffer.load(last.box().in(block.base, block.shard), block.dtype);
        boolean isWellFormed = choice.chain.links().stream().allMatch(link -> patches.apply(link, buffer, block.dtype));
        long ofBytes = buffer.checksum();
        long name = Checksums.ofName(block.tensor);
        if (!isWellFormed
                || Checksums.ofChunk(ofBytes, choice.log.run(), number, name, last.box()) != last.checksum()) {
            node.counters().add(Counter.DELTA_MISMATCHES, 1);
            return false;
        }
        buffer.store(last.box().in(block.destination, block.shard));
        if (relayed != null) {
            relayed.add(choice.chain, patches, ofBytes, name);
        }
        return true;
    }
}
