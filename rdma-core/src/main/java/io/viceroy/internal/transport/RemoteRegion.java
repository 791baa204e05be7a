package io.viceroy.internal.transport;

import org.jspecify.annotations.Nullable;

/** An owner's key, in the form in which one channel uses it. */
public interface RemoteRegion extends AutoCloseable {
    default @Nullable DirectAccess directAccess() {
        return null;
    }

    /** A key that can send signals does so in requests, unless it has {@link #directAccess}. */
    default boolean can(Ability ability) {
        return ability == Ability.WRITES;
    }

    /** Called when no request uses the key any more. May block. */
    @Override
    default void close() {}
}
