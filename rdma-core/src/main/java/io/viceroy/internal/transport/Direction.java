package io.viceroy.internal.transport;

/** Which way the bytes go, seen from the dialer. */
public enum Direction {
    READ,
    WRITE
}
