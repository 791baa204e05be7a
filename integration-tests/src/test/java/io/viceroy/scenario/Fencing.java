package io.viceroy.scenario;

import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.rig.Setup;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/**
 * For a transport that is used only when named here, and whose owner can end a channel at any moment. So the
 * failed drop that {@link Cooperative} begins with never happens.
 */
abstract class Fencing extends Stage {
    private static final Setup NO_DRAIN = Setup.of("drain-time", "0ms");

    Fencing(Medium medium) {
        super(medium);
    }

    @Test
    void aDropFencesAFrozenWriterWhoLandsNothingLater() {
        NodeProcess owner = owner();
        NodeProcess writer = process(Setup.DEFAULTS);
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        CompletableFuture<Void> writing = frozenWhileWriting(writer, handle);

        owner.dropAndMark("w");
        writer.jvm().thaw();

        assertThat(owner.stats()).containsEntry("releases_forced", 1L);
        assertThat(failureOf(() -> await(writing)).kind()).isIn(Kind.STALE_HANDLE, Kind.PEER_LOST);
        owner.assertMarked("w");
    }

    @Test
    void whatAFrozenOwnerHadNotTakenInLandsOnNoLaterTransfer() {
        NodeProcess owner = owner();
        Viceroy client = node(NO_DRAIN);
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        Tensor destination = client.read(handle);
        Tensor source = SECOND.fill(client.allocate(bulkBytes()));

        owner.jvm().freeze();
        assertFails(
                Kind.TIMEOUT,
                () -> client.batch()
                        .read(handle, destination)
                        .write(source, handle)
                        .run(Duration.ofMillis(200)));
        Payload.mark(destination);
        Transfer later = client.writeAsync(THIRD.fill(source), handle);
        owner.jvm().thaw();
        later.await();

        assertReads(client, handle, THIRD);
        Payload.assertMarked(destination);
        assertThat(client.stats()).containsEntry("channels_broken", 1L);
    }

    @Test
    void anOwnerOutlivesChannelsThatBreakWhileItAnswers() {
        NodeProcess owner = owner();
        Viceroy client = node(NO_DRAIN);
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        Tensor local = client.read(handle);

        for (int round = 0; round < 40; round++) {
            Transfer transfer = (round % 2 == 0
                            ? endlessRead(client, handle, local)
                            : endlessWrite(client, local, handle))
                    .submit();
            awaitTraffic(client::stats);
            transfer.cancel();
            assertFails(Kind.CANCELLED, transfer::await);
        }

        assertThat(client.stats().get("channels_broken")).isPositive();
        assertReads(client, handle, FIRST);
    }

    @Test
    void anOwnerOutlivesAKilledReader() {
        NodeProcess owner = owner();
        NodeProcess reader = process(Setup.DEFAULTS);
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        CompletableFuture<?> _ = reader.submit(host -> {
            endlessRead(host.node(), handle, host.node().read(handle)).run();
            return null;
        });
        awaitTraffic(reader::stats);

        reader.jvm().kill();

        assertReads(client(), handle, FIRST);
        owner.drop("w");
    }

    @Test
    void aReadOnlyTokenIsRefused() {
        Viceroy owner = node(Setup.LISTENING.and(builder -> builder.readOnlyToken("a reader's token")));
        RemoteTensor handle = owner.export(owner.allocate(PAGE)).handle();
        Viceroy reader = node(builder -> builder.token("a reader's token"));

        assertThat(assertFails(Kind.REFUSED, () -> reader.read(handle))).hasMessageContaining("read-only token");
    }

    @Test
    void bothNodesMustNameIt() {
        Viceroy unnamed = node(Setup.LISTENING.and(ANY_TRANSPORT));
        Viceroy named = node(Setup.LISTENING);
        RemoteTensor unnameds = unnamed.export(unnamed.allocate(PAGE)).handle();
        RemoteTensor nameds = named.export(named.allocate(PAGE)).handle();

        assertThat(assertFails(Kind.REFUSED, () -> named.read(unnameds))).hasMessageContaining("name the same one");
        assertThat(assertFails(Kind.REFUSED, () -> unnamed.read(nameds))).hasMessageContaining("name the same one");
    }
}
