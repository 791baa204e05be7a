package io.viceroy.internal.domain;

import io.viceroy.internal.domain.DomainCommand.MakeKey;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One export's registration on one domain, and the channels that wait for a key to it. Waiting takes no thread. */
final class ExportKeys implements RegistrationJob {
    private final Environment environment;
    private final DeviceCalls calls;
    private final ExportedBytes bytes;

    // For the actor.
    final List<MakeKey> waiting = new ArrayList<>(1);
    final CompletableFuture<@Nullable Void> revoked = new CompletableFuture<>();
    boolean isRunning;
    boolean isRevoking;
    boolean isDeregistering;

    // For the worker thread while the job runs, and otherwise for the actor.
    private final List<MakeKey> serving = new ArrayList<>(1);
    private @Nullable Exposure exposure;

    ExportKeys(Environment environment, DeviceCalls calls, ExportedBytes bytes) {
        this.environment = environment;
        this.calls = calls;
        this.bytes = bytes;
    }

    UUID export() {
        return bytes.export();
    }

    @Override
    public long bytes() {
        Exposure open = exposure;
        return open == null || waiting.stream().anyMatch(request -> open.mayRegisterFor(request.responder()))
                ? bytes.length()
                : 0;
    }

    /** Gives the next run all who are waiting now. */
    void prepare() {
        serving.addAll(waiting);
        waiting.clear();
    }

    @Override
    public void run() {
        // One attempt for all, as a registration that fails may take as long as one that works.
        CompletableFuture<Exposure> exposed = new CompletableFuture<>();
        Futures.completeOn(Runnable::run, exposed, () -> withRoom(this::expose));
        for (MakeKey request : serving) {
            Futures.completeOn(Runnable::run, request.reply(), () -> {
                Exposure open = exposed.join();
                return withRoom(_ -> new DomainCommand.Key(open.keyFor(request.responder()), open.way()));
            });
        }
        serving.clear();
    }

    private Exposure expose(Domain domain) {
        DeviceMemory device = bytes.region().device();
        if (device != null && !device.isCurrent()) {
            throw new ViceroyException(Kind.STALE_HANDLE, "its owner has freed the " + device);
        }
        if (exposure == null) {
            exposure = domain.expose(bytes.region(), bytes.offset(), bytes.length(), bytes.access());
            exposure.passNotificationsTo(bytes.notifier());
        }
        return exposure;
    }

    private <T> T withRoom(Function<Domain, T> call) {
        try {
            return environment.reclaimers().retrying(() -> calls.whileOpen(call));
        } catch (ViceroyException e) {
            // A NIC's window onto an accelerator is small. What does not fit there can go by the next transport.
            DeviceMemory device = bytes.region().device();
            boolean goesOn = e.kind() == Kind.OUT_OF_RESOURCES && device != null && device.mayBeStaged();
            throw goesOn ? new ViceroyException(Kind.REFUSED, e.reason(), e) : e;
        }
    }

    /** Deregisters the memory. May block. */
    void close() {
        Exposure open = exposure;
        if (open != null) {
            calls.unlessClosed(open::close);
        }
    }
}
