package io.viceroy.shard;

import static io.viceroy.internal.runtime.Failures.misuse;

import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import java.time.Duration;

/**
 * One rank's part of a model that is published in versions. Ranks do not talk to each other: each commits its part under
 * the same number, such as the training step, and a {@link VersionSync} sees that version once all have. Thread-safe,
 * with one draft at a time.
 *
 * <p>Only the number says which parts belong together. So after a restart, never use a number for other contents than
 * the ranks that lived on gave it.
 */
public final class ShardedVersions implements AutoCloseable {
    private final Sharding sharding;
    private final Versions versions;
    private final Tensor manifest;

    private ShardedVersions(Sharding sharding, Versions versions, Tensor manifest) {
        this.sharding = sharding;
        this.versions = versions;
        this.manifest = manifest;
    }

    /** Allocates two slots for this rank's shards and lets readers plan. There is no version yet. */
    public static ShardedVersions open(Viceroy node, String name, Sharding sharding) {
        return open(node, name, sharding, node.versions(name));
    }

    /** The same, with the {@linkplain Versions.Builder#slots slots} and the {@linkplain Versions.Builder#patience patience} given. */
    public static ShardedVersions open(Viceroy node, String name, Sharding sharding, int slots, Duration patience) {
        return open(node, name, sharding, node.versions(name).slots(slots).patience(patience));
    }

    private static ShardedVersions open(Viceroy node, String name, Sharding sharding, Versions.Builder builder) {
        for (int group = 0; group < sharding.groups().size(); group++) {
            Layout stack = sharding.groups().get(group).stackLayout();
            builder.tensor(stackName(group), stack.dtype(), stack.shape());
        }

        Versions versions = builder.open();
        try {
            return new ShardedVersions(sharding, versions, Manifests.publish(node, manifestName(name), sharding));
        } catch (RuntimeException e) {
            versions.close();
            throw e;
        }
    }

    static String manifestName(String name) {
        return name + "/sharding";
    }

    static String stackName(int group) {
        return "stack-" + group;
    }

    /** Returns which box of each global tensor this rank publishes. */
    public Sharding sharding() {
        return sharding;
    }

    /** Takes a slot to fill in place. This waits for its readers, for no longer than the patience. */
    public ShardedDraft begin(long number) {
        return new ShardedDraft(sharding, versions.begin(number));
    }

    /** Copies this rank's shards into a slot and commits them. */
    public void publish(long number, LocalShards shards) {
        if (!shards.sharding().equals(sharding)) {
            throw misuse("these are not the shards that the " + versions + " were opened with");
        }
        // Before a slot is taken, so that a wrong call costs no version.
        sharding.forEach((name, _) -> LocalTensor.checkOpen(shards.tensor(name)));
        try (ShardedDraft draft = begin(number)) {
            sharding.forEach((name, _) -> draft.tensor(name).copyFrom(shards.tensor(name)));
            draft.commit();
        }
    }

    /** Withdraws this rank's versions and frees the slots. Closing twice is fine. */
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
