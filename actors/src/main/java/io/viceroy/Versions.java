package io.viceroy;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Objects.requireNonNull;

import io.viceroy.internal.delta.SlotBox;
import io.viceroy.internal.directory.Directory;
import io.viceroy.internal.export.Names;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.number.Cast;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.Shaped;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A named set of tensors that this node publishes in whole versions. Readers find it with {@link Peer#versions}.
 * Thread-safe, with one {@link Draft} at a time.
 *
 * <p>Each version lies in one of a few slots. A new one takes the oldest slot that nobody reads, but never that of the
 * latest version if there is another. If all have readers, it waits for its patience and then overtakes those of the
 * oldest. The numbers are the owner's to choose, such as its training steps: they start at zero or above, and rise.
 *
 * <p>A set that is opened with {@link Builder#lending} has no slots of its own and no drafts. Its versions are the
 * caller's tensors, from each {@link #lend} to the next {@link #reclaim}.
 */
public final class Versions implements AutoCloseable {
    static {
        ShardHook.LEND_RESTORED.provide(
                Versions.class, versions -> number -> versions.loan().lend(number, true));
        ShardHook.WITHDRAWN.provide(Versions.class, versions -> versions.set.withdrawn());
    }

    private final PublishedSet set;

    // A set has either this or a loan.
    private final @Nullable CarryOver carryOver;
    private final @Nullable Loan loan;
    private final boolean isCasting;
    private volatile @Nullable Draft lastDraft;

    private Versions(PublishedSet set, @Nullable CarryOver carryOver, @Nullable Loan loan, boolean isCasting) {
        this.set = set;
        this.carryOver = carryOver;
        this.loan = loan;
        this.isCasting = isCasting;
    }

    /** Returns the name by which peers find the set. */
    public String name() {
        return set.name();
    }

    /** Returns the names of the tensors, in the order in which they were declared. */
    public Set<String> tensorNames() {
        return set.tensorNames();
    }

    /** Returns the numbers of the versions that readers can take now, from the oldest. */
    public List<Long> numbers() {
        return set.numbers();
    }

    /** Takes a slot to fill in place. This waits for its readers, for no longer than the patience. */
    public Draft begin(long number) {
        CarryOver slots = carryOver();
        Draft last = lastDraft;
        if (last != null) {
            last.finishClosing();
        }
        Draft draft = new Draft(set, slots, set.begin(number), number);
        lastDraft = draft;
        return draft;
    }

    /** Begins the version after the last. The first is 1. */
    public Draft begin() {
        return begin(nextNumber());
    }

    /**
     * Copies tensors into a slot and commits it. Those that are left out are the latest version's, so the first version
     * needs them all, and a later one at least one.
     */
    public void publish(long number, Map<String, ? extends Tensor> tensors) {
        check(tensors);
        try (Draft draft = begin(number)) {
            tensors.forEach((name, tensor) -> draft.tensor(name).casting().copyFrom(tensor));
            draft.commit();
        }
    }

    /** Publishes the version after the last, and returns its number. */
    public long publish(Map<String, ? extends Tensor> tensors) {
        long number = nextNumber();
        publish(number, tensors);
        return number;
    }

    /**
     * Makes the tensors that were given to {@link Builder#lending} the latest version, as they are and with no copy. Do not
     * change them until {@link #reclaim} has returned. This waits for no kernel: call {@link Tensor#awaitStream} first.
     *
     * @throws io.viceroy.wire.ViceroyException of the kind {@code MISUSE} if the last version has not been reclaimed
     */
    public void lend(long number) {
        loan().lend(number, false);
    }

    /**
     * Ends the lent version, if there is one, so that its tensors may be changed. This waits for its readers, for no longer
     * than the patience, and then overtakes them. New readers wait for the next version.
     *
     * @throws io.viceroy.wire.ViceroyException if a {@link Deadline} or an interrupt ends the wait. The version stays lent.
     */
    public void reclaim() {
        loan().reclaim();
    }

    private Loan loan() {
        if (loan == null) {
            throw misuse("the " + this + " have slots of their own: to lend tensors, open a set with lending");
        }
        return loan;
    }

    private CarryOver carryOver() {
        if (carryOver == null) {
            throw misuse(
                    "the " + this + " are lent, and have no slot to fill: reclaim the tensors, change them, and lend");
        }
        return carryOver;
    }

    private long nextNumber() {
        return Math.max(0, carryOver().latestNumber()) + 1;
    }

    /** Comes before a slot is taken, so that a wrong call costs no version. */
    private void check(Map<String, ? extends Tensor> tensors) {
        SlotMemory memory = carryOver().memory();
        requireNonNull(tensors, "tensors").forEach((name, tensor) -> {
            Layout declared = memory.member(name).layout();
            requireNonNull(tensor, () -> "the tensor '" + name + "'");
            DType given = isCasting ? Cast.dtypeAfter(tensor.dtype(), declared.dtype()) : tensor.dtype();
            if (declared.dtype() != given || !Arrays.equals(declared.shape(), tensor.shape())) {
                throw misuse("'%s' was declared as %s, not %s%s"
                        .formatted(
                                name,
                                declared,
                                tensor.layout(),
                                Cast.hint(given, declared.dtype(), "casting() on the set's builder or sharding")));
            }
            LocalTensor.checkOpen(tensor);
        });
        boolean isFirst = carryOver().latestNumber() == VersionedSet.NO_VERSION;
        if (!isFirst && !tensors.isEmpty()) {
            return;
        }
        for (String name : tensorNames()) {
            if (!tensors.containsKey(name)) {
                throw misuse((isFirst ? "the first version needs every tensor, but" : "no tensor was given, so")
                        + " this version lacks '" + name + "'");
            }
        }
    }

    /**
     * Withdraws all versions and frees the slots. Readers then fail with {@code STALE_HANDLE}. Closing twice is fine.
     * Lent tensors stay open, and may be changed.
     *
     * @throws io.viceroy.wire.ViceroyException as {@link Tensor#close} does, if a frozen peer still holds a slot
     */
    @Override
    public void close() {
        set.close();
    }

    @Override
    public String toString() {
        return "versions of '" + name() + "'";
    }

    /** Declares the tensors that every version has. Not thread-safe. */
    public static final class Builder {
        static {
            ShardHook.ROW_NAMES.provide(Builder.class, builder -> builder.rowNames);
            ShardHook.DECLARE_PARTS.provide(Builder.class, builder -> parts -> builder.parts = parts);
            ShardHook.DECLARE_SHARDS.provide(Builder.class, builder -> shards -> builder.shards = shards);
        }

        private static final int DEFAULT_SLOTS = 2;

        private final Node node;
        private final ActorScope scope;
        private final Directory directory;
        private final String name;
        private final Map<String, Layout> tensors = new LinkedHashMap<>();
        private final Map<String, List<String>> rowNames = new HashMap<>();
        private @Nullable Map<String, LocalTensor> lent;
        private @Nullable Integer slots;
        private @Nullable Device device;
        private Entry.@Nullable Shards shards;
        private boolean isCasting;
        private @Nullable DType floatDtype;
        private SlotBox.Lister parts = SlotBox.Lister.WHOLE;
        private Metadata metadata = Metadata.NONE;
        private Duration patience = Duration.ofSeconds(5);

        Builder(Node node, ActorScope scope, Directory directory, String name) {
            Names.check(name);
            this.node = node;
            this.scope = scope;
            this.directory = directory;
            this.name = name;
        }

        /** Declares a tensor that every version holds. The node allocates it in each slot. */
        public Builder tensor(String name, DType dtype, long... shape) {
            declare(tensors, name, Layout.of(requireNonNull(dtype, "dtype"), requireNonNull(shape, "shape")));
            return this;
        }

        private static <T> void declare(Map<String, T> declared, String name, T tensor) {
            Names.check(name);
            if (declared.size() == Protocol.MAX_VERSIONED_TENSORS) {
                throw misuse("a version has at most " + Protocol.MAX_VERSIONED_TENSORS + " tensors");
            }
            if (declared.putIfAbsent(name, tensor) != null) {
                throw misuse("'" + name + "' is declared twice");
            }
        }

        /** Declares tensors with the names, dtypes and shapes of these. */
        public Builder tensorsLike(Map<String, ? extends Shaped<?>> models) {
            requireNonNull(models, "tensors").forEach((name, model) -> {
                requireNonNull(model, () -> "the tensor '" + name + "'");
                tensor(name, model.dtype(), model.shape());
            });
            return this;
        }

        /**
         * Makes the caller's own tensors the memory of every version, in place of slots: see {@link Versions#lend}. They are
         * contiguous tensors of this node, on any devices, and may share storage. Closing one of them closes the set.
         */
        public Builder lending(Map<String, ? extends Tensor> tensors) {
            Map<String, LocalTensor> all = Objects.requireNonNullElseGet(lent, LinkedHashMap::new);
            requireNonNull(tensors, "tensors").forEach((name, tensor) -> {
                requireNonNull(tensor, () -> "the tensor '" + name + "'");
                if (!tensor.layout().isContiguous()) {
                    throw misuse(
                            "'%s' is a view of %s with gaps or in another order, so it cannot be lent: lend a contiguous tensor"
                                    .formatted(name, tensor.layout()));
                }
                declare(all, name, LocalTensor.of(tensor, node.memory()));
            });
            lent = all;
            return this;
        }

        /** Lets {@link Versions#publish} take other floating-point dtypes, which it {@linkplain Tensor#casting casts} as it copies. */
        public Builder casting() {
            isCasting = true;
            return this;
        }

        /** Like {@link #casting()}, and gives the set's floating-point tensors this dtype, whatever they are declared with. */
        public Builder casting(DType dtype) {
            floatDtype = Cast.checkTarget(dtype);
            return casting();
        }

        /** Sets where the slots are allocated: on the host unless set. */
        public Builder device(Device device) {
            this.device = requireNonNull(device, "device");
            return this;
        }

        /** Sets how many versions there is memory for: 2 unless set. With 1, readers wait while a draft is open. */
        public Builder slots(int count) {
            if (count < 1 || count > Protocol.MAX_SLOTS) {
                throw misuse("there are 1 to %d slots, not %d".formatted(Protocol.MAX_SLOTS, count));
            }
            slots = count;
            return this;
        }

        /** Sets how long a new version or a reclaim waits for readers before overtaking them: 5 s unless set. It may be zero. */
        public Builder patience(Duration patience) {
            if (requireNonNull(patience, "patience").isNegative()) {
                throw misuse("the patience cannot be negative");
            }
            this.patience = patience;
            return this;
        }

        /** Gives the set notes of the user's own, such as a checkpoint's, which readers get with every version. */
        public Builder metadata(Map<String, String> metadata) {
            this.metadata = new Metadata(requireNonNull(metadata, "metadata"));
            return this;
        }

        /** Allocates the slots and publishes the set, with no version yet. It lives until it is closed, or the node is. */
        public Versions open() {
            return open(scope);
        }

        /** Opens the set for an actor. If this builder came from an actor's node, the set stays that actor's. */
        Versions open(ActorScope actor) {
            ActorScope owning = scope.equals(ActorScope.NONE) ? actor : scope;
            if (lent != null && (!tensors.isEmpty() || slots != null || device != null)) {
                throw misuse("a set that lends has no slots, so it takes no slots, device or other tensors");
            }
            if (lent != null && isCasting) {
                throw misuse("a set that lends makes no copy, so it cannot cast: give it slots");
            }
            DType target = floatDtype;
            if (target != null && shards != null) {
                throw misuse("a rank has the dtypes of its sharding: use sharding.casting(" + target + ")");
            }
            Map<String, Layout> stored = new LinkedHashMap<>(tensors);
            if (target != null) {
                stored.replaceAll((_, tensor) -> Layout.of(Cast.dtypeAfter(tensor.dtype(), target), tensor.shape()));
            }
            PublishedSet.checkFree(node, name);
            DirectoryListing.Details details = new DirectoryListing.Details(directory, shards, metadata);
            if (lent != null) {
                LentMemory memory = new LentMemory(node, name, lent);
                PublishedSet set = PublishedSet.open(node, owning, memory, patience, details);
                return new Versions(set, null, new Loan(set, memory), false);
            }
            SlotMemory memory = new SlotMemory(
                    node,
                    name,
                    Objects.requireNonNullElse(device, Device.HOST),
                    stored,
                    rowNames,
                    parts,
                    Objects.requireNonNullElse(slots, DEFAULT_SLOTS));
            return new Versions(
                    PublishedSet.open(node, owning, memory, patience, details), new CarryOver(memory), null, isCasting);
        }
    }
}
