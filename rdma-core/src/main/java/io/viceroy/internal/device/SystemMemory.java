package io.viceroy.internal.device;

import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.memory.allocator.WrappedBlock;
import io.viceroy.internal.memory.region.ProcessMapping;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The host's own memory. */
final class SystemMemory implements MemoryProvider {
    @Override
    public MemoryKind kind() {
        return MemoryKind.SYSTEM;
    }

    @Override
    public Support support() {
        return new Support(true, "the system's memory", true, false);
    }

    @Override
    public Block empty(int index, DevicePolicy policy) {
        return new WrappedBlock(MemorySegment.NULL, false);
    }

    /** Takes only what the processor may read, so that a pointer into an unknown accelerator is an error. */
    @Override
    public @Nullable Block detect(long address, long bytes, DevicePolicy policy) {
        List<ProcessMapping> mappings;
        try {
            mappings = ProcessMapping.covering(address, bytes);
        } catch (IOException e) {
            throw Failures.typed(e, Kind.REFUSED);
        }
        if (mappings.isEmpty()) {
            return null;
        }
        MemorySegment memory = MemorySegment.ofAddress(address).reinterpret(bytes);
        return new WrappedBlock(
                mappings.stream().allMatch(ProcessMapping::isWritable) ? memory : memory.asReadOnly(),
                mappings.stream().anyMatch(ProcessMapping::isFile));
    }
}
