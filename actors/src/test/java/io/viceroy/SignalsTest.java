package io.viceroy;

import static io.viceroy.Expect.eventually;
import static io.viceroy.Expect.failure;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.protocol.Codec;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.session.Signal;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What notifications and atomics do and refuse. The simulation and the scenario suite have the faults. */
class SignalsTest {
    private static final Duration LONG = Duration.ofMinutes(1);
    private static final int LIMIT = 8;

    private final Viceroy owner = Viceroy.builder()
            .listen("127.0.0.1:0")
            .token("writer")
            .readOnlyToken("reader")
            .set("limits.pending-transfers", LIMIT)
            .start();
    private final Viceroy client = Viceroy.builder().token("writer").start();
    private final Tensor words = owner.allocate(DType.I64, 4);
    private final Export export = owner.export(words.slice(0, 1, 3), Access.READ_WRITE);
    private final RemoteTensor handle = export.handle();

    @AfterEach
    void close() {
        client.close();
        owner.close();
    }

    private long[] words() {
        long[] values = new long[4];
        words.copyTo(values);
        return values;
    }

    private RemoteTensor writable(Tensor tensor) {
        return owner.export(tensor, Access.READ_WRITE).handle();
    }

    private static RemoteTensor claiming(RemoteTensor real, long length) {
        return new RemoteTensor(
                real.owner(),
                real.incarnation(),
                real.id(),
                null,
                length,
                Access.READ_WRITE,
                Layout.of(DType.U8, length));
    }

    @Test
    void anAtomicChangesItsWordAndNoOther() {
        assertThat(client.fetchAndAdd(handle.select(0, 0), Long.MAX_VALUE)).isZero();
        assertThat(client.fetchAndAdd(handle.bytes(0, 8), 1, LONG)).isEqualTo(Long.MAX_VALUE);
        assertThat(client.compareAndSwap(handle.slice(0, 1, 2), 0, -5)).isZero();
        assertThat(client.compareAndSwap(handle.select(0, 1), 0, 6, LONG)).isEqualTo(-5);
        assertThat(words()).containsExactly(0, Long.MIN_VALUE, -5, 0);

        long[] array = {1};
        client.fetchAndAdd(writable(owner.wrap(MemorySegment.ofArray(array))), 2);
        assertThat(array).containsExactly(3);
    }

    @Test
    void theOwnerChecksRightsBoundsAndAlignment(@TempDir Path folder) throws IOException {
        RemoteTensor readOnly = owner.export(words.select(0, 0)).handle();
        failure(Kind.REFUSED, "read-only", () -> client.fetchAndAdd(readOnly, 1));
        failure(Kind.REFUSED, "read-only", () -> client.batch().thenNotify(readOnly, 1));
        failure(Kind.REFUSED, "read-only", () -> client.fetchAndAdd(claiming(readOnly, 8), 1));
        failure(Kind.REFUSED, "read-only", () -> client.sendNotification(claiming(readOnly, 8), 1));
        try (Viceroy reader = Viceroy.builder().token("reader").start()) {
            failure(Kind.REFUSED, "token is read-only", () -> reader.compareAndSwap(handle.select(0, 0), 0, 1));
            failure(Kind.REFUSED, "token is read-only", () -> reader.sendNotification(handle, 1));
        }
        failure(
                Kind.REFUSED,
                "not within",
                () -> client.fetchAndAdd(claiming(handle, 24).bytes(16, 8), 1));
        failure(Kind.REFUSED, "not within", () -> client.fetchAndAdd(claiming(writable(owner.allocate(0)), 8), 1));
        failure(Kind.MISUSE, "not I64[2]", () -> client.fetchAndAdd(handle, 1));
        failure(
                Kind.MISUSE,
                "not F64",
                () -> client.fetchAndAdd(handle.select(0, 0).reshape(DType.F64), 1));
        failure(Kind.MISUSE, "adjacent", () -> client.fetchAndAdd(handle.bytes().slice("::2"), 1));
        failure(Kind.MISUSE, "negative", () -> client.fetchAndAdd(handle.select(0, 0), 1, LONG.negated()));
        RemoteTensor bytes = writable(owner.wrap(MemorySegment.ofArray(new byte[8])));
        for (RemoteTensor askew : List.of(handle.bytes(4, 8), writable(words.bytes(1, 8)), bytes)) {
            assertThat(failure(Kind.MISUSE, "multiple of 8", () -> client.fetchAndAdd(askew, 1))
                            .outcomeUnknown())
                    .isFalse();
        }
        Path file = Files.write(folder.resolve("word"), new byte[8]);
        try (Arena arena = Arena.ofShared();
                FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE);
                Tensor mapped = owner.wrap(channel.map(FileChannel.MapMode.READ_WRITE, 0, 8, arena))) {
            failure(Kind.MISUSE, "mapped file", () -> client.fetchAndAdd(writable(mapped), 1));
        }
        RemoteTensor former = new RemoteTensor(
                handle.owner(), UUID.randomUUID(), handle.id(), null, 16, Access.READ_WRITE, Layout.of(DType.I64));
        failure(Kind.STALE_HANDLE, "restarted", () -> client.fetchAndAdd(former, 1));

        assertThat(words()).containsOnly(0);
        assertThat(export.takeNotifications(1)).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"tcp", "auto"})
    void theDataPathRefusesWhatTheControlLinkDoes(String transport) {
        try (Viceroy warm =
                Viceroy.builder().token("writer").transport(transport).start()) {
            RemoteTensor readOnly = owner.export(words.select(0, 0)).handle();
            RemoteTensor askew = writable(words.bytes(1, 8));
            RemoteTensor bytes = writable(owner.wrap(MemorySegment.ofArray(new byte[8])));
            List.of(handle, readOnly, askew, bytes)
                    .forEach(each -> warm.read(each).close());

            failure(Kind.REFUSED, "read-only", () -> warm.fetchAndAdd(claiming(readOnly, 8), 1));
            failure(Kind.REFUSED, "read-only", () -> warm.sendNotification(claiming(readOnly, 8), 1));
            failure(
                    Kind.REFUSED,
                    "not within",
                    () -> warm.fetchAndAdd(claiming(handle, 24).bytes(16, 8), 1));
            failure(Kind.MISUSE, "negative", () -> warm.fetchAndAdd(handle.select(0, 0), 1, LONG.negated()));
            failure(Kind.TIMEOUT, "deadline", () -> warm.fetchAndAdd(handle.select(0, 0), 1, Duration.ZERO));
            for (RemoteTensor word : List.of(handle.bytes(4, 8), askew, bytes)) {
                assertThat(failure(Kind.MISUSE, "multiple of 8", () -> warm.fetchAndAdd(word, 1))
                                .outcomeUnknown())
                        .isFalse();
            }
            LongStream.range(0, LIMIT).forEach(tag -> warm.sendNotification(handle, tag));
            failure(Kind.OUT_OF_RESOURCES, "pending-transfers", () -> warm.sendNotification(handle, LIMIT));
            failure(
                    Kind.OUT_OF_RESOURCES,
                    "pending-transfers",
                    warm.batch().thenNotify(handle, LIMIT).submit()::await);

            assertThat(words()).containsOnly(0);
            assertThat(export.takeNotifications(1)).isEqualTo(1);
            assertThat(warm.stats()).containsEntry("bytes_written", 0L);
        }
    }

    @Test
    void aSignalThatIsCancelledAsItEndsTellsTheTruth() {
        try (Viceroy warm = Viceroy.builder().token("writer").transport("tcp").start()) {
            RemoteTensor word = handle.select(0, 0);
            Tensor seen = warm.read(word);
            ViceroyException cancelled = new ViceroyException(Kind.CANCELLED, "cancelled");
            for (int round = 0; round < 2000; round++) {
                long before = seen.getLong();
                Signal signal = warm.send(Signal.fetchAndAdd(word, 1));
                while (!signal.outcome().isDone()) {
                    signal.fail(cancelled);
                }
                warm.read(word, seen);
                if (!signal.outcome().isCompletedExceptionally()) {
                    assertThat(seen.getLong()).isEqualTo(before + 1);
                } else if (!((ViceroyException) signal.outcome().exceptionNow()).outcomeUnknown()) {
                    assertThat(seen.getLong()).isEqualTo(before);
                }
            }
        }
    }

    @Test
    void aRepeatedOrRetiredSignalHasNoEffect() throws Exception {
        try (RawPeer peer = new RawPeer(owner).text("VICEROYc")) {
            peer.ask(peer.proof("writer", (Message.Challenge) peer.ask(RawPeer.hello(1, 1))));
            assertThat(peer.ask(new Message.Notify(1, handle.id(), 1))).isInstanceOf(Message.Failed.class);
            UUID channel = ((Message.SignalsOpened) peer.ask(new Message.OpenSignals(2))).channel();
            Message add = new Message.FetchAndAdd(3, handle.id(), 0, 1);

            assertThat(peer.ask(add)).isEqualTo(new Message.Applied(3, 0));
            assertThat(peer.frame(Codec.encode(add)).ask(new Message.FetchAndAdd(4, handle.id(), -8, 1)))
                    .isInstanceOfSatisfying(
                            Message.Failed.class,
                            failed -> assertThat(failed.request()).isEqualTo(4));
            assertThat(peer.ask(new Message.Retire(5, channel))).isEqualTo(new Message.Retired(5));
            assertThat(peer.ask(new Message.FetchAndAdd(6, handle.id(), 0, 1))).isInstanceOf(Message.Failed.class);
        }
        assertThat(words()).containsExactly(0, 1, 0, 0);
    }

    @Test
    void aWaitTakesAllOfItsNotificationsOrNone() {
        CompletableFuture<Void> first =
                export.awaitNotificationsAsync(7, 2, LONG).toCompletableFuture();
        for (long tag : new long[] {7, -1, 7, 7, 7}) {
            client.sendNotification(handle, tag);
        }
        assertThat(first).succeedsWithin(LONG);

        failure(
                Kind.TIMEOUT,
                "2 of 3 notifications with the tag 7",
                () -> export.awaitNotifications(7, 3, Duration.ZERO));
        Thread.currentThread().interrupt();
        failure(Kind.CANCELLED, "interrupted", () -> export.awaitNotifications(7, 3, LONG));
        assertThat(Thread.interrupted()).isTrue();
        export.awaitNotifications(7, 2, Duration.ZERO);

        assertThat(export.takeNotifications(7)).isZero();
        assertThat(export.takeNotifications(-1)).isEqualTo(1);
        failure(Kind.MISUSE, "negative", () -> export.awaitNotifications(7, -1, LONG));
        failure(Kind.MISUSE, "read-only", () -> owner.export(words).awaitNotifications(7, 1, LONG));
    }

    @Test
    void aBatchNotifiesOnceARunAndOnlyIfEveryPartSucceeded() {
        Export other = owner.export(owner.allocate(16), Access.READ_WRITE);
        Tensor local = client.allocate(16);
        Batch batch =
                client.batch().write(local, handle).write(local, other.handle()).thenNotify(handle, 1);
        batch.run();
        batch.run(LONG);
        batch.submit().await();
        assertThat(export.takeNotifications(1)).isEqualTo(3);

        other.drop();
        failure(Kind.STALE_HANDLE, "dropped", batch::run);
        failure(Kind.STALE_HANDLE, "dropped", batch.submit()::await);
        assertThat(export.takeNotifications(1)).isZero();

        Batch half = client.batch().thenNotify(other.handle(), 1).thenNotify(handle, 1);
        assertThat(failure(Kind.STALE_HANDLE, "dropped", half::run).outcomeUnknown())
                .isTrue();
        assertThat(export.takeNotifications(1)).isEqualTo(1);
    }

    @Test
    void aBatchThatNeverBeganDoesNotLookAsIfOnlyItsNotificationHadFailed() {
        try (Viceroy limited = Viceroy.builder()
                .token("writer")
                .set("limits.pieces-per-transfer", 1)
                .start()) {
            Tensor local = limited.allocate(16);
            Batch batch =
                    limited.batch().write(local, handle).write(local, handle).thenNotify(handle, 1);

            List<ViceroyException> refusals = new ArrayList<>();
            refusals.add(failure(Kind.OUT_OF_RESOURCES, "pieces-per-transfer", batch::run));
            refusals.add(failure(Kind.OUT_OF_RESOURCES, "pieces-per-transfer", batch::submit));
            Thread.currentThread().interrupt();
            refusals.add(failure(Kind.CANCELLED, "interrupted", batch::run));
            assertThat(Thread.interrupted()).isTrue();

            assertThat(refusals)
                    .allSatisfy(refusal -> assertThat(refusal.failedParts()).containsOnlyKeys(0, 1));
            assertThat(export.takeNotifications(1)).isZero();
        }
    }

    @Test
    void tagsThatNobodyTakesAreLimited() {
        for (long tag = 0; tag < LIMIT; tag++) {
            client.sendNotification(handle, tag);
        }
        failure(Kind.OUT_OF_RESOURCES, "pending-transfers is 8", () -> client.sendNotification(handle, LIMIT));
        client.sendNotification(handle, 0);

        CompletableFuture<Void> awaited =
                export.awaitNotificationsAsync(LIMIT, 1, LONG).toCompletableFuture();
        client.sendNotification(handle, LIMIT);
        assertThat(awaited).succeedsWithin(LONG);
    }

    @Test
    void aDropOrACloseEndsTheWaitsAndKeepsWhatHadArrived() {
        Export other = owner.export(owner.allocate(0), Access.READ_WRITE);
        client.sendNotification(other.handle(), 1);
        CompletableFuture<Void> byDrop =
                other.awaitNotificationsAsync(1, 2, LONG).toCompletableFuture();
        CompletableFuture<Void> byClose =
                export.awaitNotificationsAsync(1, 1, LONG).toCompletableFuture();

        other.drop();
        assertThat(byDrop).failsWithin(LONG).withThrowableThat().withMessageContaining("was dropped");
        other.awaitNotifications(1, 1, LONG);
        failure(Kind.CLOSED, "was dropped", () -> other.awaitNotifications(1, 1, LONG));

        owner.close();
        assertThat(byClose).failsWithin(LONG).withThrowableThat().withMessageContaining("was dropped");
        eventually("the link to end", () -> client.stats().get("peers") == 0);
        assertThat(failure(Kind.PEER_LOST, "", () -> client.sendNotification(handle, 1))
                        .outcomeUnknown())
                .isFalse();
        client.close();
        failure(Kind.CLOSED, "closed", () -> client.sendNotification(handle, 1));
    }
}
