package io.viceroy.shard;

import io.viceroy.internal.snapshot.Metadata;

/** Where a {@link VersionSync} gets its versions. Each call runs under the thread's deadline. */
interface SyncSource {
    /** Hears what becomes of the destination. */
    interface Progress {
        /** The destination is about to be overwritten. */
        void reading();

        void filled(long number, Metadata metadata);
    }

    void latest(Progress progress);

    void after(long number, Progress progress);

    void at(long number, Progress progress);
}
