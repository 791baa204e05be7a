package io.viceroy.internal.export;

import io.viceroy.internal.domain.ExportedBytes;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.memory.region.RegionSlice;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.signal.Notifications;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One export, as its owner's threads and the {@link ExportsMachine} share it. It holds a use of its memory. Thread-safe. */
public final class Exported implements Region.Holder {
    private static final int MOST_HOLDERS_NAMED = 8;

    private final Environment environment;
    private final Exporter exporter;
    private final RemoteTensor handle;
    private final @Nullable String name;
    private final Region region;
    private final ExportedBytes bytes;
    private final RegionSlice memory;
    private final CompletableFuture<@Nullable Void> gone = new CompletableFuture<>();
    private volatile boolean isDropped;
    private volatile List<InboundChannel> awaitedHolders = List.of();
    private @Nullable Notifications notifications;

    /** @param exposed the tensor's own region or, if the tensor is empty, a byte that stands in for it */
    Exported(
            Environment environment,
            Exporter exporter,
            RemoteTensor handle,
            @Nullable String name,
            Region region,
            Region exposed,
            long offset) {
        this.environment = environment;
        this.exporter = exporter;
        this.handle = handle;
        this.name = name;
        this.region = region;
        long length = handle.exportByteSize();
        this.bytes = new ExportedBytes(
                handle.id(),
                exposed,
                offset,
                Math.max(1, length),
                length == 0 ? Access.READ : handle.access(),
                this::offerNotification);
        this.memory = new RegionSlice(
                bytes.region(), bytes.region().segment().asSlice(bytes.offset(), handle.exportByteSize()));
    }

    public RemoteTensor handle() {
        return handle;
    }

    UUID id() {
        return handle.id();
    }

    @Nullable
    String name() {
        return name;
    }

    ExportedBytes bytes() {
        return bytes;
    }

    RegionSlice memory() {
        return memory;
    }

    /** Makes the writes that have been placed visible to kernels, if the memory is an accelerator's and still there. */
    public void acquire() {
        DeviceMemory device = region.device();
        if (device != null && region.tryRetain()) {
            try {
                device.acquire();
            } finally {
                region.release();
            }
        }
    }

    /** Returns a wait that ends with {@link #acquire}, which is not for the thread that ends the given one. */
    public CompletableFuture<@Nullable Void> acquiredAfter(CompletableFuture<@Nullable Void> wait) {
        return region.device() == null
                ? wait
                : wait.<@Nullable Void>thenApplyAsync(
                        _ -> {
                            acquire();
                            return null;
                        },
                        Thread::startVirtualThread);
    }

    public synchronized Notifications notifications() {
        if (notifications == null) {
            notifications = new Notifications(environment);
            if (isDropped) {
                notifications.end();
            }
        }
        return notifications;
    }

    private boolean offerNotification(long tag) {
        return handle.access() == Access.READ_WRITE
                && !isDropped
                && notifications().offer(tag);
    }

    synchronized void endNotifications() {
        if (notifications != null) {
            notifications.end();
        }
    }

    /** Drops the export. The future completes when no peer can touch the memory, or fails at the node's timeout. */
    public CompletableFuture<@Nullable Void> drop() {
        letGo();
        CompletableFuture<@Nullable Void> result = new CompletableFuture<>();
        Alarm deadline = environment.after(
                environment.settings().timeout(),
                () -> result.completeExceptionally(FailureDetails.at(
                        new ViceroyException(Kind.TIMEOUT, "the drop is not complete: " + obstacle()),
                        handle.owner(),
                        handle.name())));
        Futures.onEnd(result, (_, _) -> deadline.cancel());
        Futures.pipe(gone, result);
        return result;
    }

    /** Starts the drop. The name is free again when this returns. */
    @Override
    public void letGo() {
        isDropped = true;
        exporter.withdraw(this);
    }

    boolean isDropped() {
        return isDropped;
    }

    /** Returns what completes when the export has ended, however it was dropped. */
    public CompletableFuture<?> gone() {
        return gone;
    }

    /** Frees the memory for other uses, once no peer can touch it. Finishing twice is fine. */
    void finish() {
        isDropped = true;
        endNotifications();
        // Whoever sees the drop complete must find its share of the limit free again.
        if (exporter.forget(this)) {
            gone.complete(null);
            region.release(this);
        }
    }

    /** Ends the export for its owner, but keeps its memory in use, as a peer may still reach that. */
    void failDrop(ViceroyException cause) {
        isDropped = true;
        endNotifications();
        gone.completeExceptionally(cause);
    }

    /** Notes whom the drop is waiting for, so that an error can name them. */
    void noteHolders(Stream<InboundChannel> holders) {
        awaitedHolders = holders.limit(MOST_HOLDERS_NAMED).toList();
    }

    @Override
    public String obstacle() {
        List<InboundChannel> left = awaitedHolders;
        return left.isEmpty()
                ? "the key to '" + handle.name() + "' is still being revoked"
                : "'%s' is still held by %s"
                        .formatted(
                                handle.name(),
                                left.stream().map(InboundChannel::toString).collect(Collectors.joining(", ")));
    }
}
