package io.viceroy.spring;

import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import io.viceroy.wire.ViceroyException;
import java.time.Duration;
import java.util.Map;

/** A follower is up while it has a version, however old: taking all readers down with their trainer would help nobody. */
record FollowerHealth(String status, Map<String, Object> details) {
    static FollowerHealth of(Follower follower) {
        try (LocalVersion version = follower.latest(Duration.ZERO)) {
            return new FollowerHealth(
                    "UP",
                    Map.of(
                            "version", version.number(),
                            "age", follower.age().orElseThrow().toString(),
                            "lag", follower.lag().toString()));
        } catch (ViceroyException e) {
            return new FollowerHealth(
                    e.kind() == ViceroyException.Kind.TIMEOUT ? "OUT_OF_SERVICE" : "DOWN",
                    Map.of("reason", String.valueOf(e.getMessage())));
        }
    }
}
