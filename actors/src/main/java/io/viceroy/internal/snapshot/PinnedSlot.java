package io.viceroy.internal.snapshot;

import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.Shaped;
import java.util.function.Function;

/**
 * Where a snapshot's version lies, for a reader that checks the stamp itself.
 *
 * @param handleOf takes a versioned tensor of the snapshot's set
 * @param stamp the slot's, as one dimension of length 1
 */
public record PinnedSlot(Function<Shaped<?>, RemoteTensor> handleOf, RemoteTensor stamp, long expected) {}
