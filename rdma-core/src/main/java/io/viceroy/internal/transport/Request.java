package io.viceroy.internal.transport;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.signal.SignalBody;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A bounded part of a transfer: {@link #length} bytes, at least one, of the local and of the remote pieces. The engine
 * has checked the local side, and holds a use of its memory until the request has ended.
 */
public interface Request {
    Direction direction();

    long length();

    /** Returns a bound on the number of spans that are adjacent on both sides. */
    int pieces();

    /**
     * Returns whether this is a read on a {@linkplain Channel#isStream stream} whose transfer has ended. Only its
     * direction, length and pieces may be asked for then.
     */
    default boolean isAbandoned() {
        return false;
    }

    /**
     * Returns the signal that this request carries, in place of a write of its 8 bytes. The request is {@linkplain
     * Outcome#DONE done} once the owner has answered, even if that has declined it.
     */
    default @Nullable SignalBody signal() {
        return null;
    }

    /** Returns the memory that the local pieces' offsets count from. */
    MemorySegment memory();

    /** Returns the accelerator's memory that {@link #memory} stands for, if it does. */
    default @Nullable DeviceMemory device() {
        return null;
    }

    /** Returns the registration of {@link #memory}, or {@link Registration#NONE} where the domain needs none. */
    Registration registration();

    Pieces local();

    /** Returns how many bytes of the local pieces come before this request. */
    long localFrom();

    /** Returns the export that the remote pieces' offsets count from. */
    RemoteRegion target();

    Pieces remote();

    /** Returns how many bytes of the remote pieces come before this request. */
    long remoteFrom();
}
