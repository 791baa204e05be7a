package io.viceroy.internal.transport;

import org.jspecify.annotations.Nullable;

/** Local memory that a device can reach. Its key never leaves the process. */
public interface Registration extends AutoCloseable {
    Registration NONE = () -> {};

    @Override
    void close();

    /** Says how it reaches an accelerator's memory, in words for people. Null for the host's. */
    default @Nullable String way() {
        return null;
    }
}
