package io.viceroy.internal.transport;

/** Local memory that a device can reach. Its key never leaves the process. */
public interface Registration extends AutoCloseable {
    Registration NONE = () -> {};

    @Override
    void close();
}
