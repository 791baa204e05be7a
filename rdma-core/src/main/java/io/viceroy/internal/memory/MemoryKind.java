package io.viceroy.internal.memory;

/** Where a region's bytes live, which decides what can reach them. */
public enum MemoryKind {
    /** Native memory of the host. */
    SYSTEM,
    /** A Java array. It may move, so a device reaches it only through staging. */
    HEAP
}
