package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Responder;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A range that peers can reach. It is registered for each kind of peer when the first of them asks. Thread-safe. */
final class VerbsExposure implements Exposure {
    private final Function<Tenant, MemoryRegion.Exposed> register;
    private final Teardown teardown;
    private final Map<Tenant, RemoteKey> keys = new ConcurrentHashMap<>(2);
    private volatile @Nullable String way;
    private boolean closed;

    /** @param register leaves the deregistration to the teardown */
    VerbsExposure(Function<Tenant, MemoryRegion.Exposed> register, Teardown teardown) {
        this.register = register;
        this.teardown = teardown;
        teardown.add(() -> closed = true);
    }

    @Override
    public RemoteKey key() {
        return keyFor(Tenant.WRITER);
    }

    @Override
    public RemoteKey keyFor(Responder responder) {
        return keyFor(((VerbsResponder) responder).tenant());
    }

    @Override
    public boolean mayRegisterFor(Responder responder) {
        return !keys.containsKey(((VerbsResponder) responder).tenant());
    }

    private RemoteKey keyFor(Tenant tenant) {
        // Closing takes this lock too, so no registration outlives it.
        synchronized (teardown) {
            return keys.computeIfAbsent(tenant, _ -> {
                if (closed) {
                    throw Failures.dropped();
                }
                MemoryRegion.Exposed region = register.apply(tenant);
                way = region.way();
                return region.key();
            });
        }
    }

    @Override
    public @Nullable String way() {
        return way;
    }

    @Override
    public void close() {
        teardown.close();
    }
}
