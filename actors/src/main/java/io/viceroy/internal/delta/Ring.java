package io.viceroy.internal.delta;

import java.util.List;

/** A part of a log in which new bytes take the place of the oldest. Positions count all the bytes that it has ever held. */
record Ring(long start, long capacity) {
    /** Returns where some bytes lie in the log: in two spans if they go round the end. They fit in the ring. */
    List<RemoteLog.Span> spans(long position, int length) {
        long offset = position % capacity;
        int first = (int) Math.min(length, capacity - offset);
        RemoteLog.Span span = new RemoteLog.Span(start + offset, first);
        return first == length ? List.of(span) : List.of(span, new RemoteLog.Span(start, length - first));
    }
}
