package io.viceroy.internal.transport;

import io.viceroy.internal.signal.SignalDeclined;
import io.viceroy.internal.signal.SignalKind;
import java.lang.foreign.MemorySegment;

/**
 * An export that the caller's own processor can reach, so that a short copy needs no request and no turn on the
 * channel. Any number of threads may use it at once. Closing its {@link RemoteRegion} waits for the copies under way,
 * and refuses later ones.
 */
public interface DirectAccess {
    /**
     * Copies one run of bytes, without waiting or allocating.
     *
     * @return {@link Outcome#DONE}; {@link Outcome#UNSENT} if the copy must go through the channel, which makes it or
     *     reports the error; or {@link Outcome#LOST} for a write that may have landed in part, although no more of it
     *     will
     */
    Outcome copy(Direction direction, MemorySegment memory, long localAt, long remoteAt, long bytes);

    /**
     * Applies an atomic, without waiting or allocating, and returns what it found.
     *
     * @throws io.viceroy.wire.ViceroyException if the owner ended meanwhile
     */
    long applyAtomic(SignalKind kind, long offset, long operand, long desired) throws SignalDeclined;
}
