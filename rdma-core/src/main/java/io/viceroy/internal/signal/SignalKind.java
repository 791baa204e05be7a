package io.viceroy.internal.signal;

/** What a signal asks of an export's owner. */
public enum SignalKind {
    /** Its operand is the tag. */
    NOTIFICATION,
    /** Its operand is the addend. */
    FETCH_AND_ADD,
    /** Its operand is the expected value. */
    COMPARE_AND_SWAP
}
