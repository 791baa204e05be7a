package io.viceroy.shard;

import io.viceroy.internal.snapshot.Metadata;

/** Where a {@link VersionSync} gets its versions. Each call runs under the thread's deadline. */
interface SyncSource {
    /** The version that the destination now holds. */
    record Synced(long number, Metadata metadata) {}

    Synced latest();

    Synced after(long number);

    Synced at(long number);
}
