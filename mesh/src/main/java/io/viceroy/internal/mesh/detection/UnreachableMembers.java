package io.viceroy.internal.mesh.detection;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.cluster.Cluster;
import org.apache.pekko.cluster.Member;
import org.apache.pekko.cluster.MemberStatus;
import org.apache.pekko.cluster.UniqueAddress;

/**
 * The members that Pekko's failure detector has found unreachable for a while. Time is counted in ticks, so that a pause
 * of this process is not held against the others.
 */
public final class UnreachableMembers {
    /** The whole of {@code viceroy.mesh.detection-time}. The parts below leave a fifth of it for delays. */
    public static final int TICKS_TO_DETECT = 40;

    public static final int TICKS_BETWEEN_HEARTBEATS = 2;
    public static final int TICKS_OF_PAUSE = 22;

    /** A worker that wakes from a pause finds all others unreachable, and says so, until their next heartbeats. */
    public static final int TICKS_OF_DOUBT = 8;

    private final Cluster cluster;
    private final Supplier<Stream<Member>> suspects;
    private final PauseDetector pauses;
    private Map<UniqueAddress, Integer> ticks = Map.of();

    private UnreachableMembers(Cluster cluster, Supplier<Stream<Member>> suspects, Duration tick) {
        this.cluster = cluster;
        this.suspects = suspects;
        this.pauses = new PauseDetector(tick, System.nanoTime());
    }

    /** Counts what any member claims. A member that cannot receive accuses the healthy, so remove nobody for this. */
    public static UnreachableMembers byGossip(ActorSystem<?> system, Duration tick) {
        Cluster cluster = Cluster.get(system);
        return new UnreachableMembers(cluster, () -> cluster.state().getUnreachable().stream(), tick);
    }

    /** Counts only the members that leave this process's own heartbeats unanswered. */
    public static UnreachableMembers fromHere(ActorSystem<?> system, Predicate<UniqueAddress> excused, Duration tick) {
        Cluster cluster = Cluster.get(system);
        return new UnreachableMembers(
                cluster,
                () -> StreamSupport.stream(cluster.state().getMembers().spliterator(), false)
                        .filter(member -> !cluster.failureDetector().isAvailable(member.address()))
                        .filter(member -> !excused.test(member.uniqueAddress())),
                tick);
    }

    /** Counts a tick, and returns the members that have been unreachable for at least {@code patience} ticks. */
    public List<UniqueAddress> tick(int patience) {
        if (pauses.isCatchingUp(System.nanoTime())) {
            ticks = Map.of();
            return List.of();
        }
        Map<UniqueAddress, Integer> now = new HashMap<>();
        for (Member member : suspects.get().toList()) {
            if (!member.status().equals(MemberStatus.down()) && !member.equals(cluster.selfMember())) {
                now.put(member.uniqueAddress(), ticks.getOrDefault(member.uniqueAddress(), 0) + 1);
            }
        }
        ticks = now;
        return now.entrySet().stream()
                .filter(entry -> entry.getValue() >= patience)
                .map(Map.Entry::getKey)
                .toList();
    }
}
