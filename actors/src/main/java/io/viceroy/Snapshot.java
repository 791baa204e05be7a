package io.viceroy;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.snapshot.PinnedSlot;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.transport.Direction;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * One version of some {@link RemoteVersions}. Every read that succeeds has bytes of that version alone. Thread-safe.
 *
 * <p>While it is open, the owner spares its slot if it can, and else waits for its patience. After that the reader is
 * overtaken: reads fail with a {@link ViceroyException} of the kind {@code OVERTAKEN}, and as after any failed read their
 * destinations are undefined. What was read before stays good. For many reads at once, see {@link SnapshotBatch}.
 */
public final class Snapshot implements AutoCloseable {
    static {
        ShardHook.UNPIN.provide(Snapshot.class, snapshot -> snapshot.unpin);
        ShardHook.SLOT.provide(Snapshot.class, Snapshot::pinnedSlot);
    }

    private final RemoteVersions source;
    private final Node node;
    private final Message.Pinned version;
    private final RemoteTensor stamp;
    private final Runnable unpin;
    private volatile boolean overtaken;
    private volatile boolean closed;

    Snapshot(RemoteVersions source, Message.Pinned version, RemoteTensor stamp, Runnable unpin) {
        this.source = source;
        this.node = source.node();
        this.version = version;
        this.stamp = stamp;
        this.unpin = unpin;
    }

    /** Returns the number that the owner gave this version. */
    public long number() {
        return version.number();
    }

    /** Returns the set of which this is a version. */
    public RemoteVersions source() {
        return source;
    }

    /** Reads the tensor of that name into a new tensor that the caller closes. */
    public Tensor read(String name) {
        return read(source.tensor(name));
    }

    /** Reads a tensor, or a view of one, into a new tensor that the caller closes. */
    public Tensor read(VersionedTensor tensor) {
        requireNonNull(tensor, "tensor");
        Tensor destination = node.memory().allocate(Layout.of(tensor.dtype(), tensor.shape()));
        try {
            read(tensor, destination);
            return destination;
        } catch (RuntimeException e) {
            destination.close();
            throw e;
        }
    }

    /** Reads a tensor of this version. After a failure, the destination's contents are undefined. */
    public void read(VersionedTensor tensor, Tensor destination) {
        fetch(tensor, null, destination, null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public void read(VersionedTensor tensor, Tensor destination, Duration deadline) {
        fetch(tensor, null, destination, Deadline.checked(deadline));
    }

    /** Reads the given rows, which may repeat, into the destination's rows in order. */
    public void gather(VersionedTensor tensor, long[] rows, Tensor destination) {
        fetch(tensor, requireNonNull(rows, "rows"), destination, null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public void gather(VersionedTensor tensor, long[] rows, Tensor destination, Duration deadline) {
        fetch(tensor, requireNonNull(rows, "rows"), destination, Deadline.checked(deadline));
    }

    private void fetch(VersionedTensor tensor, long @Nullable [] rows, Tensor destination, @Nullable Duration limit) {
        requireNonNull(tensor, "tensor");
        requireNonNull(destination, "destination");
        if (!tensor.source().id().equals(source.id())) {
            throw source.failure(Kind.MISUSE, "this snapshot has no " + tensor);
        }
        checkReadable();
        Deadline deadline = Deadline.ofCall(limit);
        LocalTensor local = LocalTensor.of(destination, node.memory());
        LocalTensor seen = node.stampBuffers().borrow();
        try {
            if (!node.engine()
                    .readAndThenWord(local, tensor.in(slot()), rows, seen, stamp, Deadline.timeLeft(deadline))) {
                node.engine().run(Direction.READ, seen, stamp, null, Deadline.timeLeft(deadline));
            }
            checkStamp(seen);
        } finally {
            node.stampBuffers().giveBack(seen);
        }
    }

    private PinnedSlot pinnedSlot() {
        return new PinnedSlot(
                tensor -> ((VersionedTensor) tensor).in(slot()), stamp.reshape(DType.I64, 1), version.stamp());
    }

    int slot() {
        return version.slot();
    }

    RemoteTensor stamp() {
        return stamp;
    }

    /** Throws unless the slot's stamp, read after the last byte, shows that the owner had not begun to overwrite it. */
    void checkStamp(Tensor seen) {
        if (seen.getLong() != version.stamp()) {
            overtaken = true;
            throw overtaken();
        }
        source.noteRead();
    }

    void checkReadable() {
        if (closed) {
            throw source.failure(Kind.CLOSED, "the snapshot of version " + number() + " is closed");
        }
        if (overtaken) {
            throw overtaken();
        }
    }

    private ViceroyException overtaken() {
        return source.failure(
                Kind.OVERTAKEN,
                "version " + number() + " was overtaken by a newer one, so the destination is undefined");
    }

    /** Lets the owner have the slot, and returns at once. Closing twice is fine. */
    @Override
    public void close() {
        closed = true;
        unpin.run();
    }

    @Override
    public String toString() {
        return "version " + number() + " of '" + source.name() + "' on " + source.owner();
    }
}
