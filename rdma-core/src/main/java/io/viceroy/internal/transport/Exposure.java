package io.viceroy.internal.transport;

import io.viceroy.internal.protocol.RemoteKey;

/** A range of memory that peers can reach through one domain. */
public interface Exposure extends AutoCloseable {
    RemoteKey key();

    /** Revokes the key for good. Unless the domain is cooperative, no peer touches the memory once this returns. */
    @Override
    void close();
}
