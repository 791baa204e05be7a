package io.viceroy;

import io.viceroy.internal.export.Exported;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.wire.RemoteTensor;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;

/** A tensor that peers can reach. It stays so until it is dropped, or its tensor or its node is closed. Thread-safe. */
public final class Export implements AutoCloseable {
    private final Exported exported;

    Export(Exported exported) {
        this.exported = exported;
    }

    public RemoteTensor handle() {
        return exported.handle();
    }

    /**
     * Returns once no peer can touch the memory, also if the thread is interrupted. From then on every copy of the
     * handle fails. The tensor stays open. Dropping twice is fine.
     *
     * @throws io.viceroy.wire.ViceroyException of the kind {@code TIMEOUT}, naming the holder, if a peer on a cooperative
     *     transport is frozen in the middle of a copy. Do not reuse the memory until a later drop has succeeded.
     */
    public void drop() {
        Futures.awaitUninterruptibly(dropping());
    }

    /** Starts to {@link #drop}. What depends on the stage runs on a virtual thread, and may block. */
    public CompletionStage<@Nullable Void> dropAsync() {
        return Futures.forUser(dropping());
    }

    CompletableFuture<@Nullable Void> dropping() {
        return exported.drop();
    }

    /** The same as {@link #drop}. */
    @Override
    public void close() {
        drop();
    }

    @Override
    public String toString() {
        return handle().toString();
    }
}
