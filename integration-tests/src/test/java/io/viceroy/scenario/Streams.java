package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.viceroy.Batch;
import io.viceroy.Snapshot;
import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.rig.Hold;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.rig.Proxy;
import io.viceroy.rig.Proxy.Flow;
import io.viceroy.rig.Setup;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What only tcp can show, since its bytes pass through the proxy. */
abstract class Streams extends Stage {
    private static final Duration BRIEF = Duration.ofMillis(300);
    private static final int REQUEST_BYTES = 64;
    private static final Setup STRIPED = Setup.of("tcp.streams", 4);

    private Proxied link;
    private NodeProcess owner;
    private Proxy proxy;
    private Viceroy client;
    private RemoteTensor handle;
    private Tensor local;

    Streams(Medium medium) {
        super(medium);
    }

    @BeforeEach
    void connect() {
        link = proxiedOwner();
        owner = link.owner();
        proxy = link.proxy();
        client = client();
        handle = owner.publish("w", PAGE, FIRST);
        local = SECOND.fill(client.read(handle));
    }

    @Test
    void aWriteToAFrozenOwnerIsPendingAndThenTimesOut() {
        owner.jvm().freeze();

        Transfer write = client.batch().write(local, handle).submit(medium.shortWait());

        assertThat(write.isDone()).isFalse();
        assertThat(assertFails(Kind.TIMEOUT, write::await).outcomeUnknown()).isTrue();
        owner.jvm().thaw();
        client.write(THIRD.fill(local), handle);
        owner.assertHolds("w", THIRD);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, PAGE / 2})
    void aWriteHeldAcrossADropLandsNothingLater(int passedBytes) {
        Hold hold = proxy.holdAfter(passedBytes, Flow.DATA_TO_OWNER);
        Transfer write = client.writeAsync(local, handle);
        hold.awaitBytes(PAGE - passedBytes);

        owner.dropAndMark("w");
        hold.close();

        assertFails(Kind.STALE_HANDLE, write::await);
        assertThat(owner.stats()).containsEntry("requests_refused", 1L);
        owner.assertMarked("w");
    }

    @Test
    void aWriteThatTimedOutDoesNotLandOnALaterOne() {
        Hold hold = proxy.hold(Flow.DATA_TO_OWNER);
        assertThat(assertFails(Kind.TIMEOUT, () -> client.write(local, handle, BRIEF))
                        .outcomeUnknown())
                .isTrue();
        hold.awaitBytes(PAGE);

        client.write(THIRD.fill(local), handle);
        hold.releaseToTheEnd();

        owner.assertHolds("w", THIRD);
    }

    /** The owner still takes the old link for alive, so only the client's new link can tell it otherwise. */
    @Test
    void aWriteLostWithItsWholeLinkDoesNotLandOnALaterOne() {
        Viceroy impatient = node(Setup.of("silence", medium.shortWait().toMillis() + "ms"));
        Tensor source = SECOND.fill(impatient.read(handle));
        client.close();
        eventually(() -> assertThat(owner.stats()).containsEntry("peers", 1L));
        Hold data = proxy.hold(Flow.DATA_TO_OWNER, Flow.DATA_TO_CLIENT);
        Hold control = proxy.hold(Flow.CONTROL_TO_OWNER, Flow.CONTROL_TO_CLIENT);
        assertThat(assertFails(Kind.PEER_LOST, () -> impatient.write(source, handle))
                        .outcomeUnknown())
                .isTrue();
        data.awaitBytes(PAGE);

        impatient.write(THIRD.fill(source), handle);
        data.releaseToTheEnd();

        owner.assertHolds("w", THIRD);
        control.close();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theLateAnswerToAReadTouchesNothing(boolean closesTheDestination) {
        Hold hold = proxy.holdAfter(PAGE / 2, Flow.DATA_TO_CLIENT);
        Transfer read = client.readAsync(handle, local);
        hold.awaitBytes(PAGE / 2);

        read.cancel();
        assertFails(Kind.CANCELLED, read::await);
        if (closesTheDestination) {
            local.close();
            local = client.allocate(PAGE);
        }
        Payload.mark(local);
        // The answer to the next read comes behind the late one.
        hold.close();

        assertReads(client, handle, FIRST);
        Payload.assertMarked(local);
    }

    @Test
    void aReadWhoseConnectionIsResetIsRetried() {
        RemoteTensor large = owner.publish("large", bulkBytes(), SECOND);
        Tensor destination = client.allocate(bulkBytes());
        Hold hold = proxy.holdAfter(bulkBytes() / 3, Flow.DATA_TO_CLIENT);
        Transfer read = client.readAsync(large, destination);
        hold.awaitBytes(1);

        proxy.flap();

        read.await();
        SECOND.assertIn(destination);
        assertThat(client.stats().get("retries")).isPositive();
    }

    @Test
    void aWriteWhoseConnectionIsResetHasAnUnknownOutcome() {
        Hold hold = proxy.hold(Flow.DATA_TO_CLIENT);
        Transfer write = client.writeAsync(local, handle);
        hold.awaitBytes(1);

        proxy.flap();

        assertThat(assertFails(Kind.PEER_LOST, write::await).outcomeUnknown()).isTrue();
        assertReads(client, handle, SECOND);
    }

    @Test
    void aDataConnectionThatABalancerMisleadsIsDialedAgain() {
        Proxied other = ownerBehind(proxy);
        proxy.leadTo(link.directAddress(), other.directAddress());
        int before = proxy.dataConnections();

        assertReads(client(), handle, FIRST);

        assertThat(proxy.dataConnections()).isEqualTo(before + 2);
    }

    @Test
    void aBalancerThatAlwaysMisleadsDataConnectionsIsNamed() {
        Proxied other = ownerBehind(proxy);
        proxy.leadTo(link.directAddress());
        Viceroy misled = client();
        misled.peer(proxy.address()).stats();
        proxy.leadTo(other.directAddress());

        assertThat(failureOf(() -> misled.read(handle))).hasMessageContaining("load balancer");
    }

    @Test
    void aLargeTransferIsStripedOverFourConnections() {
        int rows = 4099;
        Viceroy striped = node(STRIPED);
        RemoteTensor large = owner.publish("large", rows * 4097L, FIRST);
        int before = proxy.dataConnections();

        assertReads(striped, large, FIRST);
        assertThat(proxy.dataConnections()).isEqualTo(before + 4);
        striped.write(SECOND.fill(striped.allocate(large.byteSize())), large);
        owner.assertHolds("large", SECOND);

        // The stripes begin and end inside rows.
        Tensor columns = striped.read(large.reshape(DType.U8, rows, 4097).slice(1, 1, 4002));
        for (int row = 0; row < rows; row++) {
            SECOND.from(row * 4097L + 1).assertIn(columns.select(0, row));
        }
    }

    @Test
    void aBatchOfShortPartsIsSpreadOverFourConnections() {
        Viceroy striped = node(STRIPED);
        RemoteTensor large = owner.publish("large", 16 * MIB, FIRST);
        Tensor destination = striped.allocate(16 * MIB);
        Batch batch = striped.batch();
        for (long at = 0; at < 16 * MIB; at += MIB) {
            batch.read(large.bytes(at, MIB), destination.bytes(at, MIB));
        }
        int before = proxy.dataConnections();

        for (int run = 0; run < 3; run++) {
            Payload.mark(destination);
            batch.run();
            FIRST.assertIn(destination);
        }

        assertThat(proxy.dataConnections()).isEqualTo(before + 4);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 16})
    void theOwnersOfOneBatchShareFourConnections(int partMebibytes) {
        Viceroy striped = node(STRIPED);
        Proxied other = proxiedOwner();
        RemoteTensor first = owner.publish("large", 16 * MIB, FIRST);
        RemoteTensor second = other.owner().publish("large", 16 * MIB, SECOND);
        Tensor fromFirst = striped.allocate(16 * MIB);
        Tensor fromSecond = striped.allocate(16 * MIB);
        Batch batch = striped.batch();
        long part = partMebibytes * (long) MIB;
        for (long at = 0; at < 16 * MIB; at += part) {
            batch.read(first.bytes(at, part), fromFirst.bytes(at, part));
            batch.read(second.bytes(at, part), fromSecond.bytes(at, part));
        }
        int before = proxy.dataConnections();
        int beforeAtOther = other.proxy().dataConnections();

        batch.run();

        FIRST.assertIn(fromFirst);
        SECOND.assertIn(fromSecond);
        assertThat(proxy.dataConnections()).isEqualTo(before + 2);
        assertThat(other.proxy().dataConnections()).isEqualTo(beforeAtOther + 2);
    }

    @Test
    void aNewChannelDialsAndAsksForItsKeyBeforeTheOwnerHasAnswered() {
        Viceroy fresh = client();
        fresh.peer(handle.owner()).stats();
        RemoteTensor other = owner.publish("other", PAGE, THIRD);
        Tensor destination = fresh.allocate(PAGE);
        int before = proxy.dataConnections();
        Hold answers = proxy.hold(Flow.CONTROL_TO_CLIENT);

        Transfer read = fresh.readAsync(other, destination);

        eventually(() -> assertThat(proxy.dataConnections()).isEqualTo(before + 1));
        // More than the answer to the connect alone, and a heartbeat.
        answers.awaitBytes(200);
        answers.close();
        read.await();
        THIRD.assertIn(destination);
    }

    @Test
    void aSnapshotsStampIsAskedForBehindItsRows() {
        owner.run(host -> {
            Map<String, Tensor> weights = Map.of("w", FIRST.fill(host.node().allocate(PAGE)));
            host.node().versions("v").tensorsLike(weights).open().publish(weights);
        });
        try (Snapshot snapshot = client.peer(handle.owner()).versions("v").latest()) {
            snapshot.read("w").close();
            Hold requests = proxy.hold(Flow.DATA_TO_OWNER);

            CompletableFuture<Tensor> read = supplyInBackground(() -> snapshot.read("w"));

            requests.awaitBytes(2 * REQUEST_BYTES);
            requests.close();
            FIRST.assertIn(await(read));
        }
    }

    @Test
    void aWarmSignalNeedsNoControlLink() {
        RemoteTensor word = handle.bytes(0, 8);
        long before = client.fetchAndAdd(word, 0);

        try (Hold _ = proxy.hold(Flow.CONTROL_TO_OWNER)) {
            assertThat(client.fetchAndAdd(word, 1)).isEqualTo(before);
            assertThat(client.compareAndSwap(word, before + 1, 5)).isEqualTo(before + 1);
            client.batch().write(local, handle).thenNotify(handle, 7).run();
            client.batch().thenNotify(handle, 7).submit().await();
        }

        assertThat(owner.<Long>call(host -> host.export("w").takeNotifications(7)))
                .isEqualTo(2);
    }

    @Test
    void anExportThatIsOnlySignalledLeavesTheControlLinkToo() {
        RemoteTensor inbox = owner.publish("inbox", 0, FIRST);
        int before = proxy.dataConnections();
        client.sendNotification(inbox, 1);
        eventually(() -> assertThat(proxy.dataConnections()).isEqualTo(before + 1));

        eventually(() -> {
            try (Hold _ = proxy.hold(Flow.CONTROL_TO_OWNER)) {
                assertThatCode(() -> client.sendNotification(inbox, 2, BRIEF)).doesNotThrowAnyException();
            } finally {
                client.sendNotification(inbox, 3);
            }
        });
    }

    @Test
    void anAtomicThatIsLostOnTheDataConnectionIsNotRepeatedAndCannotLandLater() {
        RemoteTensor word = owner.call(host -> host.publish("n", host.node().allocate(DType.I64), Access.READ_WRITE));
        Tensor seen = client.read(word);
        Hold answer = proxy.hold(Flow.DATA_TO_CLIENT);
        CompletableFuture<Long> unanswered = supplyInBackground(() -> client.fetchAndAdd(word, 10));
        answer.awaitBytes(1);
        proxy.flap();
        assertThat(assertFails(Kind.PEER_LOST, () -> await(unanswered))).matches(ViceroyException::outcomeUnknown);
        client.read(word, seen);
        assertThat(seen.getLong()).isEqualTo(10);

        Hold request = proxy.hold(Flow.DATA_TO_OWNER);
        assertThat(assertFails(Kind.TIMEOUT, () -> client.fetchAndAdd(word, 100, BRIEF)))
                .matches(ViceroyException::outcomeUnknown);
        request.awaitBytes(REQUEST_BYTES);
        client.read(word, seen);
        request.releaseToTheEnd();

        assertThat(client.fetchAndAdd(word, 0)).isEqualTo(10);
    }

    @Test
    void aStripedReadSurvivesAResetAndADropEndsEveryStripe() {
        Viceroy striped = node(STRIPED);
        RemoteTensor large = owner.publish("large", bulkBytes(), FIRST);
        Tensor destination = Payload.mark(striped.read(large));
        Hold hold = proxy.holdAfter(MIB + 1, Flow.DATA_TO_CLIENT);
        Transfer read = striped.readAsync(large, destination);
        hold.awaitBytes(1);

        proxy.flap();

        read.await();
        FIRST.assertIn(destination);
        Transfer write = endlessWrite(striped, destination, large).submit();
        awaitTraffic(striped::stats);
        owner.dropAndMark("large");
        assertFails(Kind.STALE_HANDLE, write::await);
        owner.assertMarked("large");
    }
}
