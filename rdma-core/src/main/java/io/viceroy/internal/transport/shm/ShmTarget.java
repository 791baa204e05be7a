package io.viceroy.internal.transport.shm;

import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.signal.Atomic;
import io.viceroy.internal.signal.SignalDeclined;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.DirectAccess;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * An export, within this domain's mapping of its slab or of its accelerator's allocation.
 *
 * <p> A direct copy keeps to the {@linkplain ShmChannel channel's
 * protocol}, under a spare word of its flag.
 */
final class ShmTarget implements RemoteRegion, DirectAccess {
    final MemorySegment memory;
    final @Nullable DeviceMemory device;
    final boolean writable;
    final Runnable unmap;
    private final FlagFile.Flag busy;
    private final PeerFlag owner;
    private final Consumer<ShmTarget> release;
    private volatile boolean closed;

    ShmTarget(
            FlagFile.Flag busy,
            PeerFlag owner,
            MemorySegment memory,
            @Nullable DeviceMemory device,
            Access access,
            Runnable unmap,
            Consumer<ShmTarget> release) {
        this.busy = busy;
        this.owner = owner;
        this.unmap = unmap;
        this.release = release;
        this.memory = memory;
        this.device = device;
        writable = access == Access.READ_WRITE;
    }

    @Override
    public @Nullable DirectAccess directAccess() {
        return device == null ? this : null;
    }

    @Override
    public Outcome copy(Direction direction, MemorySegment local, long localAt, long remoteAt, long bytes) {
        boolean writes = direction == Direction.WRITE;
        // The fault of a file that was cut short may be thrown late, so that is left to the channel.
        if ((writes && !writable) || remoteAt < 0 || bytes > memory.byteSize() - remoteAt || local.isMapped()) {
            return Outcome.UNSENT;
        }
        int word = raise();
        if (word == FlagFile.Flag.MAIN) {
            return Outcome.UNSENT;
        }
        try {
            if (closed || !owner.isLowered()) {
                return Outcome.UNSENT;
            }
            if (writes) {
                MemorySegment.copy(local, localAt, memory, remoteAt, bytes);
            } else {
                MemorySegment.copy(memory, remoteAt, local, localAt, bytes);
            }
            VarHandle.acquireFence();
            return owner.isGone() ? cutShort(writes) : Outcome.DONE;
        } catch (IllegalStateException wrappedArenaClosed) {
            return cutShort(writes);
        } finally {
            busy.lower(word);
        }
    }

    @Override
    public boolean can(Ability ability) {
        return ability == Ability.WRITES || (ability == Ability.ATOMICS && device == null);
    }

    @Override
    public long applyAtomic(SignalKind kind, long offset, long operand, long desired) throws SignalDeclined {
        int word = writable && Atomic.fits(memory, offset) ? raise() : FlagFile.Flag.MAIN;
        if (word == FlagFile.Flag.MAIN) {
            throw new SignalDeclined();
        }
        try {
            if (closed || !owner.isLowered()) {
                throw new SignalDeclined();
            }
            long found = Atomic.apply(kind, memory, offset, operand, desired);
            if (owner.isGone()) {
                throw FailureDetails.withUnknownOutcome(
                        new ViceroyException(Kind.PEER_LOST, "the owner has stopped or died"));
            }
            return found;
        } finally {
            busy.lower(word);
        }
    }

    private int raise() {
        try {
            return busy.raiseSpare();
        } catch (IllegalStateException flagFileClosed) {
            return FlagFile.Flag.MAIN;
        }
    }

    private static Outcome cutShort(boolean writes) {
        return writes ? Outcome.LOST : Outcome.UNSENT;
    }

    @Override
    public void close() {
        closed = true;
        release.accept(this);
    }
}
