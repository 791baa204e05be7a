package io.viceroy;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.session.PeerRequest;
import io.viceroy.internal.snapshot.RemoteRun;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Another node's {@link Versions}, from which to take snapshots. It holds nothing that needs closing. Once the owner has
 * closed the set or restarted, calls fail with {@code STALE_HANDLE}: ask the {@link Peer} again. Thread-safe.
 */
public final class RemoteVersions {
    static {
        ShardHook.RUN.provide(RemoteVersions.class, RemoteVersions::run);
        ShardHook.GET_DELTAS.provide(RemoteVersions.class, versions -> versions::deltas);
        ShardHook.STAMPS.provide(RemoteVersions.class, versions -> versions.stamps);
    }

    private final Control control;
    private final Node node;
    private final ActorScope scope;
    private final Address owner;
    private final String name;
    private final RemoteTensor stamps;
    private final int slotCount;
    private final Map<String, VersionedTensor> tensors = new LinkedHashMap<>();
    private volatile boolean hasBeenRead;

    RemoteVersions(Control control, Node node, ActorScope scope, Address owner, String name) {
        this.control = control;
        this.node = node;
        this.scope = scope;
        this.owner = owner;
        this.name = name;
        Message.Description page = describe(0);
        stamps = asDialed(page.stamps(), name, page.stamps().layout());
        slotCount = page.slotCount();
        for (int seen = add(page); page.more(); seen += add(page)) {
            page = describe(seen);
        }
    }

    private Message.Description describe(int from) {
        if (from >= Protocol.MAX_VERSIONED_TENSORS) {
            throw failure(Kind.REFUSED, "the owner describes more tensors than a version can have");
        }
        return control.await(owner, name, reply -> new PeerRequest.Describe(name, from, reply));
    }

    private int add(Message.Description page) {
        if (!page.stamps().id().equals(id())) {
            throw FailureDetails.at(VersionedSet.gone(), owner(), name);
        }
        if (page.slotCount() != slotCount) {
            throw failure(Kind.REFUSED, "the owner's description changes its number of slots");
        }
        return switch (page) {
            case Message.Described inSlots -> {
                inSlots.tensors().forEach(tensor -> add(tensor.name(), tensor.layout(), inSlots.slots()));
                yield inSlots.tensors().size();
            }
            case Message.DescribedLent lent -> {
                lent.tensors().forEach(tensor -> add(tensor.name(), tensor.layout(), List.of(tensor)));
                yield lent.tensors().size();
            }
        };
    }

    private void add(String tensor, Layout layout, List<RemoteTensor> exports) {
        tensors.put(tensor, new VersionedTensor(this, tensor, layout, exports));
    }

    /** Returns the name under which the owner publishes the set. */
    public String name() {
        return name;
    }

    /** Returns the owner's address. */
    public String owner() {
        return owner.toString();
    }

    /** Returns the tensors that every version has, in the order in which they were declared. */
    public Map<String, VersionedTensor> tensors() {
        return Collections.unmodifiableMap(tensors);
    }

    /** @throws ViceroyException of the kind {@code NOT_FOUND} if the set has no such tensor */
    public VersionedTensor tensor(String name) {
        VersionedTensor tensor = tensors.get(requireNonNull(name, "name"));
        if (tensor == null) {
            throw failure(Kind.NOT_FOUND, "its versions have no tensor '" + name + "'");
        }
        return tensor;
    }

    /** Asks which versions the owner holds now, and returns their numbers from the oldest. */
    public List<Long> numbers() {
        return control.await(owner, name, this::listVersions);
    }

    /** @throws ViceroyException of the kind {@code NOT_FOUND} if none has been committed yet */
    public Snapshot latest() {
        return pin(0, Long.MAX_VALUE, null);
    }

    /**
     * Takes the version with this number.
     *
     * @throws ViceroyException of the kind {@code NOT_FOUND} if the owner has not come so far, or {@code OVERTAKEN} if
     *     it is past that number and does not hold it
     */
    public Snapshot at(long number) {
        return pin(number, number, null);
    }

    /** Takes the version with this number, and waits for it if the owner has not come so far. */
    public Snapshot at(long number, Duration deadline) {
        return pin(number, number, Deadline.checked(deadline));
    }

    /**
     * Takes the latest version, and waits until its number is above the given one. Any is above -1.
     *
     * <p>An owner that has opened the set anew may go on from a lower number, and its versions are newer all the same. So
     * if this node reached the given number before that restart, and has not since, this gives the latest version
     * whatever its number, until a read from one of this object's snapshots has succeeded.
     */
    public Snapshot after(long number, Duration deadline) {
        if (number == Long.MAX_VALUE) {
            throw failure(Kind.MISUSE, "no version comes after " + number);
        }
        boolean anyIsNewer = !hasBeenRead && node.takenVersions().isOfEarlierRun(owner(), name, id(), number);
        return pin(anyIsNewer ? 0 : Math.max(0, number + 1), Long.MAX_VALUE, Deadline.checked(deadline));
    }

    private Snapshot pin(long least, long most, @Nullable Duration wait) {
        if (least < 0) {
            throw failure(Kind.MISUSE, "a version's number cannot be negative");
        }
        Deadline deadline = Objects.requireNonNullElseGet(
                Deadline.ofCall(wait),
                () -> Deadline.in(node.environment().settings().timeout()));
        CompletableFuture<Boolean> unpinned = new CompletableFuture<>();
        Runnable unpin = scope.start(() -> {
            Runnable end = () -> unpinned.complete(true);
            return new ActorScope.Owned<>(end, end, unpinned);
        });
        CompletableFuture<Message.Pinned> answer = control.ask(
                owner, name, reply -> new PeerRequest.Pin(id(), least, most, wait != null, unpinned, reply));
        try (OwnerProbe probe =
                new OwnerProbe(node.environment(), deadline, () -> control.ask(owner, name, this::listVersions))) {
            // A set's only slot may be being refilled or reclaimed, which even a pin that does not wait for a new
            // version awaits.
            boolean isAnswerDue = wait == null && slotCount > 1;
            boolean hadTime = deadline.remaining().isPositive();
            Message.Pinned pinned = Futures.await(
                    answer,
                    deadline.remaining(),
                    () -> !hadTime
                            ? FailureDetails.at(Failures.deadlinePassed(), owner(), name)
                            : late(least, most, deadline, isAnswerDue || probe.findsOwnerSilent()));
            if (pinned.slot() >= slotCount) {
                throw failure(Kind.REFUSED, "the owner names a slot that it does not have");
            }
            node.takenVersions().add(owner(), name, id(), pinned.number());
            return new Snapshot(this, pinned, stamps.select(0, pinned.slot()), unpin);
        } catch (RuntimeException e) {
            unpin.run();
            throw e;
        }
    }

    private ViceroyException late(long least, long most, Deadline deadline, boolean isOwnerSilent) {
        return failure(
                Kind.TIMEOUT,
                isOwnerSilent
                        ? "no answer within " + deadline + ": the owner is frozen, overloaded or cut off"
                        : "received no version %d%s within %s"
                                .formatted(least, least == most ? "" : " or later", deadline));
    }

    private RemoteRun run() {
        return new RemoteRun(
                id(), roster -> control.await(owner, name, reply -> new PeerRequest.GetRun(id(), roster, reply)));
    }

    private CompletableFuture<Optional<RemoteTensor>> deltas(Message.GetDeltas question) {
        return control.<Optional<RemoteTensor>>ask(owner, name, reply -> new PeerRequest.GetDeltas(question, reply))
                .thenApply(log -> log.map(handle -> asDialed(handle, name, handle.layout())));
    }

    private PeerRequest<List<Long>> listVersions(CompletableFuture<List<Long>> reply) {
        return new PeerRequest.ListVersions(id(), reply);
    }

    /** Notes that a read from one of these snapshots has succeeded, so the caller's numbers are now those of this run. */
    void noteRead() {
        hasBeenRead = true;
    }

    ViceroyException failure(Kind kind, String reason) {
        return FailureDetails.at(new ViceroyException(kind, reason), owner(), name);
    }

    Node node() {
        return node;
    }

    UUID id() {
        return stamps.id();
    }

    int slotCount() {
        return slotCount;
    }

    /** Returns a handle to a part of one of the set's exports, under the name that its errors should show. */
    RemoteTensor asDialed(RemoteTensor export, String label, Layout layout) {
        return new RemoteTensor(
                owner(), export.incarnation(), export.id(), label, export.exportByteSize(), export.access(), layout);
    }

    @Override
    public String toString() {
        return "versions of '" + name + "' on " + owner;
    }
}
