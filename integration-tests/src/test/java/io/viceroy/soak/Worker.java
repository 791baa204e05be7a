package io.viceroy.soak;

import static io.viceroy.rig.Eventually.eventually;
import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.rig.Proxy;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalShards;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;

/** What runs in a member's process: an owner and a trainer, and a client and a reader of each other member on each transport. */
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
        String direct = Proxy.freeAddress();
        // This node owns and reads at once. Left to choose, it reads by shm.
        Viceroy node = builder()
                .listen(direct)
                .advertise(own)
                .set("directory", directoryOf(role.member, role))
                .start();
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
        worker.repeat("trainer", new Trainer(node, role.member, new Random(seeds.nextLong()), worker.tally));
        IntStream.range(0, Soak.MEMBERS)
                .filter(other -> other != role.member)
                .forEach(other -> worker.readVersionsOf(other, role, node, overTcp));
        running = worker;
        return direct;
    }

    /** Another member keeps each set's directory, so that the trainer and the directory fail apart. */
    private static String directoryOf(int member, Role role) {
        return role.addresses.get((member + 1) % Soak.MEMBERS);
    }

    /** Two of a set's followers keep all of it, and the third a half. The readers over tcp take rows of both halves. */
    private void readVersionsOf(int other, Role role, Viceroy node, Viceroy overTcp) {
        String set = Trainer.setOf(other);
        int parts = (other + 2) % Soak.MEMBERS == role.member ? 2 : 1;
        Follower follower = Follower.of(node, set, directoryOf(other, role))
                .sharding(model -> model.rows(0, parts))
                .start();
        repeat("follower of member " + other, new Following(follower, tally));
        LocalShards middle = LocalShards.allocate(overTcp, Trainer.MODEL.rows(1, 3));
        // This one is referred to the directory.
        repeat("sync from member " + other, new Syncing(set, role.addresses.get(other), middle, tally));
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
