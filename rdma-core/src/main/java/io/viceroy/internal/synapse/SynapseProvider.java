package io.viceroy.internal.synapse;

import io.viceroy.internal.device.MemoryProvider;
import io.viceroy.internal.device.Support;
import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.internal.memory.Block;
import io.viceroy.internal.memory.DeviceMemory;
import io.viceroy.internal.memory.DevicePolicy;
import io.viceroy.internal.memory.MemoryKind;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The runtime cannot tell its pointers from others. Whoever has one has started it, so it is only looked for. */
public final class SynapseProvider implements MemoryProvider {
    private final VendorLibrary library = new VendorLibrary("libSynapse.so", "install Intel's Gaudi software");
    private @Nullable Support support;

    @Override
    public MemoryKind kind() {
        return MemoryKind.SYNAPSE_AI;
    }

    @Override
    public synchronized Support support() {
        if (support == null) {
            support = Support.probe(kind(), () -> {
                MemorySegment _ = library.function("synDeviceGetCount");
                return Support.throughFabric(library.toString());
            });
        }
        return support;
    }

    @Override
    public Block declare(int index, long address, long bytes, DevicePolicy policy) {
        return new DeviceMemory(kind(), index, address, bytes, DeviceMemory.NO_ID, policy);
    }
}
