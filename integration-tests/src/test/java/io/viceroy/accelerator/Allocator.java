package io.viceroy.accelerator;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.viceroy.internal.device.VendorLibrary;
import java.lang.foreign.Arena;
import java.util.function.LongConsumer;

/** The ways in which applications get a GPU's memory. Each lends out a pointer to {@link #BYTES} on the first GPU. */
enum Allocator {
    PLAIN {
        @Override
        void lend(LongConsumer user) {
            long pointer = Cuda.allocate(BYTES);
            user.accept(pointer);
            Cuda.call("cuMemFree_v2", pointer);
        }
    },

    POOL {
        @Override
        void lend(LongConsumer user) {
            long pointer = VendorLibrary.result(made -> Cuda.call("cuMemAllocAsync", made, BYTES, 0));
            user.accept(pointer);
            Cuda.call("cuMemFreeAsync", pointer, 0);
        }
    },

    /** As PyTorch's expandable segments are: several mappings at the start of a larger range. */
    VIRTUAL {
        @Override
        void lend(LongConsumer user) {
            long pointer = VendorLibrary.result(made -> Cuda.call("cuMemAddressReserve", made, 4 * BYTES, 0, 0, 0));
            map(pointer);
            map(pointer + GRANULE_BYTES);
            user.accept(pointer);
            Cuda.call("cuMemUnmap", pointer, GRANULE_BYTES);
            Cuda.call("cuMemUnmap", pointer + GRANULE_BYTES, GRANULE_BYTES);
            Cuda.call("cuMemAddressFree", pointer, 4 * BYTES);
        }
    };

    private static final long GRANULE_BYTES = 2 << 20;
    static final long BYTES = 2 * GRANULE_BYTES;

    abstract void lend(LongConsumer user);

    private static void map(long address) {
        try (Arena arena = Arena.ofConfined()) {
            // A CUmemAllocationProp of pinned memory on device 0, and a CUmemAccessDesc that lets it read and write.
            long properties =
                    arena.allocateFrom(JAVA_INT, 1, 0, 1, 0, 0, 0, 0, 0).address();
            long access = arena.allocateFrom(JAVA_INT, 1, 0, 3).address();
            long handle = VendorLibrary.result(made -> Cuda.call("cuMemCreate", made, GRANULE_BYTES, properties, 0));
            Cuda.call("cuMemMap", address, GRANULE_BYTES, 0, handle, 0);
            Cuda.call("cuMemRelease", handle);
            Cuda.call("cuMemSetAccess", address, GRANULE_BYTES, access, 1);
        }
    }
}
