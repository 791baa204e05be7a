package io.viceroy.soak;

import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import java.util.Objects;
import java.util.stream.Stream;

/** Follows another member's set and relays it. It keeps each version open until the next has arrived, and checks it both times. */
final class Following implements Task.Step {
    private final Follower follower;
    private final Tally tally;
    private LocalVersion held;

    Following(Follower follower, Tally tally) {
        this.follower = follower;
        this.tally = tally;
    }

    @Override
    public void take() {
        LocalVersion next = held == null ? follower.latest(Worker.SILENCE) : follower.after(held, Worker.SILENCE);
        try (LocalVersion old = held) {
            held = next;
            Stream.of(old, next)
                    .filter(Objects::nonNull)
                    .forEach(version -> Trainer.assertWhole(
                            version.metadata(), version.number(), version.sharding(), version::tensor));
        }
        tally.add("versions: followed", 1);
        tally.add(
                "versions: followed by deltas",
                next.bytesReceived() < next.sharding().byteSize() ? 1 : 0);
        tally.add("versions: bytes", next.bytesReceived());
    }
}
