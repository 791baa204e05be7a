package io.viceroy.internal.transport;

import io.viceroy.internal.protocol.ConnectionInfo;

/** The owner's end of a data channel. Thread-safe. */
public interface Responder extends AutoCloseable {
    ConnectionInfo info();

    /**
     * Shuts the client out for good, and returns whether it can touch this node's memory no more. On a cooperative
     * transport the result is false while the client is alive and in the middle of a copy, or of letting go of
     * a device's memory: ask again later.
     */
    boolean fence();

    /** Frees this end, fenced or not. May block for long. */
    @Override
    void close();
}
