package io.viceroy.internal.directory;

import io.viceroy.internal.protocol.Relay;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The sources from which a reader takes one version for now, and the plan of what it takes from each. */
public interface Feed extends AutoCloseable {
    /** Reads from one source. A failure of that source is a {@link SourceLost}. */
    record Read(CompletableFuture<?> end, Runnable cancel) {}

    /** Returns the relays that supply something. The rest comes from publishers. */
    List<Relay> relays();

    /** Starts to read the blocks between two fill marks. */
    List<Read> read(int from, int to, Duration patience);

    /** Reads the sources' stamps, which vouch for all reads that have ended, and returns the lowest of their fill marks. */
    CompletableFuture<Integer> check(Duration patience);

    /** Lets the publishers have their slots. */
    @Override
    void close();
}
