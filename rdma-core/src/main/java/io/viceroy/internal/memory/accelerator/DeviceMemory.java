package io.viceroy.internal.memory.accelerator;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.topology.Place;
import io.viceroy.tensor.Device;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A range of an accelerator's memory, which the host cannot touch. This base class can only describe the range
 * to libfabric, and a kind that can do more overrides it. Callers hold a use of the region. Thread-safe.
 */
public class DeviceMemory implements Block {
    /** Stands for the allocation's id where the vendor gives none. */
    public static final long NO_ID = 0;

    /** Takes one span to copy, given by addresses. */
    public interface Mover {
        void move(long to, long from, long bytes);

        /** Takes several, which lie at equal distances on each side. */
        default void moveRows(long to, long toPitch, long from, long fromPitch, long rowBytes, long rows) {
            for (long row = 0; row < rows; row++) {
                move(to + row * toPitch, from + row * fromPitch, rowBytes);
            }
        }
    }

    /** A descriptor of whole pages, and where the wanted range begins in them. */
    public record Dmabuf(int descriptor, long offset) {}

    private final MemoryKind kind;
    private final int index;
    private final MemorySegment segment;
    private final long allocationId;
    private final DevicePolicy policy;
    private final Map<Object, String> refusals = new ConcurrentHashMap<>(2);

    public DeviceMemory(MemoryKind kind, int index, long address, long bytes, long allocationId, DevicePolicy policy) {
        this.kind = kind;
        this.index = index;
        this.segment = untouchable(address, bytes);
        this.allocationId = allocationId;
        this.policy = policy;
    }

    /** Returns a segment that is confined to a thread that has ended, so that a touch throws where it would crash. */
    @SuppressWarnings("MustBeClosedChecker") // It owns no memory.
    private static MemorySegment untouchable(long address, long bytes) {
        return CompletableFuture.supplyAsync(
                        () -> MemorySegment.ofAddress(address).reinterpret(bytes, Arena.ofConfined(), null),
                        Thread::startVirtualThread)
                .join();
    }

    public final MemoryKind kind() {
        return kind;
    }

    public final int index() {
        return index;
    }

    public final Device device() {
        return Device.of(kind.label() + ":" + index);
    }

    /** Returns the address and the size. Its bytes cannot be touched. */
    @Override
    public final MemorySegment segment() {
        return segment;
    }

    @Override
    public void free() {}

    public Place place() {
        return Place.UNKNOWN;
    }

    /** Returns the id of the allocation that is at this address now. */
    protected long currentId() {
        return allocationId;
    }

    /** Returns false if the allocation has been freed, whatever has come to lie at its address since. */
    public final boolean isCurrent() {
        return currentId() == allocationId;
    }

    public final void checkCurrent() {
        if (!isCurrent()) {
            throw misuse("the %s at 0x%x was freed while a tensor wrapped it".formatted(this, segment.address()));
        }
    }

    public final boolean sharesAllocationWith(DeviceMemory other) {
        return allocationId != NO_ID
                && allocationId == other.allocationId
                && kind == other.kind
                && index == other.index;
    }

    /** Says why no NIC may be asked to reach this memory, or returns null. */
    public @Nullable String whyNoCard() {
        return policy.peerToPeer() == PeerToPeer.DISABLED ? PeerToPeer.SETTING + " is disabled" : null;
    }

    /** @throws ViceroyException of the kind {@code REFUSED} if no NIC may be asked to reach this memory */
    public final void checkRegistrable() {
        checkCurrent();
        String why = whyNoCard();
        if (why != null) {
            throw refused(this + " is not registered with a NIC, as " + why);
        }
    }

    /** Says why a domain must not register this memory as a local side, or returns null. */
    public final @Nullable String whyUnregistered(Object domain) {
        String why = whyNoCard();
        if (why == null
                && policy.peerToPeer() == PeerToPeer.ENABLED
                && segment.byteSize() < kind.registeredFromBytes()) {
            return "it is too small to be worth registering";
        }
        return why != null ? why : refusals.get(domain);
    }

    /** Remembers that a domain could not register this memory, and returns true the first time. */
    public final boolean noteRefusal(Object domain, String reason) {
        return refusals.putIfAbsent(domain, reason) == null;
    }

    public final DevicePolicy policy() {
        return policy;
    }

    /** Does work in which another library calls the device's driver, which may want a context on the thread. */
    public <T> T inContext(Supplier<T> work) {
        return work.get();
    }

    public boolean isCopyable() {
        return false;
    }

    public final boolean mayBeStaged() {
        return isCopyable() && policy.peerToPeer() != PeerToPeer.REQUIRED;
    }

    /** @param why what makes staging necessary */
    public final void checkStageable(String why) {
        if (!mayBeStaged()) {
            throw refused(why + ", and "
                    + (isCopyable()
                            ? PeerToPeer.SETTING + " is required, which forbids staging"
                            : onlyThroughFabric().reason()));
        }
    }

    /**
     * Copies some spans between this memory and the host's, and returns or throws only once none is under way.
     *
     * @param inward whether this memory is the destination
     */
    public void copy(boolean inward, long totalBytes, Consumer<Mover> spans) {
        throw onlyThroughFabric();
    }

    /** The same into this memory, from other memory that {@linkplain #isCopyable can be copied}. */
    public void copyFrom(DeviceMemory source, Consumer<Mover> spans) {
        throw onlyThroughFabric();
    }

    /** Lets the device's engine reach whole pages of the host directly, if it can, and returns what undoes that. */
    public Runnable pin(MemorySegment host) {
        throw onlyThroughFabric();
    }

    /**
     * Returns a descriptor that the caller closes.
     *
     * @param overPcie asks for a mapping that a NIC can use without passing the processor
     */
    public Dmabuf dmabuf(long offset, long bytes, boolean overPcie) {
        throw onlyThroughFabric();
    }

    /** Returns what another process of this host opens it by, from an offset on. */
    public RemoteKey.Ipc share(long offset, Access access) {
        throw onlyThroughFabric();
    }

    public void awaitStream(long stream, Duration limit) {
        throw misuse("only CUDA streams can be waited for, and this is " + this
                + ": wait with its own library, and wrap it with wrapPointer");
    }

    /** Waits for all the kernels that may use this memory, if the kind has a way to. */
    public void awaitAllStreams(Duration limit) {}

    /** Makes NICs' writes visible to kernels. Other vendors' devices leave that to libfabric's completion. */
    public void acquire() {}

    public final ViceroyException onlyThroughFabric() {
        return refused(this + " can only be registered through the transport fabric, with a provider that has FI_HMEM"
                + (kind.hasDmabuf() ? ", or through verbs" : ""));
    }

    protected static ViceroyException refused(String reason) {
        return new ViceroyException(Kind.REFUSED, reason);
    }

    @Override
    public final String toString() {
        return device() + " memory";
    }
}
