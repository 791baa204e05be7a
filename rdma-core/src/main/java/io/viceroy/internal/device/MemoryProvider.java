package io.viceroy.internal.device;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import org.jspecify.annotations.Nullable;

/**
 * One kind of memory, found by {@link java.util.ServiceLoader}. There is one of each in a process, and it loads its
 * library when it is first asked for its {@link #support}. The other methods are called only if that is initialised.
 * Thread-safe.
 */
public interface MemoryProvider {
    MemoryKind kind();

    /** May block at first. Never throws. */
    Support support();

    /** Returns a foreign range if its address is known to be of this kind. Freeing the block frees nothing of it. */
    default @Nullable Block detect(long address, long bytes, DevicePolicy policy) {
        return null;
    }

    /**
     * Returns a foreign range that the caller says is on a device. A kind that can detect its own pointers checks the
     * claim.
     */
    default Block declare(int index, long address, long bytes, DevicePolicy policy) {
        Block found = detect(address, bytes, policy);
        if (found == null || (found instanceof DeviceMemory memory && memory.index() != index)) {
            if (found != null) {
                found.free();
            }
            throw misuse("0x%x is not memory of %s:%d".formatted(address, kind().label(), index));
        }
        return found;
    }

    /** Returns a range of no bytes, at no address. */
    default Block empty(int index, DevicePolicy policy) {
        return new DeviceMemory(kind(), index, 0, 0, DeviceMemory.NO_ID, policy);
    }

    /** Returns zeroed memory. */
    default Block allocate(int index, long bytes, DevicePolicy policy) {
        throw new ViceroyException(
                Kind.REFUSED,
                "Viceroy does not allocate " + kind().label() + " memory: wrap a pointer from the vendor's library");
    }

    /** Opens what a process of this host has {@linkplain DeviceMemory#share shared}. Freeing the result closes it. */
    default DeviceMemory open(RemoteKey.Ipc key, long bytes, boolean sameProcess) {
        throw new ViceroyException(Kind.REFUSED, kind().label() + " memory cannot be shared between processes");
    }

    /** Throws unless a range lies within its allocation. */
    static void checkWithin(long address, long bytes, long base, long allocatedBytes) {
        if (address - base < 0 || bytes > allocatedBytes - (address - base)) {
            throw misuse("%d bytes at 0x%x reach outside their allocation, of %d bytes at 0x%x"
                    .formatted(bytes, address, allocatedBytes, base));
        }
    }
}
