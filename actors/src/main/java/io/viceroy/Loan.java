package io.viceroy;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.version.VersionedSet;

/** Whether a set's lent tensors are a version now, or their publisher's to change. Thread-safe. */
final class Loan {
    private final PublishedSet set;
    private final LentMemory memory;
    private long lentNumber = VersionedSet.NO_VERSION;

    Loan(PublishedSet set, LentMemory memory) {
        this.set = set;
        this.memory = memory;
        // No version could be whole again, and readers would go on being told of an export that is gone.
        memory.onExportEnded(name -> set.abort(", as the lent tensor '" + name + "' or its node was closed"));
    }

    synchronized void lend(long number, boolean isRestored) {
        set.checkOpen();
        if (lentNumber != VersionedSet.NO_VERSION) {
            throw misuse("version %d of '%s' is still lent: reclaim the tensors before you change them"
                    .formatted(lentNumber, set.name()));
        }
        memory.acquire();
        int slot = set.begin(number);
        set.commit(slot, number, isRestored);
        lentNumber = number;
    }

    synchronized void reclaim() {
        set.checkOpen();
        if (lentNumber != VersionedSet.NO_VERSION) {
            int _ = set.begin(lentNumber);
            set.abandon();
            lentNumber = VersionedSet.NO_VERSION;
        }
    }
}
