package io.viceroy.examples;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.examples.EmbeddingUsers.Phase;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;

/**
 * An {@link EmbeddingService} follows a model through 100 swaps, and through the death and restart of its trainer, while
 * users check each answer. Rest and swapping take turns, so that the host's other work disturbs both alike. An argument
 * gives the seconds of warming up.
 */
public final class EmbeddingDemo {
    private static final int ROUNDS_PER_LAUNCH = 10;
    private static final int SWAPS_PER_ROUND = 5;

    /** From one swap to the next step. A round rests for as long as its swaps pause. */
    private static final Duration PAUSE = Duration.ofMillis(50);

    /** How long there is no trainer. The next one's JVM starts beforehand, so that a busy host does not prolong this. */
    private static final Duration OUTAGE = Duration.ofMillis(500);

    private static final Duration DEADLINE = Duration.ofMinutes(1);

    private final Follower follower;
    private final EmbeddingUsers users;
    private long step;
    private int swaps;

    private EmbeddingDemo(Follower follower, EmbeddingUsers users) {
        this.follower = follower;
        this.users = users;
    }

    public static void main(String[] arguments) throws Exception {
        System.getProperties().putIfAbsent("sun.net.httpserver.nodelay", "true");
        Duration warmUp = Duration.ofSeconds(arguments.length == 0 ? 20 : Long.parseLong(arguments[0]));
        // The service's node is the directory too, so the trainer may come back at any address.
        try (Viceroy node = Viceroy.builder().listen("127.0.0.1:0").start()) {
            String directory = node.address().orElseThrow();
            try (EmbeddingTrainer first = new EmbeddingTrainer(directory, 1);
                    Follower follower =
                            Follower.of(node, "embeddings", directory).start();
                    EmbeddingService service = new EmbeddingService(follower)) {
                first.step(0);
                follower.latest(DEADLINE).close();
                try (EmbeddingUsers users = new EmbeddingUsers(service)) {
                    new EmbeddingDemo(follower, users).run(first, directory, warmUp);
                }
            }
        }
    }

    private void run(EmbeddingTrainer first, String directory, Duration warmUp)
            throws IOException, InterruptedException {
        swapFor(warmUp, first);
        takeTurns(first);

        users.enter(Phase.RESTARTING);
        try (EmbeddingTrainer second = new EmbeddingTrainer(directory, 2)) {
            first.close();
            Thread.sleep(OUTAGE);
            // The new trainer begins again at step 1, with other weights under the old numbers.
            step = 0;
            swapFor(warmUp.dividedBy(4), second);
            takeTurns(second);
            users.stop();
        }
        report();
    }

    private void swapFor(Duration time, EmbeddingTrainer trainer) throws IOException, InterruptedException {
        Deadline end = Deadline.in(time);
        do {
            swap(trainer);
        } while (end.remaining().isPositive());
    }

    private void takeTurns(EmbeddingTrainer trainer) throws IOException, InterruptedException {
        for (int round = 0; round < ROUNDS_PER_LAUNCH; round++) {
            users.enter(Phase.AT_REST);
            Thread.sleep(PAUSE.multipliedBy(SWAPS_PER_ROUND));
            users.enter(Phase.SWAPPING);
            for (int each = 0; each < SWAPS_PER_ROUND; each++) {
                swap(trainer);
                swaps++;
            }
        }
    }

    private void swap(EmbeddingTrainer trainer) throws IOException, InterruptedException {
        LocalVersion old = follower.latest(DEADLINE);
        old.close();
        trainer.step(++step);
        try (LocalVersion next = follower.after(old, DEADLINE)) {
            if (next.number() != step) {
                throw new IllegalStateException("the service has " + next + " after step " + step);
            }
        }
        Thread.sleep(PAUSE);
    }

    private void report() {
        print("at rest", Phase.AT_REST);
        print("while swapping", Phase.SWAPPING);
        print("while the trainer restarts", Phase.RESTARTING);
        System.out.printf(
                Locale.ROOT,
                "p99 while swapping is %.2f times that at rest%n",
                (double) users.p99Micros(Phase.SWAPPING) / users.p99Micros(Phase.AT_REST));
        String counts = "%d swaps and 1 restart of the trainer, with %d failed and %d mixed requests"
                .formatted(swaps, users.failed(), users.mixed());
        if (users.failed() + users.mixed() > 0) {
            throw new IllegalStateException(counts);
        }
        System.out.println("verified: " + counts);
    }

    private void print(String when, Phase phase) {
        System.out.println(when + ": p99 " + users.p99Micros(phase) + " us, of " + users.requests(phase) + " requests");
    }
}
