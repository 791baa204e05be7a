package io.viceroy.internal.delta;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.wire.DType;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BooleanSupplier;

/**
 * Makes the delta between two slots, in the order in which readers fill their memory, so that they follow close behind. It
 * holds neither slot back: when the publisher takes one, the step ends there, and readers get the rest in full.
 */
final class StepEncoder {
    /** Blocks come in an order that is as good as random, so the first few show whether the step pays. */
    private static final int SAMPLED_BLOCKS = 16;

    private static final int BYTES_PER_PATCHED_BYTE = 8;

    /** A version in a slot. */
    static final class Held {
        final int slot;
        final LocalTensor memory;
        final long number;

        /** Set before the first byte is overwritten. */
        volatile boolean isGone;

        Held(int slot, LocalTensor memory, long number) {
            this.slot = slot;
            this.memory = memory;
            this.number = number;
        }

        /** Keeps the slot from being freed during some work. */
        boolean using(BooleanSupplier work) {
            memory.region().retain();
            try {
                return work.getAsBoolean();
            } finally {
                memory.region().release();
            }
        }
    }

    private record Block(int position, SlotBox part, BlockGrid.Cut cut) {}

    private final Deltas node;
    private final UUID run;
    private final Held base;
    private final Held next;
    private final DeltaLog.Step step;
    private final PatchEncoder encoder = new PatchEncoder();
    private long comparedBytes;
    private long patchedBytes;

    StepEncoder(Deltas node, UUID run, Held base, Held next, DeltaLog.Step step) {
        this.node = node;
        this.run = run;
        this.base = base;
        this.next = next;
        this.step = step;
    }

    void encode(List<SlotBox> parts, int blockBytes, Cuts cuts) {
        try (ChunkBuffer before = new ChunkBuffer(node.memory());
                ChunkBuffer after = new ChunkBuffer(node.memory())) {
            for (Block block : inOrder(parts, blockBytes)) {
                step.show(block.position);
                boolean isSampled = comparedBytes >= (long) SAMPLED_BLOCKS * blockBytes;
                if (isSampled && patchedBytes < comparedBytes / BYTES_PER_PATCHED_BYTE) {
                    return;
                }
                for (Box chunk : cuts.chunks(block.part.global(), block.cut.box())) {
                    if (!base.using(() -> next.using(() -> encode(block, chunk, before, after)))) {
                        return;
                    }
                }
            }
        }
    }

    private static List<Block> inOrder(List<SlotBox> parts, int blockBytes) {
        return parts.stream()
                .flatMap(part -> BlockGrid.cut(part.global(), part.box(), blockBytes).stream()
                        .map(cut -> new Block(BlockGrid.position(part.tensor(), cut.index()), part, cut)))
                .sorted(Comparator.comparingInt(Block::position))
                .toList();
    }

    /** Returns whether the step can go on. */
    private boolean encode(Block block, Box box, ChunkBuffer before, ChunkBuffer after) {
        SlotBox part = block.part;
        DType dtype = part.inSlot().dtype();
        int bytes = (int) box.byteSize(dtype);
        MemorySegment now = after.wordsOf(chunkIn(next, part, box));
        Optional<byte[]> patch =
                encoder.encode(before.wordsOf(chunkIn(base, part, box)), now, bytes, Patches.unitShift(dtype));
        long ofBytes = Checksums.ofBytes(now.asSlice(0, bytes));
        // A checksum of bytes that a later draft has written would vouch for a mixture.
        VarHandle.acquireFence();
        if (base.isGone || next.isGone) {
            return false;
        }
        comparedBytes += bytes;
        if (patch.isEmpty()) {
            return true;
        }
        patchedBytes += bytes;
        long name = Checksums.ofName(part.tensor());
        int blockKey = Checksums.blockKey(name, block.cut.index());
        long checksum = Checksums.ofChunk(ofBytes, run, next.number, name, box);
        return step.add(
                new Chunk(blockKey, box, base.number, next.number, 0, patch.get().length, checksum), patch.get());
    }

    private LocalTensor chunkIn(Held version, SlotBox part, Box box) {
        return LocalTensor.of(box.in(version.memory.view(part.inSlot()), part.box()), node.memory());
    }
}
