package io.viceroy.internal.memory;

/** A source of zeroed native memory, aligned to 64 bytes. Thread-safe. */
interface Allocator extends AutoCloseable {
    Block allocate(long bytes);

    /** Gives back what the allocator keeps for later. Blocks that are still out stay valid until they are freed. */
    @Override
    default void close() {}
}
