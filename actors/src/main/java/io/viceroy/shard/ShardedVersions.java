package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Objects.requireNonNull;

import io.viceroy.RemoteVersions;
import io.viceroy.VersionedTensor;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.internal.delta.SlotBox;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * One rank's part of a model that is published in versions. Ranks do not talk to each other: each commits its part under
 * the same number, such as the training step, and a {@link VersionSync} sees that version once all have. Thread-safe,
 * with one draft at a time.
 *
 * <p>After a rank has restarted, readers that know of it do not pair its parts with those that the other ranks committed
 * before. Let all ranks commit a later number, or have the rank {@linkplain ShardedDraft#commitRestored restore} its part.
 */
public final class ShardedVersions implements AutoCloseable {
    private static final String MANIFEST_SUFFIX = "/sharding";

    private final Viceroy node;
    private final Sharding sharding;
    private final Versions versions;
    private final Tensor manifest;

    private ShardedVersions(Viceroy node, Sharding sharding, Versions versions, Tensor manifest) {
        this.node = node;
        this.sharding = sharding;
        this.versions = versions;
        this.manifest = manifest;
    }

    /** Allocates two slots for this rank's shards and lets readers plan. There is no version yet. */
    public static ShardedVersions open(Viceroy node, String name, Sharding sharding) {
        return open(node, name, sharding, _ -> {});
    }

    /** The same, with any of a {@link Versions.Builder}'s settings, as in {@code set -> set.device(gpu).metadata(notes)}. */
    public static ShardedVersions open(
            Viceroy node, String name, Sharding sharding, Consumer<Versions.Builder> settings) {
        return openInSlots(node, name, sharding, builder(node, name, settings));
    }

    /** Short for the settings {@code set -> set.slots(slots).patience(patience)}. */
    public static ShardedVersions open(Viceroy node, String name, Sharding sharding, int slots, Duration patience) {
        return open(node, name, sharding, set -> set.slots(slots).patience(patience));
    }

    private static Versions.Builder builder(Viceroy node, String name, Consumer<Versions.Builder> settings) {
        Versions.Builder builder = requireNonNull(node, "node").versions(name);
        requireNonNull(settings, "settings").accept(builder);
        return builder;
    }

    /**
     * Makes this rank's own shards the memory of every version, with no slots: see {@link #lend}. They must be contiguous.
     * Closing one of their tensors closes the set. There is no version yet.
     */
    public static ShardedVersions lending(String name, LocalShards shards) {
        return lending(name, shards, _ -> {});
    }

    /** The same, with a {@link Versions.Builder}'s patience or metadata. */
    public static ShardedVersions lending(String name, LocalShards shards, Consumer<Versions.Builder> settings) {
        Versions.Builder builder = builder(requireNonNull(shards, "shards").node(), name, settings);
        Map<String, Tensor> tensors = new LinkedHashMap<>();
        List<Tensor> stacks = shards.holding().stacks();
        if (stacks == null) {
            shards.sharding().forEach((tensor, _) -> tensors.put(tensor, shards.tensor(tensor)));
        } else {
            stacks.forEach(stack -> tensors.put(stackName(tensors.size()), stack));
        }
        return openDeclared(shards.node(), name, shards.sharding(), builder.lending(tensors));
    }

    /** Returns where a rank's shards lie in its set: in stacks, unless it lends tensors that lie apart. */
    static Holding<VersionedTensor> holding(RemoteVersions versions, Sharding sharding) {
        // A shard may be named like a stack, but stacks have one dimension more than their shards.
        boolean lieApart = sharding.names().stream().allMatch(name -> {
            VersionedTensor tensor = versions.tensors().get(name);
            return tensor != null
                    && tensor.layout().rank() == sharding.shard(name).rank();
        });
        return lieApart
                ? Holding.apart(sharding, versions::tensor)
                : Holding.stacked(sharding, group -> versions.tensor(stackName(group)), (tensor, name) ->
                        (VersionedTensor) ShardHook.RENAME.of(tensor).apply(name));
    }

    private static ShardedVersions openInSlots(Viceroy node, String name, Sharding sharding, Versions.Builder builder) {
        if (requireNonNull(sharding, "sharding").isCasting()) {
            builder.casting();
        }
        for (int group = 0; group < sharding.groups().size(); group++) {
            Layout stack = sharding.groups().get(group).stackLayout();
            builder.tensor(stackName(group), stack.dtype(), stack.shape());
            ShardHook.ROW_NAMES
                    .of(builder)
                    .put(stackName(group), sharding.groups().get(group).names());
        }
        ShardHook.DECLARE_PARTS.of(builder).accept((local, inSlot) -> {
            Shard shard = sharding.shard(local);
            return sharding.globalNames(local).stream()
                    .map(tensor -> new SlotBox(tensor, shard.globalLayout(), shard.box(), inSlot))
                    .toList();
        });
        return openDeclared(node, name, sharding, builder);
    }

    private static ShardedVersions openDeclared(
            Viceroy node, String name, Sharding sharding, Versions.Builder builder) {
        String manifestName = manifestName(name);
        List<String> tensors =
                Sharding.wholeOf(List.of(sharding)).names().stream().sorted().toList();
        ShardHook.DECLARE_SHARDS
                .of(builder)
                .accept(new Entry.Shards(Manifests.digest(sharding.withoutCasts()), Manifests.digest(tensors)));
        Versions versions = builder.open();
        try {
            // The close of a lent tensor closes the set too, and must leave the name free for the next.
            Tensor manifest = Manifests.publishUntil(
                    ShardHook.WITHDRAWN.of(versions), node, manifestName, sharding.withoutCasts());
            return new ShardedVersions(node, sharding, versions, manifest);
        } catch (RuntimeException e) {
            versions.close();
            throw e;
        }
    }

    static String manifestName(String name) {
        int longest = Protocol.MAX_NAME_LENGTH - MANIFEST_SUFFIX.length();
        if (name.isEmpty() || name.length() > longest) {
            throw misuse(
                    "the name of sharded versions has 1 to %d characters, not %d".formatted(longest, name.length()));
        }
        return name + MANIFEST_SUFFIX;
    }

    static String stackName(int group) {
        return "stack-" + group;
    }

    /** Returns which box of each global tensor this rank publishes. */
    public Sharding sharding() {
        return sharding;
    }

    Viceroy node() {
        return node;
    }

    String name() {
        return versions.name();
    }

    /** Takes a slot to fill in place. This waits for its readers, for no longer than the patience. */
    public ShardedDraft begin(long number) {
        return new ShardedDraft(sharding, versions.begin(number));
    }

    /**
     * Copies shards into a slot and commits them. Those that are left out are the latest version's, so the first version
     * needs them all, and a later one at least one. If this rank's sharding {@linkplain Sharding#casting() casts}, they
     * may have other floating-point dtypes.
     */
    public void publish(long number, LocalShards shards) {
        Map<String, Tensor> tensors = new HashMap<>();
        requireNonNull(shards, "shards").sharding().forEach((name, shard) -> {
            // The versions check the dtypes.
            if (!sharding.names().contains(name)
                    || !sharding.shard(name).castTo(shard.dtype()).equals(shard)
                    || !sharding.tensorOf(name).equals(shards.sharding().tensorOf(name))) {
                throw misuse("these are not the shards that the %s were opened with: '%s' differs"
                        .formatted(versions, name));
            }
            tensors.put(name, shards.tensor(name));
        });
        versions.publish(number, tensors);
    }

    /** Makes the shards that were given to {@link #lending} this rank's part of a version, as {@link Versions#lend} does. */
    public void lend(long number) {
        versions.lend(number);
    }

    /** The same, with the claim that {@link ShardedDraft#commitRestored} makes. */
    public void lendRestored(long number) {
        ShardHook.LEND_RESTORED.of(versions).accept(number);
    }

    /** Takes the lent shards back, so that they may be changed, as {@link Versions#reclaim} does. */
    public void reclaim() {
        versions.reclaim();
    }

    /** Withdraws this rank's versions and frees the slots. Lent shards stay open. Closing twice is fine. */
    @Override
    public void close() {
        // The manifest comes last and goes first, so whoever can read it knows which set it describes.
        try {
            manifest.close();
        } finally {
            versions.close();
        }
    }
}
