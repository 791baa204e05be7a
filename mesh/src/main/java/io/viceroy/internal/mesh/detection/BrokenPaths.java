package io.viceroy.internal.mesh.detection;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The paths between workers that their own heartbeats find broken, while the controller reaches both ends. A sick worker
 * is at one end of many such paths and each of its neighbours of few, so the worker on the most paths is the one to go.
 *
 * @param <W> what identifies a worker
 */
public final class BrokenPaths<W> {
    /** A worker repeats its complaint at each tick, so one that has not come for this long no longer holds. */
    private static final int TICKS_TO_LAPSE = 4;

    private record Path<W>(W accuser, W accused) {}

    private record Complaint(long firstTick, long lastTick) {}

    private final Map<Path<W>, Complaint> complaints = new LinkedHashMap<>();
    private long now;

    /** Takes the whole list of those whom a worker cannot reach now. */
    public void report(W accuser, List<W> accused) {
        complaints.keySet().removeIf(path -> path.accuser.equals(accuser) && !accused.contains(path.accused));
        for (W each : accused) {
            complaints.merge(
                    new Path<>(accuser, each),
                    new Complaint(now, now),
                    (earlier, _) -> new Complaint(earlier.firstTick, now));
        }
    }

    /**
     * Counts a tick, and returns the workers to remove so that no path stays broken.
     *
     * @param answers whether a worker answers the controller. A worker that does not explains its broken paths by itself
     */
    public List<W> tick(Predicate<W> answers) {
        now++;
        complaints.values().removeIf(complaint -> now - complaint.lastTick > TICKS_TO_LAPSE);
        complaints.keySet().removeIf(path -> !answers.test(path.accuser) || !answers.test(path.accused));
        List<W> culprits = new ArrayList<>();
        for (Optional<W> worst = worst(); worst.isPresent(); worst = worst()) {
            W culprit = worst.get();
            culprits.add(culprit);
            complaints.keySet().removeIf(path -> ends(path).anyMatch(culprit::equals));
        }
        return culprits;
    }

    /** Only a lasting complaint removes a worker, but the newer ones help to tell which end is at fault. */
    private Optional<W> worst() {
        Map<W, Long> paths = complaints.keySet().stream()
                .flatMap(this::ends)
                .collect(Collectors.groupingBy(end -> end, Collectors.counting()));
        return complaints.entrySet().stream()
                .filter(entry ->
                        entry.getValue().lastTick - entry.getValue().firstTick >= UnreachableMembers.TICKS_OF_DOUBT)
                .flatMap(entry -> ends(entry.getKey()))
                .max(Comparator.comparing(paths::get));
    }

    private Stream<W> ends(Path<W> path) {
        return Stream.of(path.accused, path.accuser);
    }
}
