package io.viceroy.internal.python;

import io.viceroy.Batch;
import io.viceroy.Deadline;
import io.viceroy.Explanation;
import io.viceroy.Export;
import io.viceroy.Peer;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A node's calls, shaped so that each of Python's crosses into Java once. No name is overloaded. Thread-safe.
 *
 * <p>The local side of a transfer is three arguments: a {@link Tensor}, or an {@link ArrayForm} that is wrapped for this
 * call alone; the form's address; and the CUDA stream to wait for. A negative timeout is none.
 */
public final class NodeCalls {
    private final Viceroy node;

    public NodeCalls(Viceroy node) {
        this.node = node;
    }

    public Tensor wrap(ArrayForm form, long address) {
        return form.wrap(node, address);
    }

    /** @param rows null for all */
    public void read(
            RemoteTensor source,
            long @Nullable [] rows,
            boolean casts,
            Object local,
            long address,
            long stream,
            long timeoutNanos) {
        using(local, address, stream, timeoutNanos, tensor -> {
            Tensor destination = casts ? tensor.casting() : tensor;
            if (rows == null) {
                node.read(source, destination);
            } else {
                node.gather(source, rows, destination);
            }
            if (isOnDevice(tensor)) {
                tensor.acquire();
            }
        });
    }

    /** The commonest {@link #read}, on the host, as each argument costs Python time. */
    public void readAll(RemoteTensor source, Object local, long address) {
        read(source, null, false, local, address, 0, -1);
    }

    /** @param rows null for all */
    public void write(
            RemoteTensor destination,
            long @Nullable [] rows,
            Object local,
            long address,
            long stream,
            long timeoutNanos) {
        using(local, address, stream, timeoutNanos, source -> {
            if (rows == null) {
                node.write(source, destination);
            } else {
                node.scatter(source, destination, rows);
            }
        });
    }

    /** The commonest {@link #write}. */
    public void writeAll(RemoteTensor destination, Object local, long address) {
        write(destination, null, local, address, 0, -1);
    }

    private void using(Object local, long address, long stream, long timeoutNanos, Consumer<Tensor> transfer) {
        Tensor tensor = local instanceof ArrayForm form ? wrap(form, address) : (Tensor) local;
        try {
            if (isOnDevice(tensor)) {
                tensor.awaitStream(stream);
            }
            if (timeoutNanos < 0) {
                transfer.accept(tensor);
            } else {
                Deadline.in(Duration.ofNanos(timeoutNanos)).run(() -> transfer.accept(tensor));
            }
        } finally {
            if (local instanceof ArrayForm) {
                tensor.close();
            }
        }
    }

    private static boolean isOnDevice(Tensor tensor) {
        return !tensor.device().equals(Device.HOST);
    }

    /** @param onDevices the batch's tensors on devices, each with the stream to wait for */
    public void run(Batch batch, Tensor[] onDevices, long[] streams, long timeoutNanos) {
        for (int each = 0; each < onDevices.length; each++) {
            onDevices[each].awaitStream(streams[each]);
        }
        try {
            if (timeoutNanos < 0) {
                batch.run();
            } else {
                batch.run(Duration.ofNanos(timeoutNanos));
            }
        } catch (ViceroyException e) {
            // Some parts may have succeeded. A batch whose tensor was closed has none to show.
            if (e.kind() != ViceroyException.Kind.CLOSED) {
                Stream.of(onDevices).forEach(Tensor::acquire);
            }
            throw e;
        }
        Stream.of(onDevices).forEach(Tensor::acquire);
    }

    public RemoteTensor lookup(Peer peer, String name, long timeoutNanos) {
        return within(timeoutNanos, () -> peer.lookup(name));
    }

    public List<RemoteTensor> list(Peer peer, long timeoutNanos) {
        return within(timeoutNanos, peer::list);
    }

    public Map<String, Long> stats(Peer peer, long timeoutNanos) {
        return within(timeoutNanos, peer::stats);
    }

    public Explanation explain(RemoteTensor handle, long timeoutNanos) {
        return within(timeoutNanos, () -> node.explain(handle));
    }

    public void sendNotification(RemoteTensor export, long tag, long timeoutNanos) {
        boolean _ = within(timeoutNanos, () -> {
            node.sendNotification(export, tag);
            return true;
        });
    }

    public void awaitNotifications(Export export, long tag, long count, long timeoutNanos) {
        export.awaitNotifications(tag, count, Duration.ofNanos(timeoutNanos));
    }

    public long fetchAndAdd(RemoteTensor word, long addend, long timeoutNanos) {
        return within(timeoutNanos, () -> node.fetchAndAdd(word, addend));
    }

    public long compareAndSwap(RemoteTensor word, long expected, long desired, long timeoutNanos) {
        return within(timeoutNanos, () -> node.compareAndSwap(word, expected, desired));
    }

    private static <T> T within(long timeoutNanos, Supplier<T> call) {
        return timeoutNanos < 0
                ? call.get()
                : Deadline.in(Duration.ofNanos(timeoutNanos)).call(call);
    }
}
