package io.viceroy.internal.transport;

/** An owner's key, in the form in which one channel uses it. */
public interface RemoteRegion extends AutoCloseable {
    /** Called when no request uses the key any more. May block. */
    @Override
    default void close() {}
}
