package io.viceroy.internal.version;

import io.viceroy.internal.protocol.Message;
import io.viceroy.wire.RemoteTensor;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Answers the readers who look for a set's deltas. It never blocks, as the exports actor calls it. */
public interface DeltaSupply {
    DeltaSupply NONE = _ -> CompletableFuture.completedFuture(Optional.empty());

    /** Returns a handle to the log, if the set has one. */
    CompletableFuture<Optional<RemoteTensor>> answer(Message.GetDeltas request);
}
