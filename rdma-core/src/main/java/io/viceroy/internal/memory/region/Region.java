package io.viceroy.internal.memory.region;

import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.linux.Numa;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.memory.allocator.SharedPlace;
import io.viceroy.internal.topology.Place;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Memory with a count of its uses. An address in a work request keeps nothing alive, so whoever lets a device, a socket
 * or a peer touch these bytes holds a use for that long. Closing admits no new use, and frees after the last. A
 * region that nothing refers to is freed too, and a use keeps it reachable until it is released. Thread-safe.
 */
public final class Region {
    /** A use with no end of its own, such as an export. */
    public interface Holder {
        /** Starts to end the use, without blocking. */
        void letGo();

        /** Says what keeps the use from ending. */
        String obstacle();
    }

    private static final int CLOSED = Integer.MIN_VALUE;

    private final Block block;
    private final MemorySegment segment;
    private final @Nullable DeviceMemory device;
    private final Lifetime lifetime;
    private final AtomicInteger state = new AtomicInteger();
    private final CompletableFuture<@Nullable Void> unused = new CompletableFuture<>();
    private final Set<Holder> holders = new LinkedHashSet<>();
    private volatile @Nullable MemorySegment view;
    private volatile boolean isHandedOut;
    private volatile @Nullable Place place;
    private volatile @Nullable FilePosition filePosition;
    private volatile boolean isFilePositionSought;

    Region(Block block, ReferenceQueue<Region> unreachable) {
        this.block = block;
        this.segment = block.segment();
        this.device = block instanceof DeviceMemory memory ? memory : null;
        this.lifetime = new Lifetime(this, block, unreachable);
    }

    public Lifetime lifetime() {
        return lifetime;
    }

    /** Returns the bytes, which may be touched only under a use. */
    public MemorySegment segment() {
        return segment;
    }

    /** Returns the accelerator's memory, if that is where the bytes are. The segment then only says where. */
    public @Nullable DeviceMemory device() {
        return device;
    }

    public MemoryKind kind() {
        if (device != null) {
            return device.kind();
        }
        return segment.isNative() ? MemoryKind.SYSTEM : MemoryKind.HEAP;
    }

    /** Returns whether the memory is a user's mapped file. If it is cut short, only a copy by the JVM survives. */
    public boolean isFile() {
        return block.isFile();
    }

    /** Returns where a mapped file's bytes lie in that file, if that is known. The first call asks the system. */
    public @Nullable FilePosition filePosition() {
        if (!isFilePositionSought && isFile()) {
            filePosition = FilePosition.of(segment).orElse(null);
            isFilePositionSought = true;
        }
        return filePosition;
    }

    /** Returns where the middle of the memory was when this was first asked. The caller holds a use. */
    public Place place() {
        if (device != null) {
            return device.place();
        }
        Place known = place;
        if (known == null) {
            known = segment.isNative() && NativeAccess.isAvailable()
                    ? Place.onNode(Numa.nodeOf(segment.address() + segment.byteSize() / 2))
                    : Place.UNKNOWN;
            place = known;
        }
        return known;
    }

    public @Nullable SharedPlace sharedPlace() {
        return block.sharedPlace();
    }

    /** Says why there is no {@link #sharedPlace}. */
    public String whyUnshared() {
        return block.whyUnshared();
    }

    /** Begins a use, unless the region is closed or a wrapped segment's own arena is. */
    public boolean tryRetain() {
        if (isGone()) {
            return false;
        }
        for (int uses = state.get(); uses >= 0; uses = state.get()) {
            if (state.compareAndSet(uses, uses + 1)) {
                return true;
            }
        }
        return false;
    }

    public void retain() {
        if (!tryRetain()) {
            throw closedError();
        }
    }

    public void release() {
        try {
            if (state.decrementAndGet() == CLOSED) {
                unused.complete(null);
            }
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Begins a use that is asked to end when the region closes. */
    public void hold(Holder holder) {
        synchronized (holders) {
            retain();
            holders.add(holder);
        }
    }

    public void release(Holder holder) {
        synchronized (holders) {
            holders.remove(holder);
        }
        release();
    }

    public boolean isClosed() {
        return state.get() < 0 || isGone();
    }

    /** A finalizer can bring back a region that has been freed as unreachable. */
    private boolean isGone() {
        return !segment.scope().isAlive() || !lifetime.refersTo(this);
    }

    public static ViceroyException closedError() {
        return new ViceroyException(Kind.CLOSED, "the tensor is closed");
    }

    public MemorySegment view() {
        MemorySegment known = view;
        if (known == null) {
            known = block.view();
            view = known;
        }
        return known;
    }

    boolean isHandedOut() {
        return isHandedOut;
    }

    void markHandedOut() {
        isHandedOut = true;
    }

    /** Admits no more uses, and returns what completes when the last has ended. */
    public CompletableFuture<@Nullable Void> shut() {
        if (state.getAndUpdate(uses -> uses | CLOSED) == 0) {
            unused.complete(null);
        }
        return unused;
    }

    public List<Holder> holders() {
        synchronized (holders) {
            return List.copyOf(holders);
        }
    }
}
