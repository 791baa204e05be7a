package io.viceroy.internal.transport.fabric;

import static io.viceroy.internal.transport.fabric.Abi.FI_MR_ENDPOINT;

import io.viceroy.internal.linux.ChildResources;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Responder;
import io.viceroy.wire.Access;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * A range that peers can reach. A key works through every endpoint of its domain, so a channel that may only read is
 * given a key of its own. Where the provider binds regions to endpoints, every channel gets its own key. Thread-safe.
 */
final class FabricExposure implements Exposure {
    private final Device device;
    private final MemorySegment memory;
    private final @Nullable DeviceMemory accelerator;
    private final Access access;
    private final Teardown teardown;
    private final ChildResources regions = new ChildResources();
    private final Map<Access, RemoteKey.Fabric> byRights = new ConcurrentHashMap<>(2);
    private final Map<FabricResponder, RemoteKey.Fabric> byResponder = new ConcurrentHashMap<>(2);

    FabricExposure(
            Device device, MemorySegment memory, @Nullable DeviceMemory accelerator, Access access, Teardown teardown) {
        this.device = device;
        this.memory = memory;
        this.accelerator = accelerator;
        this.access = access;
        this.teardown = teardown;
        teardown.add(regions::close);
        byRights.put(
                access,
                device.demands(FI_MR_ENDPOINT)
                        ? new RemoteKey.Fabric(0, MemoryRegion.randomKey(device), memory.byteSize(), access)
                        : shared(access));
    }

    /** Where regions are bound to endpoints, no key is for all channels, and this one opens nothing. */
    @Override
    public RemoteKey key() {
        return byRights.computeIfAbsent(access, this::shared);
    }

    @Override
    public synchronized RemoteKey.Fabric keyFor(Responder responder) {
        FabricResponder end = (FabricResponder) responder;
        Access rights = end.access() == Access.READ ? Access.READ : access;
        if (!device.demands(FI_MR_ENDPOINT)) {
            return byRights.computeIfAbsent(rights, this::shared);
        }
        RemoteKey.Fabric known = byResponder.get(end);
        return known != null ? known : bound(end, rights);
    }

    @Override
    public boolean mayRegisterFor(Responder responder) {
        return device.demands(FI_MR_ENDPOINT)
                || (((FabricResponder) responder).access() == Access.READ && !byRights.containsKey(Access.READ));
    }

    private RemoteKey.Fabric shared(Access rights) {
        return regions.make("a fabric key", child -> register(rights, null, child));
    }

    /** The region ends with the exposure or with the responder, whichever goes first. */
    private RemoteKey.Fabric bound(FabricResponder end, Access rights) {
        return regions.make(
                "a fabric key",
                child -> end.whileOpen(child, endpoint -> {
                    RemoteKey.Fabric key = register(rights, endpoint, child);
                    byResponder.put(end, key);
                    child.add(() -> byResponder.remove(end));
                    return key;
                }));
    }

    private RemoteKey.Fabric register(Access rights, @Nullable Endpoint endpoint, Teardown child) {
        MemoryRegion region = MemoryRegion.remote(device, memory, accelerator, rights, endpoint, child);
        return new RemoteKey.Fabric(region.address(), region.key(), memory.byteSize(), rights);
    }

    /** A request that the provider has begun to serve may go on until its responder is fenced. */
    @Override
    public void close() {
        teardown.close();
    }

    @Override
    public @Nullable String way() {
        return MemoryRegion.wayTo(device, accelerator);
    }
}
