package io.viceroy.internal.transport;

import org.jspecify.annotations.Nullable;

/** An owner's key, in the form in which one channel uses it. */
public interface RemoteRegion extends AutoCloseable {
    default @Nullable DirectAccess directAccess() {
        return null;
    }

    /** Called when no request uses the key any more. May block. */
    @Override
    default void close() {}
}
