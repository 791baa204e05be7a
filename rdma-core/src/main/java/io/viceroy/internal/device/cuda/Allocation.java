package io.viceroy.internal.device.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * What the driver knows of the allocation that an address lies in. Only its range may need a context.
 *
 * @param bytes what is reserved, which for memory from {@code cuMemCreate} is more than what is mapped
 * @param context the one that made it, or {@link Gpu#PRIMARY} for memory from {@code cuMemCreate} or a pool
 * @param mapped whether there is memory behind that one address
 */
record Allocation(int device, long id, boolean managed, long base, long bytes, long context, boolean mapped) {
    /** Stands in for that of a tensor with no bytes and no address. */
    static final Allocation NONE = new Allocation(0, DeviceMemory.NO_ID, false, 0, 0, Gpu.PRIMARY, false);

    private static final int[] ATTRIBUTES = {
        Cu.CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        Cu.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        Cu.CU_POINTER_ATTRIBUTE_BUFFER_ID,
        Cu.CU_POINTER_ATTRIBUTE_IS_MANAGED,
        Cu.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        Cu.CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        Cu.CU_POINTER_ATTRIBUTE_CONTEXT,
        Cu.CU_POINTER_ATTRIBUTE_MAPPED
    };

    boolean hasContext() {
        return context != Gpu.PRIMARY;
    }

    /** Returns null for the host's memory, and for none. */
    static @Nullable Allocation at(long address) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment answers = arena.allocate(JAVA_LONG, ATTRIBUTES.length);
            MemorySegment places = arena.allocate(JAVA_LONG, ATTRIBUTES.length);
            for (int each = 0; each < ATTRIBUTES.length; each++) {
                places.setAtIndex(JAVA_LONG, each, answers.address() + (long) each * Long.BYTES);
            }
            int status = Cu.LIBRARY.attempt(
                    "cuPointerGetAttributes",
                    ATTRIBUTES.length,
                    arena.allocateFrom(JAVA_INT, ATTRIBUTES).address(),
                    places.address(),
                    address);
            long[] values = answers.toArray(JAVA_LONG);
            boolean managed = values[3] != 0;
            return status == 0 && (values[0] == Cu.CU_MEMORYTYPE_DEVICE || managed)
                    ? new Allocation(
                            (int) values[1], values[2], managed, values[4], values[5], values[6], values[7] != 0)
                    : null;
        }
    }
}
