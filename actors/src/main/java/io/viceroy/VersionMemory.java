package io.viceroy;

import io.viceroy.internal.delta.DeltaMaker;
import io.viceroy.internal.delta.Deltas;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** The memory in which a set's versions lie, exported for as long as the set is open. */
sealed interface VersionMemory permits SlotMemory, LentMemory {
    int slotCount();

    /** Returns the names of the tensors, in the order in which they were declared. */
    Set<String> names();

    /** Returns the set that this memory makes with these stamps. */
    VersionedSet describe(RemoteTensor stamps, Tensor stampMemory);

    /** Returns what makes deltas from this memory. That needs two versions at once, on the host. */
    default Optional<DeltaMaker> deltaMaker(Deltas node, UUID set) {
        return Optional.empty();
    }

    /** Starts to drop the exports and to free what was allocated, without blocking. Releasing twice is fine. */
    CompletableFuture<?> release();
}
