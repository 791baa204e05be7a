package io.viceroy.internal.transport;

/** Lets one progress thread sleep until a channel of its domain has work. Only {@link #wake} is for other threads. */
public interface Poller extends AutoCloseable {
    /**
     * Makes the next sleep end when the channel can make progress. The caller polls the channel once more before it
     * sleeps, for what happened earlier. A channel is always watched by the same poller.
     */
    void watch(Channel channel);

    /** Sleeps for at most that long, perhaps less, and forgets what was watched. */
    void sleep(long timeoutMillis);

    /** Ends the present sleep, or else the next. Harmless after {@link #close}. */
    void wake();

    @Override
    void close();
}
