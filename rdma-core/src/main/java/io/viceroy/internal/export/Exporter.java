package io.viceroy.internal.export;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.WriteLease;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.memory.region.RegionSlice;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.actor.Spawner;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.topology.Place;
import io.viceroy.internal.version.VersionCommand;
import io.viceroy.wire.Access;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The way to a node's {@link ExportsMachine}. A caller makes the handle and reserves the name here, so exporting waits for
 * no actor. Thread-safe.
 */
public final class Exporter implements AutoCloseable {
    private static final int EXPORTS_PER_CATCH_UP = 1024;

    private final Environment environment;
    private final Memory memory;
    private final Mailbox<ExportsCommand> actor;
    private final UUID incarnation = UUID.randomUUID();
    private final Queue<Exported> newcomers = new ConcurrentLinkedQueue<>();
    private final Map<String, Exported> reservedNames = new ConcurrentHashMap<>();

    /** Every export that holds memory, also one that is being dropped. */
    private final Map<UUID, Exported> unfinished = new ConcurrentHashMap<>();

    private @Nullable Region placeholder;
    private long exportsMade;
    private boolean closed;

    public Exporter(Environment environment, Memory memory, Spawner spawner) {
        this.environment = environment;
        this.memory = memory;
        this.actor = spawner.spawn("exports", self -> new ExportsMachine(environment, self, newcomers));
    }

    public UUID incarnation() {
        return incarnation;
    }

    public Mailbox<ExportsCommand> actor() {
        return actor;
    }

    /** Returns the same actor, for the messages about versions. */
    public Mailbox<VersionCommand> versions() {
        return new Mailbox<>() {
            @Override
            public void tell(VersionCommand command) {
                actor.tell(new ExportsCommand.OfVersions(command));
            }

            @Override
            public <T extends @Nullable Object> CompletableFuture<T> ask(
                    Function<CompletableFuture<T>, VersionCommand> question) {
                return actor.<T>ask(reply -> new ExportsCommand.OfVersions(question.apply(reply)));
            }
        };
    }

    /** Exports a tensor, without blocking unless it is empty. A device registers the memory when a peer first asks for it there. */
    public Exported export(String owner, @Nullable String name, LocalTensor tensor, Access access) {
        check(name, tensor, access);
        WriteLease lease = access == Access.READ_WRITE ? tensor.lease() : null;
        if (lease != null) {
            lease.checkOpen();
        }
        long length = tensor.byteSize();
        UUID id = UUID.randomUUID();
        RemoteTensor handle = new RemoteTensor(
                owner, incarnation, id, name, length, access, Layout.of(tensor.dtype(), tensor.shape()));
        // No device registers an empty range, and yet an empty tensor's handle must work and go stale like any other.
        Exported export = length == 0
                ? new Exported(environment, this, handle, name, tensor.region(), placeholder(), 0)
                : new Exported(environment, this, handle, name, tensor.region(), tensor.region(), tensor.byteOffset());
        open(export, tensor.region());
        if (lease != null) {
            lease.dropAtEnd(export::drop);
        }
        return export;
    }

    private static void check(@Nullable String name, LocalTensor tensor, Access access) {
        if (name != null) {
            Names.check(name);
        }
        if (!tensor.layout().isContiguous()) {
            throw misuse("this view of " + tensor + " has gaps, which a key would expose too:"
                    + " export a contiguous tensor and slice its handle");
        }
        if (access == Access.READ_WRITE && tensor.region().segment().isReadOnly()) {
            throw misuse("read-only memory cannot be exported for writing");
        }
    }

    private synchronized Region placeholder() {
        if (placeholder == null) {
            placeholder = memory.allocate(1);
        }
        return placeholder;
    }

    private synchronized void open(Exported export, Region region) {
        String name = export.name();
        if (closed) {
            throw Failures.nodeClosed();
        }
        if (name != null && reservedNames.containsKey(name)) {
            throw misuse("'" + name + "' is published already: drop that export first");
        }
        environment.reserveRegistered(export.handle().exportByteSize());
        environment.counters().add(Counter.EXPORTS, 1);
        try {
            unfinished.put(export.id(), export);
            if (name != null) {
                reservedNames.put(name, export);
            }
            region.hold(export);
        } catch (ViceroyException tensorClosed) {
            releaseName(export);
            forget(export);
            throw tensorClosed;
        }
        newcomers.add(export);
        if (++exportsMade % EXPORTS_PER_CATCH_UP == 0) {
            actor.tell(new ExportsCommand.CatchUp());
        }
    }

    void withdraw(Exported export) {
        releaseName(export);
        actor.tell(new ExportsCommand.Drop(export));
    }

    private void releaseName(Exported export) {
        if (export.name() != null) {
            reservedNames.remove(export.name(), export);
        }
    }

    /** Stops counting an export, and returns whether it was still counted. */
    boolean forget(Exported export) {
        if (unfinished.remove(export.id()) == null) {
            return false;
        }
        environment.counters().add(Counter.EXPORTS, -1);
        environment.counters().add(Counter.REGISTERED_BYTES, -export.handle().exportByteSize());
        return true;
    }

    /** Returns the memory behind a handle, if that is an export of this node's. Only its address may be used. */
    public @Nullable RegionSlice memoryOf(RemoteTensor handle) {
        Exported export = handle.incarnation().equals(incarnation) ? unfinished.get(handle.id()) : null;
        return export == null ? null : export.memory();
    }

    /** Returns where an export lies, if that is on an accelerator. */
    public Optional<Place> acceleratorOf(UUID export) {
        return Optional.ofNullable(unfinished.get(export))
                .map(known -> known.bytes().region().device())
                .map(DeviceMemory::place);
    }

    /** Ends every export. The domains have closed, so no peer can touch any of them. */
    @Override
    public void close() {
        endAll(Exported::finish);
    }

    /** Ends every export, but keeps its memory in use, because a domain could not be closed. */
    public void abandon() {
        endAll(export -> export.failDrop(new ViceroyException(
                Kind.OUT_OF_RESOURCES, "a device could not be closed, so a peer may still reach the memory")));
    }

    private void endAll(Consumer<Exported> end) {
        synchronized (this) {
            closed = true;
        }
        unfinished.values().forEach(end);
        reservedNames.clear();
    }
}
