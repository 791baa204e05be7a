package io.viceroy.shard;

import static io.viceroy.shard.Job.MODEL;
import static io.viceroy.shard.Job.NAME;
import static io.viceroy.shard.Job.assertHolds;
import static io.viceroy.shard.Job.commit;
import static io.viceroy.shard.Job.fails;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Address;
import io.viceroy.shard.Job.Rank;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class FollowerTest {
    private static final Duration LONG = Duration.ofSeconds(60);
    private static final Duration SHORT = Duration.ofMillis(300);

    @AutoClose
    private final Job job = new Job();

    @Test
    void anOpenVersionStaysAsItIsWhileOthersArrive() {
        List<Rank> ranks = job.ranksByRows(2);
        Viceroy node = job.node();
        try (Follower follower = Follower.of(node, NAME, job.address())
                .sharding(model -> model.columns(1, 2))
                .start()) {
            assertThat(follower.age()).isEmpty();
            commit(1, ranks);
            LocalVersion first = follower.latest(LONG);
            assertThat(first.sharding()).isEqualTo(MODEL.columns(1, 2));
            assertThat(first.bytesReceived()).isEqualTo(first.sharding().byteSize());
            assertThat(fails(Kind.MISUSE, () -> first.tensor("step").setLong(7)))
                    .hasMessageContaining("read-only");
            assertThat(fails(Kind.MISUSE, () -> first.tensor("stap")))
                    .hasMessage("the sharding has no tensor 'stap': did you mean 'step'?");

            LocalVersion last = first;
            for (long number = 2; number < 6; number++) {
                commit(number, ranks);
                last = follower.after(last, LONG);
                assertVersion(last, number);
                last.close();
            }
            assertVersion(first, 1);
            assertThat(follower.lag()).isZero();
            assertThat(follower.age()).hasValueSatisfying(age -> assertThat(age).isPositive());
            first.close();
            fails(Kind.CLOSED, () -> first.tensor("step"));
        }
        assertThat(node.stats()).containsEntry("exports", 0L).containsEntry("open_tensors", 0L);
    }

    @Test
    void aRequestWaitsForNoLock() {
        job.rank(MODEL).commit(1, 1);
        try (Follower follower = Follower.of(job.client(), NAME, job.address()).start();
                LocalVersion held = follower.latest(LONG)) {
            LocalTensor step = (LocalTensor) held.tensor("step");
            assertThat(step.segment().isReadOnly()).isTrue();
            synchronized (requireNonNull(step.lease())) {
                assertThat(CompletableFuture.supplyAsync(
                                () -> held.tensor("bias").segment().isReadOnly()))
                        .succeedsWithin(Duration.ofSeconds(10))
                        .isEqualTo(true);
            }
        }
    }

    @Test
    void aVersionThatDiedWithItsTrainerIsNoLongerBeingReceived() {
        Rank trainer = job.rank(MODEL);
        try (Follower follower = Follower.of(job.client(), NAME, job.address()).start()) {
            List<LocalVersion> open = holdEveryCopyAndCommit(trainer, follower);
            assertThat(ShardHook.IS_RECEIVING.of(follower)).isTrue();

            trainer.node().close();
            open.getFirst().close();

            Job.await(() -> !ShardHook.IS_RECEIVING.of(follower));
            assertThat(follower.lag()).isPositive();
        }
    }

    @Test
    void aRelayCountsTheSyncsThatReadFromItUntilTheyEndOrDie() {
        job.rank(MODEL).commit(1, 1);
        Viceroy relaying = job.node();
        Viceroy reader = job.client();
        try (Follower follower = Follower.of(relaying, NAME, job.address()).start()) {
            follower.latest(LONG).close();
            Locator locator = new Locator(ShardHook.DIRECTORIES.of(reader), NAME, Address.parse(Job.address(relaying)));
            Job.await(() -> !reader.peer(Job.address(relaying)).sets().isEmpty());
            Relay relay = locator.locate(Duration.ZERO, true)
                    .orElseThrow()
                    .relayed()
                    .getFirst()
                    .relays()
                    .getFirst();
            Sharding offered = Offer.asSource(MODEL).sharding();

            try (OpenSource _ = OpenSource.of(reader, relay, offered)) {
                try (OpenSource _ = OpenSource.of(reader, relay, offered)) {
                    Job.await(() -> relaying.stats().get("open_snapshots") == 2);
                }
                Job.await(() -> relaying.stats().get("open_snapshots") == 1);
                reader.close();
                Job.await(() -> relaying.stats().get("open_snapshots") == 0);
            }
        }
    }

    /** Returns versions 1 to 3, open, once the follower waits for room for version 4. */
    private static List<LocalVersion> holdEveryCopyAndCommit(Rank trainer, Follower follower) {
        List<LocalVersion> open = new ArrayList<>();
        for (long number = 1; number <= 3; number++) {
            trainer.commit(number, number);
            open.add(open.isEmpty() ? follower.latest(LONG) : follower.after(open.getLast(), LONG));
        }
        trainer.commit(4, 4);
        Job.await(() -> follower.lag().isPositive());
        return open;
    }

    @Test
    void itLagsWhileEveryCopyIsInUse() {
        Rank trainer = job.rank(MODEL);
        try (Follower follower = Follower.of(job.client(), NAME, job.address()).start()) {
            List<LocalVersion> open = holdEveryCopyAndCommit(trainer, follower);
            assertThat(fails(Kind.TIMEOUT, () -> follower.after(open.getLast(), SHORT)))
                    .hasMessageContaining("older ones to be closed");
            open.getFirst().close();
            assertVersion(follower.after(open.getLast(), LONG), 4);
            assertVersion(open.get(1), 2);
        }
    }

    @Test
    void itRidesOutRestartsAndAChangeOfTheModel() {
        job.stopDirectory();
        try (Follower follower = Follower.of(job.node(), NAME, job.address()).start()) {
            fails(Kind.TIMEOUT, () -> follower.latest(SHORT));
            job.restartDirectory();
            Rank trainer = job.rank(MODEL);
            trainer.commit(100, 100);
            LocalVersion old = follower.latest(LONG);

            trainer.node().close();
            job.stopDirectory();
            assertVersion(follower.latest(Duration.ZERO), 100);
            job.restartDirectory();
            Sharding other = Sharding.of(Map.of("wider", Shard.whole(DType.I64, 9, 9)));
            job.rank(other).commit(3, 3);
            LocalVersion resumed = follower.after(old, LONG);
            assertThat(resumed.sharding()).isEqualTo(other);
            assertVersion(resumed, 3);
            assertVersion(old, 100);
        }
    }

    @Test
    void requestsNeverSeeAMixtureWhileVersionsPassThroughRelays() throws Exception {
        List<Rank> ranks = job.ranksByRows(2);
        commit(1, ranks);
        List<Follower> followers = Stream.generate(
                        () -> Follower.of(job.node(), NAME, job.address()).start())
                .limit(3)
                .toList();
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            List<Future<?>> requests = followers.stream()
                    .<Future<?>>map(follower -> threads.submit(() -> {
                        for (long number = 0; number < 60; ) {
                            try (LocalVersion version = follower.latest(LONG)) {
                                assertThat(version.number()).isGreaterThanOrEqualTo(number);
                                number = version.number();
                                assertVersion(version, number);
                            }
                        }
                    }))
                    .toList();
            LongStream.rangeClosed(2, 60).forEach(number -> commit(number, ranks));
            for (Future<?> each : requests) {
                each.get();
            }
        } finally {
            followers.forEach(Follower::close);
        }
    }

    @Test
    void whatWaitingCannotFixFailsAtOnce() {
        job.rank(MODEL).commit(1, 1);
        try (Viceroy stranger = Viceroy.builder().token("another").start();
                Follower refused = Follower.of(stranger, NAME, job.address()).start();
                Follower wrong = Follower.of(job.client(), NAME, job.address())
                        .sharding(model -> model.rows(2, 2))
                        .start()) {
            fails(Kind.REFUSED, () -> refused.latest(LONG));
            assertThat(fails(Kind.MISUSE, () -> wrong.latest(LONG))).hasMessageContaining("no part 2 among 2");
        }
    }

    @Test
    void itFindsALateSetInADirectoryWhoseNodeReportsToAnother() {
        try (Viceroy keeper = Viceroy.builder()
                        .listen("127.0.0.1:0")
                        .set("directory", job.address())
                        .start();
                Viceroy trainer = Viceroy.builder()
                        .listen("127.0.0.1:0")
                        .set("directory", Job.address(keeper))
                        .start();
                Follower follower =
                        Follower.of(job.client(), NAME, Job.address(keeper)).start()) {
            Job.await(() ->
                    fails(Kind.TIMEOUT, () -> follower.latest(SHORT)).reason().contains("no versions are published"));

            new Rank(trainer, ShardedVersions.open(trainer, NAME, MODEL)).commit(1, 1);

            assertVersion(follower.latest(LONG), 1);
        }
    }

    @Test
    void itTakesOverFromAnotherFollower() {
        Rank trainer = job.rank(MODEL);
        Viceroy node = job.client();
        trainer.commit(1, 1);
        LocalVersion last;
        try (Follower earlier = Follower.of(node, NAME, job.address()).start()) {
            last = earlier.latest(LONG);
        }
        trainer.commit(2, 2);
        try (Follower later = Follower.of(node, NAME, job.address()).start()) {
            assertVersion(later.after(last, Duration.ofSeconds(10)), 2);
        }
    }

    @Test
    void itEndsWithItsNode() {
        job.rank(MODEL).commit(1, 1);
        Viceroy node = job.node();
        try (Follower follower = Follower.of(node, NAME, job.address()).start()) {
            LocalVersion first = follower.latest(LONG);
            node.close();
            fails(Kind.CLOSED, () -> follower.after(first, LONG));
        }
    }

    private static void assertVersion(LocalVersion version, long number) {
        assertThat(version.number()).isEqualTo(number);
        assertHolds(version.sharding(), version::tensor, number);
    }
}
