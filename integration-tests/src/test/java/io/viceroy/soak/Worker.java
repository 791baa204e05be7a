package io.viceroy.soak;

import static io.viceroy.rig.Eventually.eventually;
import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** What runs in a member's process: an owner, and a client of each other member on each transport. */
final class Worker {
    static final Duration TIMEOUT = Duration.ofSeconds(2);
    static final Duration SILENCE = Duration.ofSeconds(4);

    private static final List<String> TRANSPORTS = List.of("shm", "tcp");

    /**
     * Each client writes to a lane of its own. Nothing orders a dead process's last writes against those of its
     * successor, so the lives of a member take turns on two sets of lanes.
     */
    static final int LANES = Soak.MEMBERS * TRANSPORTS.size() * 2;

    static final int CLIENTS = Soak.MEMBERS * (Soak.MEMBERS - 1) * TRANSPORTS.size();

    record Role(int member, int life, List<String> addresses, long seed) implements Serializable {}

    private static volatile Worker running;

    private final Tally tally = new Tally();
    private final List<Task> tasks = new ArrayList<>();

    private Worker() {}

    /** Starts this process's tasks, and returns the address at which it listens. */
    static String start(Role role) {
        Worker worker = new Worker();
        Random seeds = new Random(role.seed);
        String own = role.addresses.get(role.member);
        // This node owns and reads at once. Left to choose, it reads by shm.
        Viceroy node = builder().listen("127.0.0.1:0").start();
        Viceroy overTcp = builder().transport("tcp").start();
        worker.repeat("owner", new Publisher(node, own, new Random(seeds.nextLong()), worker.tally));
        for (String transport : TRANSPORTS) {
            int lane = (role.member * TRANSPORTS.size() + TRANSPORTS.indexOf(transport)) * 2 + role.life % 2;
            for (String owner : role.addresses) {
                if (!owner.equals(own)) {
                    Client.Route route = new Client.Route(owner, transport, lane);
                    Random random = new Random(seeds.nextLong());
                    worker.repeat(
                            transport + " to member " + role.addresses.indexOf(owner),
                            new Client(transport.equals("tcp") ? overTcp : node, route, random, worker.tally));
                }
            }
        }
        running = worker;
        return node.address().orElseThrow();
    }

    static Worker running() {
        return running;
    }

    /** Waits until each task has begun and verified a step, or fails with what one is doing. */
    void awaitProgress() {
        Map<Task, Long> before = tasks.stream().collect(toMap(task -> task, Task::steps));
        for (Task task : tasks) {
            eventually(() -> assertThat(task.steps())
                    .withFailMessage(() -> "no progress in " + task)
                    .isGreaterThan(before.get(task) + 1));
        }
    }

    Map<String, Long> takeTally() {
        return tally.take();
    }

    private void repeat(String name, Task.Step step) {
        tasks.add(new Task(name, step, tally));
    }

    private static Viceroy.Builder builder() {
        return Viceroy.builder().timeout(TIMEOUT).set("silence", SILENCE.toMillis() + "ms");
    }
}
