package io.viceroy;

import static java.util.Objects.requireNonNull;

import com.typesafe.config.ConfigException;
import io.viceroy.internal.engine.Copy;
import io.viceroy.internal.engine.Plan;
import io.viceroy.internal.engine.Route;
import io.viceroy.internal.export.Exported;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.session.Signal;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.transport.Direction;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorWrapper;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/**
 * A node: it owns tensors, exports them if it listens, and reads and writes those of other nodes. Thread-safe.
 *
 * <p>The two sides of a transfer have the same dtype and shape, or else one is a plain buffer of the same size in bytes.
 * A read into a {@linkplain Tensor#casting casting} view may have another floating-point dtype.
 * Once a transfer has ended, in whatever way, it never touches local memory again. A deadline bounds the whole transfer;
 * without one, the node's timeout bounds each wait for progress. A {@link Deadline} gives one to any call.
 * Interrupting a blocked caller cancels its transfer.
 * Every failure is a {@link ViceroyException}.
 */
public final class Viceroy implements TensorWrapper, AutoCloseable {
    static {
        ShardHook.DIRECTORIES.provide(Viceroy.class, Viceroy::directories);
        ShardHook.MEMORY.provide(Viceroy.class, viceroy -> viceroy.node.memory());
        ShardHook.DEVICES.provide(Viceroy.class, viceroy -> viceroy.node.devices());
        ShardHook.DELTAS.provide(Viceroy.class, viceroy -> viceroy.node.deltas());
        ShardHook.CLOSE_WITH_ACTOR.provide(Viceroy.class, viceroy -> viceroy.scope::closeAtEnd);
    }

    private final Control control;
    private final Node node;
    private final Signaller signaller;
    private final ActorScope scope;

    Viceroy(Control control, Node node) {
        this(control, node, ActorScope.NONE);
    }

    private Viceroy(Control control, Node node, ActorScope scope) {
        this.scope = scope;
        this.control = control;
        this.node = node;
        this.signaller = new Signaller(control, node);
    }

    /** Starts a node with the application's settings. Unless they say where to listen, it is a client. */
    public static Viceroy start() {
        return builder().start();
    }

    /** Returns a builder that starts from the application's settings. */
    public static Builder builder() {
        return new Builder();
    }

    /** Returns the address that this node's handles carry, if it listens. */
    public Optional<String> address() {
        return Optional.ofNullable(node.address());
    }

    /** Returns a row-major tensor of zeros. Closing frees it at once, and otherwise the garbage collector does. */
    @Override
    public Tensor allocate(DType dtype, long... shape) {
        return node.memory().allocate(layout(dtype, shape));
    }

    /** Returns a row-major tensor of zeros on the host or on a CUDA device. */
    public Tensor allocate(Device device, DType dtype, long... shape) {
        return node.devices().allocate(requireNonNull(device, "device"), layout(dtype, shape));
    }

    /**
     * Returns a row-major tensor over a pointer from a native library, and finds out whether it is of CUDA, ROCm, Level
     * Zero or the host. The caller keeps that memory alive until the tensor's {@code close} has returned.
     *
     * <p>For CUDA memory this waits for the kernels that are queued on all streams, since PyTorch and CUDA's pools hand
     * memory out again while earlier kernels still use it. That wait spoils a graph that is being captured: where one may
     * be, use {@link #wrapPointerOnStream}.
     */
    public Tensor wrapPointer(long address, DType dtype, long... shape) {
        return awaited(node.devices().wrap(address, layout(dtype, shape)), LocalTensor::awaitAllStreams);
    }

    /** The same, on a device that the caller declares, as those of Neuron and SynapseAI must be. */
    public Tensor wrapPointer(Device device, long address, DType dtype, long... shape) {
        return awaited(
                node.devices().wrap(requireNonNull(device, "device"), address, layout(dtype, shape)),
                LocalTensor::awaitAllStreams);
    }

    /**
     * The same as {@link #wrapPointer(long, DType, long...)}, but it {@linkplain Tensor#awaitStream waits} only for the
     * CUDA stream on which the memory was allocated or last used.
     */
    public Tensor wrapPointerOnStream(long address, long stream, DType dtype, long... shape) {
        return awaited(node.devices().wrap(address, layout(dtype, shape)), tensor -> tensor.awaitStream(stream));
    }

    private static Tensor awaited(LocalTensor tensor, Consumer<LocalTensor> wait) {
        try {
            wait.accept(tensor);
            return tensor;
        } catch (RuntimeException e) {
            tensor.close();
            throw e;
        }
    }

    /** Returns a plain buffer of zeros, which is one dimension of {@link DType#U8}. */
    public Tensor allocate(long bytes) {
        return allocate(DType.U8, bytes);
    }

    /**
     * Returns a tensor over the caller's memory: native, a mapped file, or an array. The caller keeps that memory alive
     * until the tensor's {@code close} has returned. It must not be confined to a thread.
     */
    @Override
    public Tensor wrap(MemorySegment memory, DType dtype, long... shape) {
        return node.memory().wrap(requireNonNull(memory, "memory"), layout(dtype, shape));
    }

    /** Wraps memory as a plain buffer. */
    public Tensor wrap(MemorySegment memory) {
        return wrap(memory, DType.U8, requireNonNull(memory, "memory").byteSize());
    }

    /** Wraps the bytes between a buffer's position and its limit as a plain buffer. */
    public Tensor wrap(ByteBuffer buffer) {
        return wrap(MemorySegment.ofBuffer(requireNonNull(buffer, "buffer")));
    }

    /** Lets those who are given its handle read a contiguous tensor. */
    public Export export(Tensor tensor) {
        return export(tensor, Access.READ);
    }

    /** Exports a contiguous tensor with the given rights. The tensor stays the caller's to close. */
    public Export export(Tensor tensor, Access access) {
        return export(null, tensor, access);
    }

    /** Exports a contiguous tensor for reading, under a name by which peers can look it up. */
    public Export publish(String name, Tensor tensor) {
        return publish(name, tensor, Access.READ);
    }

    /** Publishes a contiguous tensor with the given rights. The tensor stays the caller's to close. */
    public Export publish(String name, Tensor tensor, Access access) {
        return export(requireNonNull(name, "name"), tensor, access);
    }

    private Export export(@Nullable String name, Tensor tensor, Access access) {
        return node.environment().reclaimers().retrying(() -> exportIfRoom(name, tensor, access));
    }

    /** Never blocks, as it makes no room at the limit of registered bytes. */
    Export exportIfRoom(@Nullable String name, Tensor tensor, Access access) {
        requireNonNull(access, "access");
        return scope.start(() -> {
            Exported export = node.exporter().export(node.listeningAddress(), name, local(tensor, "tensor"), access);
            return new ActorScope.Owned<>(new Export(export), export::letGo, export.gone());
        });
    }

    /** Begins to declare a set of tensors that this node publishes in whole versions. */
    public Versions.Builder versions(String name) {
        return new Versions.Builder(node, scope, directories().home(), name);
    }

    private NodeDirectories directories() {
        return new NodeDirectories(control, node);
    }

    /** Returns the node at {@code host:port}, which is dialed at first use. */
    public Peer peer(String address) {
        return new Peer(control, node, scope, NodeConfig.address(requireNonNull(address, "address")));
    }

    /** Reads a remote tensor, or a view of one, into a new tensor that the caller closes. */
    public Tensor read(RemoteTensor source) {
        Tensor destination = allocate(requireNonNull(source, "source").dtype(), source.shape());
        try {
            read(source, destination);
            return destination;
        } catch (RuntimeException e) {
            destination.close();
            throw e;
        }
    }

    /** Reads into a local tensor. If this fails on the way, the destination's contents are undefined. */
    public void read(RemoteTensor source, Tensor destination) {
        fetch(source, null, destination, null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public void read(RemoteTensor source, Tensor destination, Duration deadline) {
        fetch(source, null, destination, deadline);
    }

    /** Writes into a remote tensor. When this returns, the bytes are in the owner's memory. */
    public void write(Tensor source, RemoteTensor destination) {
        store(source, destination, null, null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public void write(Tensor source, RemoteTensor destination, Duration deadline) {
        store(source, destination, null, deadline);
    }

    /** Reads the given rows, which may repeat, into the destination's rows in order. */
    public void gather(RemoteTensor source, long[] rows, Tensor destination) {
        fetch(source, requireNonNull(rows, "rows"), destination, null);
    }

    /** Writes the source's rows in order into the given rows. Each byte of a row given twice comes from either. */
    public void scatter(Tensor source, RemoteTensor destination, long[] rows) {
        store(source, destination, requireNonNull(rows, "rows"), null);
    }

    private void fetch(RemoteTensor source, long @Nullable [] rows, Tensor destination, @Nullable Duration deadline) {
        requireNonNull(source, "source");
        node.engine()
                .run(Direction.READ, local(destination, "destination"), source, rows, Deadline.timeForCall(deadline));
    }

    private void store(Tensor source, RemoteTensor destination, long @Nullable [] rows, @Nullable Duration deadline) {
        requireNonNull(destination, "destination");
        node.engine().run(Direction.WRITE, local(source, "source"), destination, rows, Deadline.timeForCall(deadline));
    }

    /** Starts a read and returns at once. */
    public Transfer readAsync(RemoteTensor source, Tensor destination) {
        return submit(Direction.READ, local(destination, "destination"), requireNonNull(source, "source"));
    }

    /** Starts a write and returns at once. */
    public Transfer writeAsync(Tensor source, RemoteTensor destination) {
        return submit(Direction.WRITE, local(source, "source"), requireNonNull(destination, "destination"));
    }

    private Transfer submit(Direction direction, LocalTensor tensor, RemoteTensor handle) {
        Copy copy = new Copy().set(direction, tensor, null, handle, null);
        return new Transfer(node.engine().submit(Plan.of(copy), Deadline.timeForCall(null)));
    }

    /** Returns an empty batch, for many transfers that run as one. */
    public Batch batch() {
        return new Batch(node, signaller);
    }

    /** Returns an empty batch of reads from versioned tensors, which runs against any snapshots of them. */
    public SnapshotBatch snapshotBatch() {
        return new SnapshotBatch(node);
    }

    /**
     * Tells the owner of a writable export, who waits with {@link Export#awaitNotifications}. The notification arrives
     * after the bytes of every write that has succeeded, and at most once: see {@link ViceroyException#outcomeUnknown}.
     */
    public void sendNotification(RemoteTensor export, long tag) {
        signaller.await(SignalKind.NOTIFICATION, requireNonNull(export, "export"), tag, 0, null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public void sendNotification(RemoteTensor export, long tag, Duration deadline) {
        signaller.await(SignalKind.NOTIFICATION, requireNonNull(export, "export"), tag, 0, deadline);
    }

    /**
     * Adds to a remote 64-bit integer, wrapping around, and returns what it was. The owner's processor does it, so it is
     * atomic against the atomics of all peers and of the owner's own threads, though not against transfers. It takes
     * effect at most once: see {@link ViceroyException#outcomeUnknown}.
     *
     * @param word one {@code I64} or {@code U64}, or 8 bytes of a plain buffer, aligned to 8 bytes in a writable export
     */
    public long fetchAndAdd(RemoteTensor word, long addend) {
        return signaller.await(SignalKind.FETCH_AND_ADD, requireNonNull(word, "word"), addend, 0, null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public long fetchAndAdd(RemoteTensor word, long addend, Duration deadline) {
        return signaller.await(SignalKind.FETCH_AND_ADD, requireNonNull(word, "word"), addend, 0, deadline);
    }

    /** Sets a remote integer if it is as expected, and returns what it was. Otherwise like {@link #fetchAndAdd}. */
    public long compareAndSwap(RemoteTensor word, long expected, long desired) {
        return signaller.await(SignalKind.COMPARE_AND_SWAP, requireNonNull(word, "word"), expected, desired, null);
    }

    /** The same, but it fails with {@code TIMEOUT} unless it has ended by the deadline. */
    public long compareAndSwap(RemoteTensor word, long expected, long desired, Duration deadline) {
        return signaller.await(SignalKind.COMPARE_AND_SWAP, requireNonNull(word, "word"), expected, desired, deadline);
    }

    /** Sends a signal in the background, under the thread's deadline. */
    Signal send(Signal signal) {
        return signaller.start(signal, Deadline.timeForCall(null));
    }

    /** Says how this node reaches a remote tensor, connecting to its owner if need be. */
    public Explanation explain(RemoteTensor handle) {
        Route route = control.route(requireNonNull(handle, "handle"));
        return new Explanation(route.transport(), route.reason());
    }

    /** Says that, and which way a local tensor on an accelerator would take, registering it if need be. */
    public Explanation explain(RemoteTensor handle, Tensor local) {
        Route route = control.route(requireNonNull(handle, "handle"));
        return new Explanation(
                route.transport(), route.reasonWith(local(local, "local").region()));
    }

    /** Returns this node's counters by name. More may be added. */
    public Map<String, Long> stats() {
        return node.environment().counters().snapshot();
    }

    /**
     * Fails this node's transfers, drops its exports and frees its tensors. Closing twice is fine. For {@linkplain
     * ViceroyExtension#nodeFor an actor's node}, this only starts to end what belongs to that actor.
     */
    @Override
    public void close() {
        if (scope.equals(ActorScope.NONE)) {
            control.shutDown();
        } else {
            scope.end();
        }
    }

    /** Returns this node, with a scope of its own. */
    Viceroy forActor() {
        return new Viceroy(control, node, new ActorScope());
    }

    ActorScope scope() {
        return scope;
    }

    Node node() {
        return node;
    }

    private LocalTensor local(Tensor tensor, String parameter) {
        return LocalTensor.of(requireNonNull(tensor, parameter), node.memory());
    }

    private static Layout layout(DType dtype, long[] shape) {
        return Layout.of(requireNonNull(dtype, "dtype"), requireNonNull(shape, "shape"));
    }

    /** Overrides the application's {@code viceroy} settings, which {@code reference.conf} explains. Not thread-safe. */
    public static final class Builder {
        private final Map<String, Object> overrides = new HashMap<>();
        private final List<String> tokens = new ArrayList<>();
        private final List<String> readOnlyTokens = new ArrayList<>();
        private @Nullable SSLContext tls;

        private Builder() {}

        /** Serves exports on {@code host:port}. Port 0 picks one. Without a token, only the same user's nodes get in. */
        public Builder listen(String address) {
            return set("listen", requireNonNull(address, "address"));
        }

        /** Puts another {@code host:port} in handles than the one that is bound. */
        public Builder advertise(String address) {
            return set("advertise", requireNonNull(address, "address"));
        }

        /** Uses this transport and no other. */
        public Builder transport(String name) {
            return set("transport", requireNonNull(name, "name"));
        }

        /** Sets the longest wait without progress. */
        public Builder timeout(Duration timeout) {
            return set("timeout", requireNonNull(timeout, "timeout"));
        }

        /** Adds a secret that both ends of a link must prove, in place of the user's own. */
        public Builder token(String token) {
            tokens.add(requireNonNull(token, "token"));
            return set("tokens", tokens);
        }

        /** Adds a secret whose holders may only read. */
        public Builder readOnlyToken(String token) {
            readOnlyTokens.add(requireNonNull(token, "token"));
            return set("read-only-tokens", readOnlyTokens);
        }

        /** Takes tokens from a file, whose changes apply to open links within seconds. */
        public Builder tokenFile(Path file) {
            return set("token-file", requireNonNull(file, "file").toString());
        }

        /** Does without a token, unless one is given: the node admits anyone, and trusts any owner. */
        public Builder insecure() {
            return set("insecure", true);
        }

        /** Uses a site's own certificates for control links, with this context's key and trust. */
        public Builder tls(SSLContext context) {
            tls = requireNonNull(context, "context");
            return this;
        }

        /** Sets any setting by its key under {@code viceroy}, to a string, number, boolean, duration or list. */
        public Builder set(String key, Object value) {
            requireNonNull(key, "key");
            requireNonNull(value, "value");
            overrides.put(key, value instanceof Duration duration ? duration.toNanos() + "ns" : value);
            return this;
        }

        /**
         * Starts the node, on an actor system of its own. Its threads are daemons and it adds no shutdown hook: for an
         * orderly end on SIGTERM, close it from yours.
         */
        public Viceroy start() {
            try {
                return Control.startOwnSystem(NodeConfig.section(overrides), tls);
            } catch (ConfigException e) {
                throw Failures.misuse("a setting is wrong: " + e.getMessage());
            }
        }
    }
}
