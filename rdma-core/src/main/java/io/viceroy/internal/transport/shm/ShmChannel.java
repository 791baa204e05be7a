package io.viceroy.internal.transport.shm;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.device.Devices;
import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.allocator.SharedPlace;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Request;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.channels.ClosedChannelException;
import java.nio.file.NoSuchFileException;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The client's end, which does all the work when it is polled. Around each copy it raises its flag and then reads the
 * owner's; to fence, the owner raises its flag and then reads the client's. So either the copy is never begun, or the
 * owner knows of it.
 */
final class ShmChannel implements Channel {
    /** A few milliseconds of copying. */
    private static final long WINDOW_BYTES = 32 << 20;

    private static final Limits LIMITS = new Limits(WINDOW_BYTES, 8192, WINDOW_BYTES, 64);

    /**
     * A copy is twice as fast if the C library bypasses the cache, which glibc on some processors does from 192 MiB.
     */
    private static final long LONE_REQUEST_BYTES = 256 << 20;

    private final FlagFile.Flag busy;
    private final PeerFiles files;
    private final Consumer<ShmChannel> onClose;
    private final Copier copier = new Copier();
    private final Queue<Request> queue = new ArrayDeque<>(LIMITS.windowRequests());
    private final Set<ShmTarget> targets = ConcurrentHashMap.newKeySet();
    private volatile @Nullable PeerFlag fenced;
    private volatile @Nullable ShmPoller watcher;
    private volatile @Nullable ProcessReader processReader;
    /** Whether the request at the head of the queue was a write that had begun when the channel broke. */
    private boolean headIsLost;

    private boolean stopped;
    private volatile boolean closed;

    ShmChannel(FlagFile.Flag busy, PeerFiles files, Consumer<ShmChannel> onClose) {
        this.busy = busy;
        this.files = files;
        this.onClose = onClose;
    }

    @Override
    public ConnectionInfo info() {
        return busy.info();
    }

    @Override
    public synchronized void connect(ConnectionInfo owner) throws IOException {
        if (closed) {
            throw new ClosedChannelException();
        }
        fenced = PeerFlag.of(owner, files);
    }

    @Override
    public Limits limits() {
        return LIMITS;
    }

    @Override
    public long loneRequestBytes() {
        return LONE_REQUEST_BYTES;
    }

    @Override
    public synchronized RemoteRegion importKey(RemoteKey key, long length) throws IOException {
        PeerFlag owner = owner();
        if (key instanceof RemoteKey.Ipc shared) {
            return importHandle(owner, shared, length);
        }
        if (key instanceof RemoteKey.ProcessMemory(long address)) {
            return importProcessMemory(owner, new ProcessTarget((int) owner.pid(), address, length));
        }
        if (!(key instanceof RemoteKey.Shm place)) {
            throw new ViceroyException(Kind.REFUSED, "the owner's key is not for shm");
        }
        PeerFiles.Use slab;
        try {
            slab = files.map(owner.pid(), place.descriptor(), SharedPlace.fileName(place.slab()), true);
        } catch (NoSuchFileException e) {
            if (!owner.isLowered()) {
                throw ownerEnded(owner);
            }
            throw new ViceroyException(Kind.STALE_HANDLE, "the owner has freed that memory", e);
        } catch (IOException e) {
            if (!owner.isLowered()) {
                throw ownerEnded(owner);
            }
            throw PeerFiles.cannotMap(e);
        }
        if (length < 0 || length > slab.segment().byteSize() - place.offset()) {
            slab.close();
            throw new ViceroyException(Kind.REFUSED, "the owner's key reaches outside its memory");
        }
        MemorySegment export = slab.segment().asSlice(place.offset(), length);
        return keep(new ShmTarget(busy, owner, export, null, place.access(), slab::close, this::release));
    }

    /** As for a copy, either the handle is never opened or an owner that fences knows of it. */
    private ShmTarget importHandle(PeerFlag owner, RemoteKey.Ipc key, long length) throws IOException {
        busy.handleOpens();
        try {
            if (!owner.isLowered()) {
                throw ownerEnded(owner);
            }
            DeviceMemory device = Devices.open(
                    key, length, owner.pid() == ProcessHandle.current().pid());
            return keep(
                    new ShmTarget(busy, owner, device.segment(), device, key.access(), device::free, this::release));
        } catch (IOException | RuntimeException | Error e) {
            busy.handleCloses();
            busy.handleHasClosed();
            throw e;
        }
    }

    private ProcessTarget importProcessMemory(PeerFlag owner, ProcessTarget target) throws IOException {
        try {
            ProcessReader.probe(target);
        } catch (NativeException e) {
            if (!owner.isLowered()) {
                throw ownerEnded(owner);
            }
            throw new ViceroyException(
                    Kind.REFUSED,
                    "the memory is not shared, and Linux does not let this process read it (%s). Check kernel.yama.ptrace_scope and seccomp"
                            .formatted(e.getMessage()));
        }
        if (processReader == null) {
            processReader = new ProcessReader();
        }
        return target;
    }

    private ShmTarget keep(ShmTarget target) {
        targets.add(target);
        return target;
    }

    @Override
    public boolean post(Request request) {
        return queue.size() < LIMITS.windowRequests() && queue.add(request);
    }

    @Override
    public void flush() {
        wakeWatcher();
    }

    @Override
    public boolean poll(Completions completions) throws IOException {
        int waiting = queue.size();
        // The window bounds the bytes, and the count of pieces bounds the cache misses.
        for (long ended = 0, pieces = 0; ended < waiting && pieces < LIMITS.requestPieces(); ended++) {
            Request request = queue.element();
            Outcome outcome = perform(request);
            pieces += request.pieces();
            completions.ended(queue.remove(), outcome);
        }
        wakeWatcher();
        return waiting > 0;
    }

    /** If this throws, the request stays at the head of the queue for {@link #stop} to report. */
    private Outcome perform(Request request) throws IOException {
        PeerFlag owner = owner();
        boolean writes = request.direction() == Direction.WRITE;
        if (writes && !(request.target() instanceof ShmTarget mapped && mapped.writable)) {
            return Outcome.REFUSED;
        }
        if (stopped || !busy.raise(FlagFile.Flag.MAIN)) {
            throw new ClosedChannelException();
        }
        try {
            if (!owner.isLowered()) {
                throw ownerEnded(owner);
            }
            headIsLost = writes;
            boolean inBounds = copy(request);
            // An owner that has only fenced waits for this copy. One that is gone may have freed the memory under it.
            VarHandle.acquireFence();
            // Private memory is its user's to free, who may have done so when a drop timed out.
            if (request.target() instanceof ProcessTarget ? !owner.isLowered() : owner.isGone()) {
                throw ownerEnded(owner);
            }
            headIsLost = false;
            return inBounds ? Outcome.DONE : Outcome.REFUSED;
        } catch (IllegalStateException e) {
            throw new IOException("the arena of wrapped memory was closed under a transfer", e);
        } finally {
            busy.lower(FlagFile.Flag.MAIN);
        }
    }

    private boolean copy(Request request) {
        if (request.target() instanceof ProcessTarget target) {
            return requireNonNull(processReader).read(request, target);
        }
        ShmTarget target = (ShmTarget) request.target();
        return (request.device() == null && target.device == null)
                ? copier.copy(request, target.memory)
                : copier.copyWithDevice(request, target);
    }

    private PeerFlag owner() throws ClosedChannelException {
        PeerFlag owner = fenced;
        if (owner == null || closed) {
            throw new ClosedChannelException();
        }
        return owner;
    }

    private static IOException ownerEnded(PeerFlag owner) {
        return new IOException(owner.isAlive() ? "the owner closed the channel" : "the owner has stopped or died");
    }

    @Override
    public synchronized boolean isShutOut() {
        PeerFlag owner = fenced;
        return owner != null && !closed && !owner.isLowered();
    }

    @Override
    public void stop(Completions completions) {
        stopped = true;
        for (Request request = queue.poll(); request != null; request = queue.poll()) {
            Outcome outcome = headIsLost ? Outcome.LOST : Outcome.UNSENT;
            headIsLost = false;
            completions.ended(request, outcome);
        }
    }

    void watchBy(ShmPoller poller) {
        watcher = poller;
    }

    private void wakeWatcher() {
        ShmPoller poller = watcher;
        if (poller != null && !queue.isEmpty()) {
            watcher = null;
            poller.wake();
        }
    }

    @Override
    public synchronized void close() {
        if (closed) {
            return;
        }
        closed = true;
        busy.raiseAll();
        try {
            targets.forEach(ShmTarget::close);
        } finally {
            busy.remove();
        }
        ProcessReader reader = processReader;
        if (reader != null) {
            reader.close();
        }
        PeerFlag owner = fenced;
        if (owner != null) {
            owner.close();
        }
        onClose.accept(this);
    }

    private void release(ShmTarget target) {
        boolean isIpc = target.device != null;
        synchronized (this) {
            if (!targets.remove(target)) {
                return;
            }
            // Once the channel is closed, nothing copies.
            if (!closed) {
                busy.awaitSpares();
            }
            if (isIpc) {
                busy.handleCloses();
            }
        }
        try {
            target.unmap.run();
        } finally {
            if (isIpc) {
                busy.handleHasClosed();
            }
        }
    }
}
