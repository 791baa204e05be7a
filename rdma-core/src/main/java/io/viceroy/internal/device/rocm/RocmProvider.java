package io.viceroy.internal.device.rocm;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.device.MemoryProvider;
import io.viceroy.internal.device.Support;
import io.viceroy.internal.device.SupportProbe;
import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.internal.linux.Struct;
import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Asks the HSA runtime which GPU a pointer belongs to. It gives allocations no id, so no two tensors share a
 * registration.
 */
public final class RocmProvider implements MemoryProvider {
    /** What the binding takes from {@code hsa/hsa_ext_amd.h}. */
    static final class Header {
        static final int HSA_EXT_POINTER_TYPE_HSA = 1;
        static final int HSA_EXT_POINTER_TYPE_IPC = 4;
        static final int HSA_AGENT_INFO_DEVICE = 17;
        static final int HSA_DEVICE_TYPE_GPU = 1;
        static final Struct INFO = new Struct("hsa_amd_pointer_info_t", 56);
        static final Struct.Field SIZE = INFO.field("size", 0, 4);
        static final Struct.Field TYPE = INFO.field("type", 4, 4);
        static final Struct.Field BASE = INFO.field("agentBaseAddress", 8, 8);
        static final Struct.Field BYTES = INFO.field("sizeInBytes", 24, 8);
        static final Struct.Field OWNER = INFO.field("agentOwner", 40, 8);

        private Header() {}
    }

    /** {@code HSA_EXT_POINTER_TYPE_HSA_VMEM}, the type of memory from {@code hipMemCreate}. Older headers lack it. */
    private static final long VIRTUAL_MEMORY = 6;

    private final VendorLibrary library = new VendorLibrary("libhsa-runtime64.so.1", "install ROCm");
    private volatile List<Long> gpus = List.of();
    private final SupportProbe probe = new SupportProbe(kind(), this::initialise);

    @Override
    public MemoryKind kind() {
        return MemoryKind.ROCM;
    }

    @Override
    public Support support() {
        return probe.get();
    }

    private Support initialise() {
        library.call("hsa_init");
        gpus = agents().stream().filter(this::isGpu).toList();
        if (gpus.isEmpty()) {
            throw new ViceroyException(Kind.REFUSED, library + " sees no GPU");
        }
        return new Support(
                true,
                "%s, GPUs: %d; only for the transports verbs and fabric".formatted(library, gpus.size()),
                true,
                true);
    }

    private List<Long> agents() {
        List<Long> agents = new ArrayList<>();
        FunctionDescriptor visitor = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG);
        try (Arena arena = Arena.ofConfined()) {
            MethodHandle collect = MethodHandles.lookup()
                    .findStatic(RocmProvider.class, "collect", MethodType.methodType(int.class, List.class, long.class))
                    .bindTo(agents);
            MemorySegment stub = Linker.nativeLinker()
                    .upcallStub(MethodHandles.dropArguments(collect, 1, long.class), visitor, arena);
            library.call("hsa_iterate_agents", stub.address(), 0);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("the visitor is in this class", e);
        }
        return agents;
    }

    /** Called by the runtime, for each agent. */
    static int collect(List<Long> agents, long agent) {
        agents.add(agent);
        return 0;
    }

    private boolean isGpu(long agent) {
        return VendorLibrary.result(
                        type -> library.call("hsa_agent_get_info", agent, Header.HSA_AGENT_INFO_DEVICE, type))
                == Header.HSA_DEVICE_TYPE_GPU;
    }

    @Override
    public @Nullable Block detect(long address, long bytes, DevicePolicy policy) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment info = Header.INFO.allocate(arena);
            Header.SIZE.set(info, info.byteSize());
            int status = library.attempt("hsa_amd_pointer_info", address, info.address(), 0, 0, 0);
            long type = Header.TYPE.get(info);
            int index = gpus.indexOf(Header.OWNER.get(info));
            if (status != 0
                    || index < 0
                    || (type != Header.HSA_EXT_POINTER_TYPE_HSA
                            && type != Header.HSA_EXT_POINTER_TYPE_IPC
                            && type != VIRTUAL_MEMORY)) {
                return null;
            }
            MemoryProvider.checkWithin(address, bytes, Header.BASE.get(info), Header.BYTES.get(info));
            return new RocmMemory(library, index, address, bytes, policy);
        }
    }
}
