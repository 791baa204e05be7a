package io.viceroy.internal.device.rocm;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A range on an AMD GPU, which NICs can reach and Viceroy cannot copy. */
final class RocmMemory extends DeviceMemory {
    private final VendorLibrary library;

    RocmMemory(VendorLibrary library, int index, long address, long bytes, DevicePolicy policy) {
        super(MemoryKind.ROCM, index, address, bytes, NO_ID, policy);
        this.library = library;
    }

    /** The runtime exports the whole allocation, and says where the range lies in it. */
    @Override
    public Dmabuf dmabuf(long offset, long bytes, boolean overPcie) {
        if (overPcie) {
            throw refused("ROCm has no mapping for it");
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment descriptor = arena.allocate(JAVA_INT);
            MemorySegment start = arena.allocate(JAVA_LONG);
            library.call(
                    "hsa_amd_portable_export_dmabuf",
                    segment().address() + offset,
                    bytes,
                    descriptor.address(),
                    start.address());
            return new Dmabuf(descriptor.get(JAVA_INT, 0), start.get(JAVA_LONG, 0));
        }
    }
}
