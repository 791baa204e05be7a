package io.viceroy;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.engine.Copy;
import io.viceroy.internal.engine.Plan;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.session.Signal;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.internal.transport.Direction;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads and writes, across tensors and peers, that run as one transfer. Each part is checked as it is added and its
 * indexes are copied, so a batch is prepared once and may run any number of times. Thread-safe.
 *
 * <p>The parts are unordered. If some fail, the others go on, and {@link
 * io.viceroy.wire.ViceroyException#failedParts} says which. Closing a tensor of the batch, like cancelling,
 * ends all of it.
 */
public final class Batch {
    private record Notification(RemoteTensor export, long tag) {}

    private final Node node;
    private final List<Copy> copies = new ArrayList<>();
    private final Signaller signaller;
    private volatile List<Notification> notifications = List.of();
    private @Nullable Plan plan;

    Batch(Node node, Signaller signaller) {
        this.node = node;
        this.signaller = signaller;
    }

    /** Adds a read. The tensor stays the caller's, and must be open whenever the batch runs. */
    public Batch read(RemoteTensor source, Tensor destination) {
        return add(Direction.READ, destination, null, source, null);
    }

    /** Adds a write, which takes what the source holds at each run. */
    public Batch write(Tensor source, RemoteTensor destination) {
        return add(Direction.WRITE, source, null, destination, null);
    }

    /** Reads the given rows, which may repeat, into the destination's rows in order. */
    public Batch gather(RemoteTensor source, long[] rows, Tensor destination) {
        return add(Direction.READ, destination, null, source, requireNonNull(rows, "rows"));
    }

    /** Writes the source's rows in order into the given rows. Each byte of a row given twice comes from either. */
    public Batch scatter(Tensor source, RemoteTensor destination, long[] rows) {
        return add(Direction.WRITE, source, null, destination, requireNonNull(rows, "rows"));
    }

    /** Reads each source row into the destination row at the same position. Null means all rows in order. */
    public Batch read(
            RemoteTensor source, long @Nullable [] sourceRows, Tensor destination, long @Nullable [] destinationRows) {
        return add(Direction.READ, destination, destinationRows, source, sourceRows);
    }

    /** Writes each source row into the destination row at the same position. Null means all rows in order. */
    public Batch write(
            Tensor source, long @Nullable [] sourceRows, RemoteTensor destination, long @Nullable [] destinationRows) {
        return add(Direction.WRITE, source, sourceRows, destination, destinationRows);
    }

    private synchronized Batch add(
            Direction direction,
            Tensor tensor,
            long @Nullable [] localRows,
            RemoteTensor handle,
            long @Nullable [] remoteRows) {
        boolean isRead = direction == Direction.READ;
        requireNonNull(handle, isRead ? "source" : "destination");
        requireNonNull(tensor, isRead ? "destination" : "source");
        copies.add(new Copy().set(direction, LocalTensor.of(tensor, node.memory()), localRows, handle, remoteRows));
        plan = null;
        return this;
    }

    /**
     * Has each run end with a {@linkplain Viceroy#sendNotification notification}, which is sent only if every part has
     * succeeded. If it then fails, the run fails with no failed parts.
     */
    public synchronized Batch thenNotify(RemoteTensor export, long tag) {
        Signal.checkWritable(requireNonNull(export, "export"));
        List<Notification> more = new ArrayList<>(notifications);
        more.add(new Notification(export, tag));
        notifications = more;
        return this;
    }

    /** Runs the batch and waits for its end. */
    public void run() {
        runWithin(null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public void run(Duration deadline) {
        runWithin(deadline);
    }

    private void runWithin(@Nullable Duration limit) {
        List<Notification> after = notifications;
        Deadline deadline = after.isEmpty() ? null : Deadline.ofCall(limit);
        node.engine().run(plan(), Deadline.timeForCall(limit));
        if (after.size() == 1) {
            Notification only = after.getFirst();
            signaller.await(SignalKind.NOTIFICATION, only.export, only.tag, 0, Deadline.timeLeft(deadline));
        } else if (!after.isEmpty()) {
            startAll(after, deadline).await();
        }
    }

    /** Starts the batch and returns at once. */
    public Transfer submit() {
        return submitWithin(null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public Transfer submit(Duration deadline) {
        return submitWithin(deadline);
    }

    private Transfer submitWithin(@Nullable Duration limit) {
        List<Notification> after = notifications;
        Deadline deadline = Deadline.ofCall(limit);
        Transfer parts = new Transfer(node.engine().submit(plan(), Deadline.timeForCall(limit)));
        return after.isEmpty() ? parts : parts.then(() -> startAll(after, deadline));
    }

    private Transfer startAll(List<Notification> after, @Nullable Deadline deadline) {
        return signaller.startAll(
                after.stream()
                        .map(each -> Signal.notification(each.export, each.tag))
                        .toList(),
                Deadline.timeLeft(deadline));
    }

    private synchronized Plan plan() {
        if (plan == null) {
            plan = Plan.ofBatch(copies);
        }
        return plan;
    }
}
