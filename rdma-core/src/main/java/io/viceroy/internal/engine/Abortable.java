package io.viceroy.internal.engine;

import io.viceroy.wire.ViceroyException;

/** A running transfer. */
public interface Abortable {
    /** Asks it to stop, and returns at once. The first cause stands. */
    void abort(ViceroyException cause);
}
