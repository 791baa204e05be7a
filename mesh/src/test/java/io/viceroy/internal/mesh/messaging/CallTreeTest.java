package io.viceroy.internal.mesh.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.stream.IntStream;
import org.assertj.core.api.Assertions;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Calls on 1,024 simulated members. */
@Timeout(120)
class CallTreeTest {
    private static final int SIZE = 1024;
    private static final int WIDTH = 32;
    private static final List<Integer> ALL = IntStream.range(0, SIZE).boxed().toList();
    private static final Duration FOREVER = Duration.ofDays(1);

    private record Sent(UUID name, List<Integer> processes, CallOutcomes outcomes) {}

    private final List<Sent> sent = new ArrayList<>();
    private SimulatedMesh mesh = new SimulatedMesh(SIZE, 0);

    @AfterEach
    void cancelTheAlarm() {
        mesh.caller.close();
    }

    @Test
    void eachCallCostsTheCaller32MessagesEachWayHoweverManyAreUnderWay() {
        for (int call = 0; call < 10; call++) {
            send(ALL, FOREVER);
        }
        mesh.settle();

        assertAllIsAsIfSentDirectly();
        assertThat(mesh.sentByCaller).isEqualTo(10 * WIDTH);
        assertThat(mesh.receivedByCaller).isEqualTo(10 * WIDTH);
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})
    void deathsOfHeadsCostOnlyTheDeadAmongCallsOnAnySlices(long seed) {
        mesh = new SimulatedMesh(SIZE, seed);
        Random random = new Random(seed);
        Deque<Integer> unannounced = new ArrayDeque<>();
        for (int round = 0; round < 40; round++) {
            int from = random.nextInt(SIZE);
            send(
                    switch (random.nextInt(4)) {
                        case 0 -> ALL.subList(from, from + 1);
                        case 1 -> ALL.subList(from, random.nextInt(from, SIZE) + 1);
                        default -> ALL;
                    },
                    FOREVER);
            mesh.run(random.nextInt(3 * SIZE));
            // A branch's first living member is its head.
            int head = IntStream.iterate(random.nextInt(WIDTH) * WIDTH, next -> next + 1)
                    .filter(process -> !mesh.dead.contains(process))
                    .findFirst()
                    .orElseThrow();
            mesh.kill(head);
            unannounced.add(head);
            while (!unannounced.isEmpty() && random.nextBoolean()) {
                mesh.announceDeath(unannounced.remove());
            }
        }
        unannounced.forEach(mesh::announceDeath);
        mesh.settle();

        assertAllIsAsIfSentDirectly();
    }

    @Test
    void aDirectCallDoesNotWaitForAFrozenHeadAndStillComesSecond() {
        mesh.kill(0);
        Sent toAll = send(ALL, FOREVER);
        Sent toOne = send(List.of(1), FOREVER);
        mesh.settle();

        assertThat(toOne.outcomes.next().problem()).isNull();
        assertThat(mesh.takenBy(1)).containsExactly(toAll.name, toOne.name);
    }

    @Test
    void onlyAFrozenHeadItselfMissesTheDeadline() throws InterruptedException {
        mesh.kill(0);
        Sent call = send(ALL.subList(0, 25), Duration.ofSeconds(3));
        while (mesh.takenBy(1).isEmpty()) {
            Thread.sleep(10);
            // The router's alarm sends on another thread, under this lock.
            synchronized (mesh.caller) {
                mesh.settle();
            }
        }

        assertThat(call.outcomes.settle())
                .filteredOn(outcome -> outcome.problem() != null)
                .extracting(CallOutcome::position, outcome -> outcome.problem().kind())
                .containsExactly(Assertions.tuple(0, Kind.TIMEOUT));
    }

    @Test
    void aHeadWithAnotherRouteThanTheCallersLeavesThatLeafToTheCaller() {
        mesh.misinform(0, 1);
        send(ALL, FOREVER);
        mesh.settle();

        assertAllIsAsIfSentDirectly();
        assertThat(mesh.sentByCaller).isEqualTo(WIDTH + 1);
    }

    @Test
    void aMemberThatDrainsLeavesNoAnswerWithItsHead() {
        // So the head lingers.
        mesh.kill(2);
        Sent call = send(ALL, FOREVER);
        mesh.deliverAll();
        mesh.drain(1);
        mesh.deliverAll();
        mesh.announceDeath(1);
        mesh.announceDeath(2);
        mesh.settle();

        assertThat(call.outcomes.settle())
                .filteredOn(outcome -> outcome.problem() != null)
                .extracting(CallOutcome::position)
                .containsExactly(2);
    }

    private Sent send(List<Integer> processes, Duration timeout) {
        UUID name = new UUID(0, sent.size());
        sent.add(new Sent(
                name, processes, mesh.caller.multicast(processes, new Order.Tell(name, CallOutcome.NOTHING), timeout)));
        return sent.getLast();
    }

    /** Each living member has taken its messages once and in order, and has answered them all. */
    private void assertAllIsAsIfSentDirectly() {
        // This fails whatever is still unanswered.
        mesh.caller.close();
        Map<Integer, List<UUID>> expected = new HashMap<>();
        for (Sent call : sent) {
            for (CallOutcome outcome : call.outcomes.settle()) {
                int process = call.processes.get(outcome.position());
                expected.computeIfAbsent(process, _ -> new ArrayList<>()).add(call.name);
                if (outcome.problem() == null) {
                    assertThat(new String(outcome.value(), UTF_8)).isEqualTo(Integer.toString(process));
                } else {
                    assertThat(process).as(outcome.problem().reason()).isIn(mesh.dead);
                    assertThat(outcome.problem().kind()).isEqualTo(Kind.PEER_LOST);
                }
            }
        }
        expected.forEach((process, names) -> {
            if (mesh.dead.contains(process)) {
                assertThat(mesh.takenBy(process)).isSorted().doesNotHaveDuplicates();
            } else {
                assertThat(mesh.takenBy(process)).as("member " + process).isEqualTo(names);
            }
        });
    }
}
