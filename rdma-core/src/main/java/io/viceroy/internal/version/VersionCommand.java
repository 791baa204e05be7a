package io.viceroy.internal.version;

import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.actor.Question;
import io.viceroy.wire.RemoteTensor;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The messages about versioned sets, from their publishers and from readers' links. */
public sealed interface VersionCommand {
    /** Fails if a set has that name, so that a publisher learns of it before it allocates. */
    record CheckFree(String name, CompletableFuture<Boolean> reply) implements VersionCommand, Question<Boolean> {}

    record Add(VersionedSet set, DeltaSupply deltas, CompletableFuture<Boolean> reply)
            implements VersionCommand, Question<Boolean> {}

    /** Takes a set away from its readers and its publisher. Removing twice is fine. */
    record Remove(VersionedSet set) implements VersionCommand {}

    /**
     * Empties a slot for a new version, and replies with its index. It also reclaims a lent version, whatever the number.
     *
     * @param patience how long to wait for the slot's readers before overtaking them
     * @param deadline after which to fail, if that is sooner than the patience
     */
    record Begin(
            VersionedSet set,
            long number,
            Duration patience,
            @Nullable Duration deadline,
            CompletableFuture<Integer> reply)
            implements VersionCommand, Question<Integer> {}

    /** Says that a {@link Begin} has waited as long as it may. */
    record WaitOver(Begin begin) implements VersionCommand {}

    /** Fails a {@link Begin} whose thread was interrupted, unless it has got its slot. */
    record CancelBegin(Begin begin) implements VersionCommand {}

    /** Shows the slot that a {@link Begin} emptied to readers. */
    record Commit(VersionedSet set, int slot, long number, boolean isRestored, CompletableFuture<Boolean> reply)
            implements VersionCommand, Question<Boolean> {}

    /** Leaves the slot that a {@link Begin} emptied empty. */
    record Abandon(VersionedSet set) implements VersionCommand {}

    record Find(String name, CompletableFuture<VersionedSet> reply) implements VersionCommand, Question<VersionedSet> {}

    /** Asks for the numbers that can be pinned, from the oldest. */
    record ListNumbers(UUID set, CompletableFuture<List<Long>> reply) implements VersionCommand, Question<List<Long>> {}

    record GetRun(Message.GetRun request, CompletableFuture<Message.Run> reply)
            implements VersionCommand, Question<Message.Run> {}

    record GetDeltas(Message.GetDeltas request, CompletableFuture<Optional<RemoteTensor>> reply)
            implements VersionCommand, Question<Optional<RemoteTensor>> {}

    /**
     * A reader's claim to the newest version in a range of numbers.
     *
     * @param reader how logs name the reader
     */
    record Pin(String reader, Message.Pin request, CompletableFuture<Message.Pinned> reply)
            implements VersionCommand, Question<Message.Pinned> {}

    /** Ends a pin, or the wait for one. */
    record Unpin(Pin pin) implements VersionCommand {}
}
