package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Responder;
import io.viceroy.wire.Access;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * A range that peers can reach. Some drivers ignore a queue pair's rights, and keys can be guessed, so peers with a
 * read-only token have a protection domain of their own, in which no key writes. Thread-safe.
 */
final class VerbsExposure implements Exposure {
    private final BiFunction<Access, Teardown, MemoryRegion.Exposed> register;
    private final Teardown teardown;
    private final Map<Access, MemoryRegion.Exposed> byToken = new ConcurrentHashMap<>(2);
    private final MemoryRegion.Exposed usual;

    /** @param register registers the range for the peers whose token allows that much */
    VerbsExposure(BiFunction<Access, Teardown, MemoryRegion.Exposed> register, Teardown teardown) {
        this.register = register;
        this.teardown = teardown;
        usual = regionFor(Access.READ_WRITE);
    }

    @Override
    public RemoteKey key() {
        return usual.key();
    }

    @Override
    public RemoteKey keyFor(Responder responder) {
        return regionFor(((VerbsResponder) responder).access()).key();
    }

    @Override
    public boolean mayRegisterForKeys() {
        return !byToken.containsKey(Access.READ);
    }

    private MemoryRegion.Exposed regionFor(Access token) {
        return byToken.computeIfAbsent(token, _ -> register.apply(token, teardown));
    }

    @Override
    public @Nullable String way() {
        return usual.way();
    }

    @Override
    public void close() {
        teardown.close();
    }
}
