package io.viceroy.internal.mesh.detection;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** 64 workers in a ring, each of which watches the next nine. */
class BrokenPathsTest {
    private static final int WORKERS = 64;
    private static final int LONG = 3 * UnreachableMembers.TICKS_OF_DOUBT;

    private final BrokenPaths<Integer> paths = new BrokenPaths<>();
    private final List<Integer> removed = new ArrayList<>();

    @Test
    void workersThatReachOnlyTheControllerCostOnlyThemselves() {
        Set<Integer> sick = Set.of(5, 6, 40);
        run(LONG, (from, to) -> sick.contains(from) || sick.contains(to), Set.of());
        assertThat(removed).containsExactlyInAnyOrderElementsOf(sick);
    }

    @Test
    void aWorkerThatOnlyAccusesIsTheOneToGo() {
        run(LONG, (from, _) -> from == 5, Set.of());
        assertThat(removed).containsExactly(5);
    }

    @Test
    void oneBrokenPathCostsOneOfItsEnds() {
        run(LONG, (from, to) -> from == 5 && to == 7, Set.of());
        assertThat(removed).containsExactly(7);
    }

    @Test
    void aSurvivorAmongTheDeadIsNotBlamedForThem() {
        Set<Integer> dead = IntStream.rangeClosed(10, 40)
                .filter(worker -> worker != 25)
                .boxed()
                .collect(Collectors.toSet());
        run(LONG, (from, to) -> !dead.contains(from) && dead.contains(to), dead);
        assertThat(removed).isEmpty();
    }

    @Test
    void shortBreaksDoNotAddUp() {
        for (int round = 0; round < 3; round++) {
            run(UnreachableMembers.TICKS_OF_DOUBT, (from, _) -> from == 5, Set.of());
            run(UnreachableMembers.TICKS_OF_DOUBT, (_, _) -> false, Set.of());
        }
        assertThat(removed).isEmpty();
    }

    private void run(int ticks, BiPredicate<Integer, Integer> isBroken, Set<Integer> silent) {
        for (int tick = 0; tick < ticks; tick++) {
            for (int worker : IntStream.range(0, WORKERS).toArray()) {
                List<Integer> accused = IntStream.rangeClosed(worker + 1, worker + 9)
                        .mapToObj(next -> next % WORKERS)
                        .filter(next -> isBroken.test(worker, next))
                        .toList();
                if (!accused.isEmpty()) {
                    paths.report(worker, accused);
                }
            }
            removed.addAll(paths.tick(worker -> !silent.contains(worker) && !removed.contains(worker)));
        }
    }
}
