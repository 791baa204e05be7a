package io.viceroy.internal.session;

import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.Roster;
import io.viceroy.internal.runtime.actor.Question;
import io.viceroy.wire.RemoteTensor;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** What a node can ask of the owner at one address. */
public sealed interface PeerRequest<T> extends ClientCommand, Question<T> {
    record Lookup(String name, CompletableFuture<RemoteTensor> reply) implements PeerRequest<RemoteTensor> {}

    record ListTensors(CompletableFuture<List<RemoteTensor>> reply) implements PeerRequest<List<RemoteTensor>> {}

    record GetStats(CompletableFuture<Map<String, Long>> reply) implements PeerRequest<Map<String, Long>> {}

    /** Finds routes to exports for the engine, connecting and asking for keys as needed. */
    record Resolve(int rail, List<RemoteTensor> handles, CompletableFuture<Resolution> reply)
            implements PeerRequest<Resolution> {}

    /** Sends a signal, at most once. The reply is its outcome. */
    record Send(Signal signal, CompletableFuture<Long> reply) implements PeerRequest<Long> {}

    /** Asks for one page of the description of a versioned set. */
    record Describe(String name, int from, CompletableFuture<Message.Description> reply)
            implements PeerRequest<Message.Description> {}

    record ListVersions(UUID set, CompletableFuture<List<Long>> reply) implements PeerRequest<List<Long>> {}

    /** Tells a rank its roster, and asks for its run. That is empty if the owner is of a release that keeps none. */
    record GetRun(UUID set, Roster roster, CompletableFuture<Optional<Message.Run>> reply)
            implements PeerRequest<Optional<Message.Run>> {}

    /** Looks for a set's log of deltas. The link numbers the question. */
    record GetDeltas(Message.GetDeltas question, CompletableFuture<Optional<RemoteTensor>> reply)
            implements PeerRequest<Optional<RemoteTensor>> {}

    /** Reports an entry to the owner's directory. The {@code recheck} is also run when the link ends. */
    record Report(Entry entry, Runnable recheck, CompletableFuture<List<Relay>> reply)
            implements PeerRequest<List<Relay>> {}

    /** Withdraws an entry, if the link over which it was reported still stands. */
    record Withdraw(UUID entry, CompletableFuture<Boolean> reply) implements PeerRequest<Boolean> {}

    /** Tells a relay, if a link to it stands, that it is being read until a future has ended. */
    record ReadRelay(CompletableFuture<?> end, CompletableFuture<Boolean> reply) implements PeerRequest<Boolean> {}

    /** Asks the owner's directory who holds a set, as a {@link Message.Locate} does. The caller limits the wait. */
    record Locate(String name, long known, int waitMillis, boolean referred, CompletableFuture<Message.Reply> reply)
            implements PeerRequest<Message.Reply> {}

    record ListSets(String after, CompletableFuture<Message.Sets> reply) implements PeerRequest<Message.Sets> {}

    /**
     * Pins a version. This has no deadline: it outlasts any number of lost links, and an owner that is frozen. It fails if
     * the owner refuses connections.
     *
     * @param unpinned what the caller completes to end the pin, or the wait for it
     */
    record Pin(
            UUID set,
            long least,
            long most,
            boolean waits,
            CompletableFuture<?> unpinned,
            CompletableFuture<Message.Pinned> reply)
            implements PeerRequest<Message.Pinned> {}
}
