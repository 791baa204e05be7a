package io.viceroy;

import io.viceroy.internal.export.Slots;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;

/**
 * A version that is being filled in its slot, where no reader sees it. The slot starts with whatever it held before.
 * Thread-safe.
 */
public final class Draft implements AutoCloseable {
    private final SlotMemory memory;
    private final Slots slots;
    private final int slot;
    private final long number;
    private volatile boolean ended;

    Draft(SlotMemory memory, int slot, long number) {
        this.memory = memory;
        this.slots = memory.set().slots();
        this.slot = slot;
        this.number = number;
    }

    /** Returns the number that this version will have once it is committed. */
    public long number() {
        return number;
    }

    /**
     * Returns a view to fill, by any means. It is the slot's own memory: every write to it, and every transfer into it,
     * must have ended before the commit.
     */
    public Tensor tensor(String name) {
        checkOpen();
        return memory.slot(slot).view(memory.layout(name));
    }

    /**
     * Fills the slot with the latest version, for a new one that changes only a part.
     *
     * @throws ViceroyException of the kind {@code MISUSE} if no other slot holds the latest version
     */
    public synchronized Draft copyLatest() {
        checkOpen();
        int latest = slots.lastSlot().orElseThrow(() -> Failures.misuse("no other slot holds a version to copy"));
        memory.slot(slot).copyFrom(memory.slot(latest));
        return this;
    }

    /** Makes this the latest version, and ends the draft. It does not wait. */
    public synchronized void commit() {
        checkOpen();
        ended = true;
        slots.commit(slot, number);
    }

    /** Abandons the draft, unless it has been committed. Its number may then be used again. */
    @Override
    public synchronized void close() {
        if (!ended) {
            ended = true;
            slots.abandon();
        }
    }

    private void checkOpen() {
        if (ended) {
            throw new ViceroyException(Kind.CLOSED, "the draft of version " + number + " has ended");
        }
    }
}
