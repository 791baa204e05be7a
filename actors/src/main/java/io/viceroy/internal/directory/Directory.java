package io.viceroy.internal.directory;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** A directory to which this node reports. Thread-safe, and never blocks. */
public interface Directory {
    /**
     * Adds or replaces an entry, and returns the relays from which a reader is to read.
     *
     * @param recheck is run, and must not block, when the directory has another answer or may have lost the entry
     */
    CompletableFuture<List<Relay>> report(Entry entry, Runnable recheck);

    void withdraw(UUID entry);
}
