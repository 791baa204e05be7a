package io.viceroy.internal.memory;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The right of some views to write to a region, for a while. Once it has ended, those views can
 * still be read. Thread-safe.
 */
public final class WriteLease implements Region.Holder {
    private final Region region;
    private final String holder;
    private final boolean isReadOnly;
    private final List<Supplier<CompletableFuture<?>>> drops = new ArrayList<>();
    private final CompletableFuture<@Nullable Void> lastWriteEnded = new CompletableFuture<>();
    private volatile boolean ended;
    private int writes;

    /** Made only once a user asks for a segment, since closing a shared arena stops every thread. */
    private @Nullable Arena segments;

    /** @param holder names the holder of the right, for messages */
    public WriteLease(Region region, String holder) {
        this(region, holder, false);
    }

    private WriteLease(Region region, String holder, boolean isReadOnly) {
        this.region = region;
        this.holder = holder;
        this.isReadOnly = isReadOnly;
    }

    /** Returns a lease that has ended from the start, for views that may never write. */
    public static WriteLease readOnly(Region region, String holder) {
        WriteLease lease = new WriteLease(region, holder, true);
        lease.end();
        return lease;
    }

    public boolean hasEnded() {
        return ended;
    }

    public void checkOpen() {
        if (ended) {
            throw endedError();
        }
    }

    void beginWrite() {
        if (!tryBeginWrite()) {
            throw endedError();
        }
    }

    public ViceroyException endedError() {
        return isReadOnly
                ? misuse("the tensors of " + holder + " are read-only: copy one to change it")
                : new ViceroyException(Kind.CLOSED, holder + " has ended, so its tensors can no longer be written");
    }

    /** Counts a transfer or a local copy into a view, unless the lease has ended. */
    public synchronized boolean tryBeginWrite() {
        if (!ended) {
            writes++;
        }
        return !ended;
    }

    public synchronized void endWrite() {
        if (--writes == 0 && ended) {
            lastWriteEnded.complete(null);
        }
    }

    /** Has a writable export of a view dropped when the lease ends. */
    public void dropAtEnd(Supplier<CompletableFuture<?>> drop) {
        synchronized (this) {
            if (!ended) {
                drops.add(drop);
                return;
            }
        }
        CompletableFuture<?> _ = drop.get();
    }

    /** Returns the region's bytes for a user: a segment that ends with the lease, or after that a read-only one. */
    MemorySegment view() {
        // All requests of a service look at a followed version, and must not queue for this lock.
        return ended ? region.view().asReadOnly() : viewWhileOpen();
    }

    @SuppressWarnings("MustBeClosedChecker") // Ending the lease closes it.
    private synchronized MemorySegment viewWhileOpen() {
        if (ended) {
            return view();
        }
        if (!NativeAccess.isAvailable()) {
            // Giving memory a shorter life is a restricted method.
            return region.view();
        }
        if (segments == null) {
            region.hold(this);
            segments = Arena.ofShared();
        }
        return region.segment().reinterpret(segments, null);
    }

    /** Ends the lease, or throws and leaves it open if a transfer or a copy is still writing. */
    public void endIfIdle() {
        synchronized (this) {
            if (writes > 0) {
                throw misuse("a copy or a transfer into " + holder + " has not ended: await it first");
            }
            admitNoWrites();
        }
        awaitWriters();
    }

    /** Ends the lease, and returns once nothing can write under it. Ending twice is fine. */
    public void end() {
        admitNoWrites();
        awaitWriters();
    }

    private synchronized void admitNoWrites() {
        if (!closeSegments()) {
            throw misuse(obstacle() + ": wait for its end first");
        }
        ended = true;
        if (writes == 0) {
            lastWriteEnded.complete(null);
        }
    }

    /** Transfers and drops have deadlines of their own. Neither list grows once the lease has ended. */
    private void awaitWriters() {
        Futures.awaitUninterruptibly(
                CompletableFuture.allOf(drops.stream().map(Supplier::get).toArray(CompletableFuture<?>[]::new)));
        Futures.awaitUninterruptibly(lastWriteEnded);
    }

    private synchronized boolean closeSegments() {
        if (segments != null) {
            try {
                segments.close();
            } catch (IllegalStateException inUse) {
                return false;
            }
            segments = null;
            region.release(this);
        }
        return true;
    }

    @Override
    public void letGo() {
        closeSegments();
    }

    @Override
    public String obstacle() {
        return "a native call or an I/O operation is using a segment of " + holder;
    }
}
