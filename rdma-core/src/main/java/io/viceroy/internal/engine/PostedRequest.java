package io.viceroy.internal.engine;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.signal.SignalBody;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Request;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A place in a lane's window, and the request that is in it. */
final class PostedRequest implements Request {
    /** Null once a read has been abandoned. */
    @Nullable
    Part part;

    @Nullable
    Route route;

    Direction direction = Direction.READ;

    // The links of the window's list of requests in flight.
    @Nullable
    PostedRequest older;

    @Nullable
    PostedRequest newer;

    /** Stands in for the part's local memory, if that is staged. */
    Staging.@Nullable Buffer buffer;

    long from;
    long length;
    int pieces;
    long postedNanos;

    Part part() {
        return Objects.requireNonNull(part);
    }

    Route route() {
        return Objects.requireNonNull(route);
    }

    @Override
    public Direction direction() {
        return direction;
    }

    @Override
    public boolean isAbandoned() {
        return part == null;
    }

    @Override
    public long length() {
        return length;
    }

    @Override
    public int pieces() {
        return pieces;
    }

    @Override
    public @Nullable SignalBody signal() {
        return part == null ? null : part.copy.signal();
    }

    @Override
    public MemorySegment memory() {
        return buffer != null ? buffer.memory() : part().copy.region().segment();
    }

    @Override
    public @Nullable DeviceMemory device() {
        return buffer != null ? null : part().copy.region().device();
    }

    @Override
    public Registration registration() {
        return part().registration();
    }

    @Override
    public Pieces local() {
        return buffer != null ? buffer.pieces() : part().copy.local;
    }

    @Override
    public long localFrom() {
        return buffer != null ? 0 : from;
    }

    @Override
    public RemoteRegion target() {
        return route().target;
    }

    @Override
    public Pieces remote() {
        return part().copy.remote;
    }

    @Override
    public long remoteFrom() {
        return from;
    }
}
