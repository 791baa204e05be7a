package io.viceroy;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.WriteLease;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.BitSet;
import java.util.concurrent.CompletableFuture;

/**
 * A version that is being filled in its slot, where no reader sees it. The tensors that it does not ask for are those of
 * the latest version, or zeros if there is none. Thread-safe.
 */
public final class Draft implements AutoCloseable {
    static {
        ShardHook.COMMIT_RESTORED.provide(Draft.class, draft -> () -> draft.commit(true));
    }

    private final PublishedSet set;
    private final SlotMemory memory;
    private final CarryOver carryOver;
    private final int slot;
    private final long number;
    private final WriteLease lease;
    private final LocalTensor leased;
    private final BitSet asked = new BitSet();
    private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    private volatile boolean isAbandoned;

    Draft(PublishedSet set, CarryOver carryOver, int slot, long number) {
        this.set = set;
        this.memory = carryOver.memory();
        this.carryOver = carryOver;
        this.slot = slot;
        this.number = number;
        this.lease = new WriteLease(memory.slot(slot).region(), toString());
        this.leased = memory.slot(slot).under(lease);
    }

    /** Returns the number that this version will have once it is committed. */
    public long number() {
        return number;
    }

    /**
     * Returns a view to fill, by any means. It is the slot's own memory, and starts with whatever that held: fill all of
     * it, or call {@link #copyLatest} first. Once the draft has ended, the view refuses writes, the segments and buffers
     * that it has given are closed, and its writable exports are dropped.
     */
    public synchronized Tensor tensor(String name) {
        checkOpen();
        SlotMemory.Member member = memory.member(name);
        asked.set(member.index());
        return leased.view(member.layout());
    }

    /**
     * Fills the slot with the latest version, for a new one that changes only a part of some tensor.
     *
     * @throws ViceroyException of the kind {@code MISUSE} if there is none, or if a draft has overwritten its only slot
     */
    public synchronized Draft copyLatest() {
        checkOpen();
        if (!carryOver.hasLatest()) {
            throw Failures.misuse("no other slot holds a version to copy");
        }
        carryOver.changed(slot, asked);
        carryOver.fill(slot, new BitSet());
        return this;
    }

    /**
     * Copies in what the draft has not asked for, makes this the latest version, and ends the draft. It waits for no reader,
     * and for no kernel: on a device, call {@link Tensor#awaitStream} first.
     *
     * @throws ViceroyException of the kind {@code MISUSE} if a transfer or copy into the draft is running, or if an abandoned
     *     draft has overwritten, in a set's only slot, a tensor that this one has not asked for. The draft stays open.
     */
    public void commit() {
        commit(false);
    }

    private synchronized void commit(boolean restored) {
        checkOpen();
        set.checkOpen();
        if (restored
                && !carryOver.hasLatest()
                && asked.cardinality() < memory.names().size()) {
            throw Failures.misuse("a restored version needs every tensor, but this one lacks '%s'"
                    .formatted(memory.member(asked.nextClearBit(0)).name()));
        }
        carryOver.fill(slot, asked);
        // Readers and later drafts copy from a device by its own engines, which must see what transfers have brought.
        leased.acquire();
        lease.endIfIdle();
        carryOver.committed(slot, number, asked);
        ended.complete(true);
        set.commit(slot, number, restored);
    }

    /**
     * Abandons the draft, unless it has been committed. Its number may then be used again. This waits for the transfers
     * into the draft, which would otherwise land in the next.
     */
    @Override
    public synchronized void close() {
        if (!ended.isDone()) {
            isAbandoned = true;
            lease.end();
            carryOver.changed(slot, asked);
            ended.complete(true);
            set.abandon();
        }
    }

    /** Abandons the draft without blocking. The set's next draft waits for the rest, or reports what stands in its way. */
    void startClosing() {
        isAbandoned = true;
    }

    CompletableFuture<?> ending() {
        return ended;
    }

    /** Closes a draft that was abandoned but could not be closed then, as nobody may have it any more. */
    void finishClosing() {
        if (isAbandoned) {
            close();
        }
    }

    private void checkOpen() {
        if (ended.isDone() || isAbandoned) {
            throw new ViceroyException(Kind.CLOSED, this + " has ended");
        }
    }

    @Override
    public String toString() {
        return "the draft of version " + number + " of '" + set.name() + "'";
    }
}
