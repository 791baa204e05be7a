package io.viceroy.wire;

/** What peers may do with an export. */
public enum Access {
    READ,
    READ_WRITE
}
