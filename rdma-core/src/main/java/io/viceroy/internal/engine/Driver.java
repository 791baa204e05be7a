package io.viceroy.internal.engine;

import io.viceroy.internal.transport.Domain;
import java.util.UUID;

/** Drives the lanes that have work and no blocked caller to do it: a progress thread, or a simulation. */
public interface Driver {
    /** A node's drivers. */
    interface Pool extends AutoCloseable {
        /** @param owner the incarnation that the lane leads to */
        Driver assign(Domain domain, UUID owner);

        @Override
        default void close() {}
    }

    /** Takes over the caller's claim, and steps the lane until {@link Lane#tryRelease} succeeds. */
    void adopt(Lane lane);

    /** Says that an adopted lane has mail. */
    void wake();

    /** Says that a lane which was assigned to this driver has closed. */
    default void laneClosed(UUID owner) {}
}
