package io.viceroy.internal.version;

import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Placement;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;

/**
 * What never changes about a versioned set.
 *
 * @param stamps a handle to one {@code I64} for each slot. Its id is also the set's.
 * @param stampMemory the tensor behind that handle
 * @param slots a handle to each, or none if the set is lent
 * @param tensors where each lies in those slots
 * @param lent a handle to each tensor that the publisher lends, under its name. Together they are the set's only slot.
 */
public record VersionedSet(
        String name,
        RemoteTensor stamps,
        Tensor stampMemory,
        List<RemoteTensor> slots,
        List<Placement> tensors,
        List<RemoteTensor> lent) {
    /** The number of no version. */
    public static final long NO_VERSION = -1;

    /** Describes a set whose slots the node has allocated. */
    public VersionedSet(
            String name, RemoteTensor stamps, Tensor stampMemory, List<RemoteTensor> slots, List<Placement> tensors) {
        this(name, stamps, stampMemory, slots, tensors, List.of());
    }

    public UUID id() {
        return stamps.id();
    }

    public boolean isLent() {
        return slots.isEmpty();
    }

    int slotCount() {
        return isLent() ? 1 : slots.size();
    }

    /** Returns one page of the set's description. */
    public Message.Description describe(long request, int from) {
        int count = isLent() ? lent.size() : tensors.size();
        int to = Math.min(from + Protocol.MAX_ITEMS, count);
        int start = Math.min(from, to);
        return isLent()
                ? new Message.DescribedLent(request, stamps, lent.subList(start, to), to < count)
                : new Message.Described(request, stamps, slots, tensors.subList(start, to), to < count);
    }

    /** Gives a slot a new stamp and returns it. From then on, no reader accepts bytes of the version that was there. */
    public long changeStamp(int slot) {
        // Stamps are random: a transport may read one a byte at a time, and a blend of two counts can be an older
        // count.
        long stamp = ThreadLocalRandom.current().nextLong();
        stampMemory.setLong(stamp, slot);
        VarHandle.fullFence();
        return stamp;
    }

    /** Returns what a reader is told of a set that is no longer there. */
    public static ViceroyException gone() {
        return new ViceroyException(Kind.STALE_HANDLE, "the owner has closed these versions, or has restarted");
    }

    /** Returns what the publisher is told once it has closed the set. */
    public ViceroyException closed() {
        return new ViceroyException(Kind.CLOSED, "the versions of '" + name + "' are closed");
    }
}
