package io.viceroy.shard;

import static io.viceroy.shard.Job.MODEL;
import static io.viceroy.shard.Job.NAME;
import static io.viceroy.shard.Job.address;
import static io.viceroy.shard.Job.assertHolds;
import static io.viceroy.shard.Job.commit;
import static io.viceroy.shard.Job.fails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.viceroy.Draft;
import io.viceroy.SetInfo;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.internal.text.Address;
import io.viceroy.shard.Job.Rank;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Readers that are given one address and a name. Every node uses tcp, so that it counts the bytes that it serves. */
class DirectoryTest {
    private static final Duration LONG = Duration.ofSeconds(60);
    private static final Duration SHORT = Duration.ofMillis(300);

    @AutoClose
    private final Job job = new Job();

    @Test
    void aWholeSetIsReadInAnySharding() {
        Viceroy owner = job.node();
        Versions.Builder builder = owner.versions(NAME).metadata(Map.of("format", "pt"));
        MODEL.forEach((name, shard) -> builder.tensor(name, shard.dtype(), shard.shape()));
        Versions whole = builder.open();
        Viceroy client = job.client();
        assertThat(VersionSync.model(client, NAME, address(owner))).isEqualTo(MODEL);
        LocalShards mine = LocalShards.allocate(client, MODEL.columns(1, 3));
        VersionSync sync = VersionSync.plan(NAME, address(owner), mine);
        fails(Kind.NOT_FOUND, () -> sync.latest(LONG));

        try (Draft draft = whole.begin(4)) {
            Job.fill(MODEL, draft::tensor, 4);
            draft.commit();
        }
        assertThat(sync.latest(LONG)).isEqualTo(4);
        assertHolds(mine, 4);
        assertThat(sync.metadata()).isEqualTo(Map.of("format", "pt"));
        assertThat(fails(Kind.TIMEOUT, () -> sync.after(4, SHORT)))
                .hasMessageContaining("no version 5 or later within 300 ms");
        assertThat(sync.version()).hasValue(4);
        fails(Kind.OVERTAKEN, () -> sync.at(3, LONG));
    }

    @Test
    void anyRanksAddressLeadsToAllRanks() {
        List<Rank> ranks = job.ranksByRows(3);
        commit(1, ranks);
        Viceroy client = job.client();
        LocalShards mine = LocalShards.allocate(client, MODEL.columns(0, 2));
        VersionSync sync = VersionSync.plan(NAME, address(ranks.getLast().node()), mine);
        assertThat(sync.latest(LONG)).isEqualTo(1);

        CompletableFuture<Long> next =
                CompletableFuture.supplyAsync(() -> sync.after(1, LONG), Thread::startVirtualThread);
        commit(2, ranks.subList(0, 2));
        commit(3, ranks);
        assertThat(next.join()).isEqualTo(3);
        assertHolds(mine, 3);
        assertThat(client.peer(address(ranks.getLast().node())).sets())
                .containsExactly(new SetInfo(
                        NAME,
                        List.of(3L),
                        ranks.stream()
                                .map(rank -> address(rank.node()))
                                .sorted()
                                .toList(),
                        List.of()));
    }

    @Test
    void aReaderNeedsOnlyTheRanksThatHoldItsBoxes() {
        List<Rank> ranks = List.of(job.rank(MODEL.rows(0, 2)), job.rank(MODEL.rows(0, 2)), job.rank(MODEL.rows(1, 2)));
        commit(1, ranks);
        LocalShards whole = LocalShards.allocate(job.client(), MODEL);
        VersionSync all = job.plan(whole);
        LocalShards half = LocalShards.allocate(job.client(), MODEL.rows(0, 2));
        VersionSync first = job.plan(half);

        ranks.getFirst().node().close();
        commit(2, ranks.subList(1, 3));
        assertThat(all.latest(LONG)).isEqualTo(2);
        assertHolds(whole, 2);

        ranks.getLast().node().close();
        commit(3, ranks.subList(1, 2));
        assertThat(first.latest(LONG)).isEqualTo(3);
        assertHolds(half, 3);
        assertThat(fails(Kind.TIMEOUT, () -> all.after(2, SHORT))).hasMessageContaining("no rank holds");
        assertHolds(whole, 2);

        commit(4, List.of(ranks.get(1), job.rank(MODEL.rows(1, 2))));
        assertThat(all.after(2, LONG)).isEqualTo(4);
        assertHolds(whole, 4);
    }

    @Test
    void theDirectoryKnowsOfARestartThatNoReaderHasSeen() {
        List<Rank> ranks = job.ranksByRows(2);
        commit(6, ranks);
        ranks.getLast().node().close();
        job.awaitPublishers(1);
        Rank restarted = job.rank(MODEL.rows(1, 2));
        restarted.commit(6, 66);

        LocalShards mine = LocalShards.allocate(job.client(), MODEL);
        VersionSync sync = job.plan(mine);
        assertThat(fails(Kind.OVERTAKEN, () -> sync.at(6, LONG))).hasMessageContaining("has restarted");
        assertThat(fails(Kind.TIMEOUT, () -> sync.latest(SHORT))).hasMessageContaining("has restarted");
        commit(7, List.of(ranks.getFirst(), restarted));
        assertThat(sync.latest(LONG)).isEqualTo(7);
        assertHolds(mine, 7);
    }

    @Test
    void aRestartedReplicaIsLeftOutOfAVersionFromBefore() {
        List<Rank> replicas = List.of(job.rank(MODEL), job.rank(MODEL));
        commit(6, replicas);
        replicas.getLast().node().close();
        job.awaitPublishers(1);
        job.rank(MODEL).commit(6, 66);

        LocalShards mine = LocalShards.allocate(job.client(), MODEL);
        assertThat(job.plan(mine).latest(LONG)).isEqualTo(6);
        assertHolds(mine, 6);
    }

    @Test
    void aMissingPipelineStageIsNotTakenForASmallerModel() {
        Viceroy client = job.client();
        Rank first = job.rank(MODEL.map((name, shard) -> name.equals("matrix") ? shard : null));
        assertThat(fails(Kind.NOT_FOUND, () -> VersionSync.model(client, NAME, job.address())))
                .hasMessageContaining("1 of the model's 4 tensors");
        first.node().close();
        job.awaitPublishers(0);

        // These ranks do not know the model, but the directory has seen both.
        job.rank(Sharding.of(Map.of("matrix", MODEL.shard("matrix"))));
        Rank second = job.rank(Sharding.of(Map.of("step", MODEL.shard("step"))));
        assertThat(VersionSync.model(client, NAME, job.address()).names()).containsOnly("matrix", "step");
        second.commit(1, 1);
        second.node().close();
        job.awaitPublishers(1);
        assertThat(fails(Kind.NOT_FOUND, () -> VersionSync.model(client, NAME, job.address())))
                .hasMessageContaining("a rank is missing");
    }

    @Test
    void aSyncClaimsNoVersionThatSomethingElseHasOverwritten() {
        Rank trainer = job.rank(MODEL);
        trainer.commit(1, 1);
        LocalShards mine = LocalShards.allocate(job.client(), MODEL);
        VersionSync first = job.plan(mine);
        VersionSync second = job.plan(mine);
        first.latest(LONG);
        trainer.commit(2, 2);

        second.latest(LONG);
        assertThat(first.version()).isEmpty();
        assertThat(second.version()).hasValue(2);

        LocalShards zeros = LocalShards.allocate(mine.node(), MODEL);
        mine.restore(MODEL.names().stream().collect(Collectors.toMap(name -> name, zeros::tensor)));
        assertThat(second.version()).isEmpty();
    }

    @Test
    void planningSaysWhatIsWrong() {
        Viceroy client = job.client();
        LocalShards mine = LocalShards.allocate(client, MODEL);
        assertThat(fails(Kind.NOT_FOUND, () -> job.plan(mine)))
                .hasMessage("'model' on " + job.address() + ": no versions are published under that name");
        job.rank(MODEL.rows(0, 2));
        assertThat(fails(Kind.MISUSE, () -> job.plan(mine))).hasMessageContaining("no rank holds");
        assertThat(fails(
                        Kind.MISUSE,
                        () -> job.plan(
                                LocalShards.allocate(client, Sharding.of(Map.of("step", Shard.whole(DType.F32)))))))
                .hasMessageContaining("F32[]");
        assertThat(fails(Kind.MISUSE, mine::relay)).hasMessageContaining("does not listen");
        job.stopDirectory();
        fails(Kind.PEER_LOST, () -> job.plan(mine));
    }

    @Test
    void everyReaderSaysWhichRanksAreListedAndSuggestsASet() {
        Rank listed = job.rank(MODEL.rows(0, 2));
        commit(1, List.of(listed, Job.rankOn(job.node(), MODEL.rows(1, 2))));
        Viceroy client = job.client();
        LocalShards mine = LocalShards.allocate(client, MODEL);
        Tensor row = client.allocate(DType.I64, 1, 512);
        Map<String, String> wordsByName = Map.of(
                NAME,
                "lists only " + address(listed.node()) + ", and every rank must name it in viceroy.directory",
                "modle",
                "no versions are published under that name: did you mean 'model'?");
        wordsByName.forEach((name, words) -> {
            try (Follower follower = Follower.of(client, name, job.address()).start();
                    RemoteRows rows = RemoteRows.of(client, name, job.address())) {
                awaitWords(words, () -> VersionSync.plan(name, job.address(), mine));
                awaitWords(words, () -> follower.latest(SHORT));
                awaitWords(words, () -> rows.gather("matrix", new long[] {511}, row, SHORT));
            }
        });
    }

    /** A reader with a short deadline may not have heard from the directory yet. */
    private static void awaitWords(String words, Executable call) {
        Job.await(() -> assertThrows(ViceroyException.class, call).getMessage().contains(words));
    }

    @Test
    void aFollowersRuleThatReturnsNullIsNamed() {
        job.rank(MODEL).commit(1, 1);
        try (Follower follower = Follower.of(job.client(), NAME, job.address())
                .sharding(_ -> null)
                .start()) {
            assertThat(fails(Kind.MISUSE, () -> follower.latest(LONG)))
                    .hasMessageContaining("sharding() has returned null");
        }
    }

    @Test
    void readersGoOnWhileTheDirectoryIsAwayAndHoldersReportWhenItIsBack() {
        List<Rank> ranks = job.ranksByRows(2);
        LocalShards mine = LocalShards.allocate(job.node(), MODEL).relay();
        VersionSync sync = job.plan(mine);
        job.stopDirectory();
        commit(1, ranks);
        assertThat(sync.after(0, LONG)).isEqualTo(1);
        assertHolds(mine, 1);

        job.restartDirectory();
        job.awaitPublishers(2);
        job.awaitRelays(1);
    }

    @Test
    void aJobThatResumesAtALowerStepIsFollowedThoughRelaysHoldTheOldOne() {
        List<Rank> ranks = job.ranksByRows(2);
        commit(100, ranks);
        job.plan(LocalShards.allocate(job.node(), MODEL).relay()).latest(LONG);
        LocalShards mine = LocalShards.allocate(job.client(), MODEL);
        VersionSync sync = job.plan(mine);
        sync.latest(LONG);
        ranks.forEach(rank -> rank.node().close());
        job.awaitPublishers(0);

        List<Rank> again = job.ranksByRows(2);
        fails(Kind.TIMEOUT, () -> sync.at(100, SHORT));
        commit(51, again);
        assertThat(sync.after(100, LONG)).isEqualTo(51);
        assertHolds(mine, 51);
        fails(Kind.TIMEOUT, () -> sync.after(51, SHORT));
    }

    @Test
    void aJobThatRestartsRankByRankIsFollowedToALowerStep() {
        List<Rank> old = job.ranksByRows(2);
        old.getFirst().node().close();
        job.awaitPublishers(1);
        Rank first = job.rank(MODEL.rows(0, 2));
        old.getLast().commit(100, 100);
        LocalShards mine = LocalShards.allocate(job.client(), MODEL.rows(1, 2));
        VersionSync sync = job.plan(mine);
        assertThat(sync.latest(LONG)).isEqualTo(100);

        old.getLast().node().close();
        job.awaitPublishers(1);
        commit(51, List.of(first, job.rank(MODEL.rows(1, 2))));

        assertThat(sync.after(100, Duration.ofSeconds(10))).isEqualTo(51);
        assertHolds(mine, 51);
    }

    @Test
    void aReplicaThatIsBehindIsNotTakenForANewJob() throws Chooser.NoChoice {
        Rank ahead = job.rank(MODEL);
        Rank behind = job.rank(MODEL);
        commit(1, List.of(ahead, behind));
        ahead.commit(2, 2);
        SetReader reader = new SetReader(job.client(), NAME, job.address());
        Want want = new Want.Fixed(MODEL);
        Job.await(() -> reader.surveyor().now().ranks().stream()
                        .mapToLong(rank -> rank.entry().newest())
                        .sum()
                == 1 + 2);
        Survey both = reader.surveyor().now();

        Choice newest = reader.chooser().choose(reaching(ahead, both), want, Wish.latest(null));
        Wish next = Wish.after(2, LastSync.of(NAME, newest, null));

        assertThat(newest.number()).isEqualTo(2);
        assertThatThrownBy(() -> reader.chooser().choose(reaching(behind, both), want, next))
                .isInstanceOf(Chooser.NoChoice.class);
        ahead.node().close();
        Job.await(() -> reader.surveyor().now().listed().size() == 1);
        assertThatThrownBy(() -> reader.chooser().choose(reader.surveyor().now(), want, next))
                .isInstanceOf(Chooser.NoChoice.class);
    }

    /** Returns the survey that a reader has while all other ranks stall. */
    private static Survey reaching(Rank only, Survey all) {
        List<Survey.Rank> reached = all.ranks().stream()
                .filter(rank -> rank.entry().address().equals(address(only.node())))
                .toList();
        return new Survey(all.listed(), reached, false, List.of(), true, Optional.empty(), all.atNanos());
    }

    @Test
    void aRelayThatWasGivenARankFindsTheDirectoryAgain() {
        List<Rank> ranks = job.ranksByRows(2);
        LocalShards mine = LocalShards.allocate(job.node(), MODEL).relay();
        VersionSync sync = VersionSync.plan(NAME, address(ranks.getFirst().node()), mine);
        job.stopDirectory();
        commit(1, ranks);
        assertThat(sync.after(0, LONG)).isEqualTo(1);

        job.restartDirectory();
        commit(2, ranks);

        assertThat(sync.after(1, Duration.ofSeconds(10))).isEqualTo(2);
        job.awaitRelays(1);
    }

    @Test
    void aRankRefersToItsDirectoryThoughRelaysHaveReportedToIt() {
        Rank old = Job.rankOn(job.node(), MODEL);
        String given = address(old.node());
        old.commit(1, 1);
        VersionSync relay = VersionSync.plan(
                NAME, given, LocalShards.allocate(job.node(), MODEL).relay());
        relay.latest(LONG);
        old.node().close();
        Viceroy again = job.nodeAt(given, job.address());
        Viceroy client = job.client();
        Job.await(() -> !client.peer(given).sets().isEmpty());
        LocalShards mine = LocalShards.allocate(client, MODEL);
        VersionSync early = VersionSync.plan(NAME, given, mine);
        assertThat(early.latest(LONG)).as("while only the relay has a version").isEqualTo(1);

        Job.rankOn(again, MODEL).commit(2, 2);

        assertThat(VersionSync.plan(NAME, given, mine).latest(LONG)).isEqualTo(2);
        assertThat(early.after(1, Duration.ofSeconds(10))).isEqualTo(2);
        assertThat(relay.after(1, Duration.ofSeconds(10))).isEqualTo(2);
        job.awaitRelays(1);
    }

    @Test
    void aReaderFollowsASetBetweenTheGivenNodeAndItsDirectory() {
        String given = address(job.reportingNode());
        try (Follower follower = Follower.of(job.node(), NAME, given).start()) {
            fails(Kind.TIMEOUT, () -> follower.latest(SHORT));
            long number = 0;
            for (String directory : List.of(given, job.address(), given)) {
                Rank trainer = Job.rankOn(job.nodeAt("127.0.0.1:0", directory), MODEL);
                long step = ++number;
                trainer.commit(step, step);
                Job.await(() -> {
                    try (LocalVersion version = follower.latest(LONG)) {
                        return version.number() == step;
                    }
                });
                trainer.node().close();
            }
        }
    }

    @Test
    void aDeadDirectoryIsNamedWithTheRankThatRefersToIt() {
        String given = address(job.rank(MODEL).node());
        job.stopDirectory();
        Viceroy client = job.client();
        try (Follower follower = Follower.of(client, NAME, given).start()) {
            assertThat(List.of(
                            fails(Kind.PEER_LOST, () -> VersionSync.model(client, NAME, given)),
                            fails(Kind.PEER_LOST, () -> client.peer(given).sets())))
                    .allSatisfy(failure -> assertThat(failure)
                            .hasMessageContaining(job.address() + ": cannot ask this directory, to which " + given));
            awaitWords(job.address() + ": no new version", () -> follower.latest(SHORT));
            awaitWords("this directory, to which " + given, () -> follower.latest(SHORT));
        }
    }

    @Test
    void aRankLeadsToItsNewDirectoryThoughTheOldOneNeverAnswers() throws IOException {
        Rank old = job.rank(MODEL);
        String given = address(old.node());
        old.commit(1, 1);
        LocalShards mine = LocalShards.allocate(job.client(), MODEL);
        VersionSync sync = VersionSync.plan(NAME, given, mine);
        sync.latest(LONG);
        job.stopDirectory();
        try (ServerSocket _ = listenAndNeverAnswer(job.address())) {
            fails(Kind.TIMEOUT, () -> sync.after(1, SHORT));
            old.node().close();

            Job.rankOn(job.nodeAt(given, address(job.node())), MODEL).commit(2, 2);

            assertThat(sync.after(1, Duration.ofSeconds(10))).isEqualTo(2);
        }
    }

    @Test
    void aReaderWithShortDeadlinesDoesWithoutAFrozenDirectory() throws IOException {
        Rank trainer = job.rank(MODEL);
        trainer.commit(1, 1);
        LocalShards mine = LocalShards.allocate(job.client(), MODEL);
        VersionSync sync = job.plan(mine);
        job.stopDirectory();
        sync.latest(LONG);
        try (ServerSocket _ = listenAndNeverAnswer(job.address())) {
            trainer.commit(2, 2);

            // Each call is shorter than the second that a directory has for its answer.
            assertThat(IntStream.range(0, 15)
                            .anyMatch(_ -> catchThrowable(() -> sync.latest(Duration.ofMillis(900))) == null))
                    .isTrue();
            assertHolds(mine, 2);
        }
    }

    private static ServerSocket listenAndNeverAnswer(String address) throws IOException {
        return new ServerSocket(Address.parse(address).port(), 50, InetAddress.getLoopbackAddress());
    }

    @Test
    void aReadOnlyTokenReadsButOffersNothing() {
        try (Viceroy owner = Viceroy.builder()
                        .listen("127.0.0.1:0")
                        .token("writer")
                        .readOnlyToken("reader")
                        .start();
                Viceroy guest =
                        Viceroy.builder().listen("127.0.0.1:0").token("reader").start()) {
            new Rank(owner, ShardedVersions.open(owner, NAME, MODEL)).commit(1, 1);
            LocalShards mine = LocalShards.allocate(guest, MODEL).relay();
            assertThat(VersionSync.plan(NAME, address(owner), mine).latest(LONG))
                    .isEqualTo(1);
            assertHolds(mine, 1);
            assertThat(guest.peer(address(owner)).sets().getFirst().relays()).isEmpty();

            try (Viceroy impostor = Viceroy.builder()
                    .listen("127.0.0.1:0")
                    .token("reader")
                    .set("directory", address(owner))
                    .start()) {
                ShardedVersions.open(impostor, NAME, MODEL);
                assertThat(guest.peer(address(owner)).sets().getFirst().publishers())
                        .containsExactly(address(owner));
            }
        }
    }
}
