package io.viceroy.internal.transport;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import java.io.IOException;

/**
 * The client's end of a data channel, like a queue pair with its completion queue.
 *
 * <p>{@link #post}, {@link #flush}, {@link #poll}, {@link #bytesCrossed}, {@link #withdraw} and {@link #stop} are
 * called by one thread at a time, which may be a user's, virtual or interrupted. They do bounded work and never wait
 * for the peer, and the first four do not allocate. The other methods may be called by any thread, and may block.
 */
public interface Channel extends AutoCloseable {
    /**
     * The limits that the engine must respect.
     *
     * @param requestBytes the most bytes in a request
     * @param requestPieces the most {@linkplain Request#pieces pieces} in a request
     * @param windowBytes the most bytes in flight, which bounds both the time to drain and the wait of a new transfer
     * @param windowRequests the most requests in flight
     */
    record Limits(long requestBytes, int requestPieces, long windowBytes, int windowRequests) {}

    /** Is told once when each request ends, in any order. The channel does not use the request afterwards. */
    interface Completions {
        void ended(Request request, Outcome outcome);
    }

    ConnectionInfo info();

    /** Begins, in the background, those steps of {@link #connect} that can overlap the wait for the owner's end. */
    default void beginConnecting() {}

    /** Connects to the owner's end, and proves within the node's timeout that the path works. */
    void connect(ConnectionInfo owner) throws IOException;

    Limits limits();

    /** Returns the most bytes in a request of a transfer that is the channel's only user. */
    default long loneRequestBytes() {
        return limits().requestBytes();
    }

    /** Makes an owner's key usable on this channel. */
    RemoteRegion importKey(RemoteKey key, long length) throws IOException;

    /** Queues a request, or returns false if there is no room until something has completed. */
    boolean post(Request request);

    /** Starts what has been queued. */
    void flush() throws IOException;

    /**
     * Does what work can be done now, and reports the requests that have ended.
     *
     * @return whether anything moved
     * @throws IOException if the channel is broken. The engine then calls {@link #stop}.
     */
    boolean poll(Completions completions) throws IOException;

    /**
     * Returns a number that changes as bytes are seen to cross the link, for a channel that can see them before their
     * request has ended.
     */
    default long bytesCrossed() {
        return 0;
    }

    /**
     * Returns whether the channel is a single stream of bytes that this host's processor receives. A request then waits
     * for all that were posted before it, and the bytes of a read that is {@linkplain Request#isAbandoned abandoned}
     * are discarded.
     */
    default boolean isStream() {
        return false;
    }

    /** Cancels a request if none of it has been sent, and returns whether it did. */
    default boolean withdraw(Request request) {
        return false;
    }

    /** Returns whether the owner is known to have fenced the channel, even if it is idle. May block. */
    default boolean isShutOut() {
        return false;
    }

    /** Stops the channel for good, and reports every request that is left. Then no local memory is touched again. */
    void stop(Completions completions);

    /** Frees the channel and its imported keys. If anything was posted, call {@link #stop} first. */
    @Override
    void close();
}
