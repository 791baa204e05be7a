package io.viceroy.internal.transport.shm;

import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.RemoteRegion;

/**
 * An export in the owner's private memory, which a {@link ProcessReader} reads.
 *
 * <p>Writes are left to the next transport. A read can be checked after its end, but a write that is late could not be
 * taken back. It would land in memory that the owner has freed, or in a new process with a dead owner's id.
 */
record ProcessTarget(int pid, long address, long length) implements RemoteRegion {
    @Override
    public boolean can(Ability ability) {
        return false;
    }
}
