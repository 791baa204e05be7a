package io.viceroy.examples;

import io.viceroy.Viceroy;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.HexFormat;
import java.util.TreeSet;

/** The Java service of {@link RlLoop}. It follows the policy by its name, and knows nothing of actors, FSDP or Python. */
final class PolicyService implements AutoCloseable {
    private final Follower policy;

    PolicyService(Viceroy node, String directory) {
        policy = Follower.of(node, "policy", directory).start();
    }

    /** Waits until that version is served, and hashes its tensors in the order of their names. */
    String digest(long number, Duration deadline) {
        try (LocalVersion version = policy.latest(deadline)) {
            if (version.number() >= number) {
                return digest(version);
            }
            try (LocalVersion next = policy.after(version, deadline)) {
                return digest(next);
            }
        }
    }

    private static String digest(LocalVersion version) {
        try {
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            for (String name : new TreeSet<>(version.sharding().names())) {
                digest.update(version.tensor(name).byteBuffer());
            }
            return HexFormat.of().formatHex(digest.digest());
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    @Override
    public void close() {
        policy.close();
    }
}
