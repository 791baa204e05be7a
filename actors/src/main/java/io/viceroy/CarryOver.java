package io.viceroy;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.version.VersionedSet;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import java.util.BitSet;
import java.util.List;
import java.util.stream.Stream;

/**
 * Brings the latest version's tensors into a draft's slot. It knows in which tensors each slot differs from the latest
 * version, so one that stops changing is copied into each slot just once. Before the first commit, all tensors count as
 * zeros. For the one open draft.
 */
final class CarryOver {
    private static final int NO_SLOT = -1;
    private static final int ZEROS_BYTES = 1 << 20;

    private final SlotMemory memory;
    private final List<BitSet> differingBySlot;
    private int latestSlot = NO_SLOT;
    private volatile long latestNumber = VersionedSet.NO_VERSION;

    CarryOver(SlotMemory memory) {
        this.memory = memory;
        this.differingBySlot =
                Stream.generate(BitSet::new).limit(memory.slotCount()).toList();
    }

    SlotMemory memory() {
        return memory;
    }

    boolean hasLatest() {
        return latestSlot != NO_SLOT;
    }

    /** Returns the number of the last commit, if there was one. Any thread may ask. */
    long latestNumber() {
        return latestNumber;
    }

    /** Notes that some tensors of a slot may have been written. */
    void changed(int slot, BitSet tensors) {
        differingBySlot.get(slot).or(tensors);
    }

    /** Makes a slot the same as the latest version, but for the tensors that it keeps. */
    void fill(int slot, BitSet kept) {
        BitSet wanted = (BitSet) differingBySlot.get(slot).clone();
        wanted.andNot(kept);
        if (slot == latestSlot && !wanted.isEmpty()) {
            throw misuse(("a draft has overwritten '%s' in the only slot of '%s', so the latest version's is gone:"
                            + " fill it in this draft")
                    .formatted(memory.member(wanted.nextSetBit(0)).name(), memory.setName()));
        }
        wanted.stream().forEach(index -> {
            Layout layout = memory.member(index).layout();
            Tensor tensor = memory.slot(slot).view(layout);
            if (hasLatest()) {
                tensor.copyFrom(memory.slot(latestSlot).view(layout));
            } else {
                zero(tensor);
            }
        });
        differingBySlot.get(slot).andNot(wanted);
    }

    /** Copies zeros in, as a device's memory has no segment to fill. */
    private static void zero(Tensor tensor) {
        Tensor bytes = tensor.bytes();
        for (long start = 0; start < bytes.byteSize(); start += ZEROS_BYTES) {
            int length = (int) Math.min(ZEROS_BYTES, bytes.byteSize() - start);
            bytes.bytes(start, length).copyFrom(new byte[length]);
        }
    }

    /** Notes that a slot has become the latest version, and which tensors are new in it. */
    void committed(int slot, long number, BitSet written) {
        latestNumber = number;
        differingBySlot.forEach(differing -> differing.or(written));
        differingBySlot.get(slot).clear();
        latestSlot = slot;
    }
}
