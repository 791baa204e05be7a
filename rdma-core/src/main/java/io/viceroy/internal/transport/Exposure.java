package io.viceroy.internal.transport;

import io.viceroy.internal.protocol.RemoteKey;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/** A range of memory that peers can reach through one domain. */
public interface Exposure extends AutoCloseable {
    RemoteKey key();

    /** Says who takes the tags of the notifications that come with this key, before the key is given out. */
    default void passNotificationsTo(LongPredicate notifier) {}

    /** Returns the key to give one channel, where that is not the same for all. May block. */
    default RemoteKey keyFor(Responder responder) {
        return key();
    }

    /** Returns whether {@link #keyFor} may have to register the memory, which takes long. */
    default boolean mayRegisterFor(Responder responder) {
        return false;
    }

    /**
     * Revokes the keys for good. Unless the domain {@linkplain Domain#fencesToRevoke fences to revoke}, no peer touches
     * the memory once this returns.
     */
    @Override
    void close();

    /** Tells users how clients reach an accelerator's memory. Null for host memory. */
    default @Nullable String way() {
        return null;
    }
}
