package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.rig.Proxy;
import io.viceroy.rig.Setup;
import io.viceroy.rig.Usage;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What comes and goes leaves nothing behind. */
abstract class Churn extends Stage {
    /** Two nodes' pools, which start their threads as they are needed and let them go when they are not. */
    private static final int POOLED_THREADS = 2 * (32 + 4);

    private static final long HEAP_NOISE_BYTES = 4 * MIB;

    private final int rounds;
    private final int clients;

    Churn(Medium medium, int rounds, int clients) {
        super(medium);
        this.rounds = rounds;
        this.clients = clients;
    }

    @Test
    void roundsOfExportTransferAndDrop() {
        Viceroy owner = node(Setup.LISTENING);
        Viceroy client = client();
        Tensor source = owner.allocate(PAGE);
        Tensor destination = client.allocate(PAGE);
        runRounds(10, owner, source, client, destination);
        List<Long> gauges = gauges(owner.stats(), client.stats());
        Usage before = Usage.now();

        runRounds(rounds, owner, source, client, destination);

        assertThat(client.stats()).containsEntry("transfer_errors", 1L + rounds / 10);
        eventually(() -> assertThat(gauges(owner.stats(), client.stats())).isEqualTo(gauges));
        eventually(() -> assertNoMore(Usage.now(), before));
    }

    private static void runRounds(int count, Viceroy owner, Tensor source, Viceroy client, Tensor destination) {
        for (int round = 1; round <= count; round++) {
            Payload payload = Payload.of(round);
            Export export = owner.export(payload.fill(source));
            if (round % 10 == 0) {
                export.drop();
                assertFails(Kind.STALE_HANDLE, () -> client.read(export.handle(), destination));
            } else {
                client.read(export.handle(), destination);
                payload.assertIn(destination);
                export.drop();
            }
        }
    }

    @Test
    void clientsComeAndGoATenthWithoutAGoodbye() {
        // The first visit starts the one serving thread. Others would start later, each with a selector.
        Proxied link = ownerBehind(closing(new Proxy()), Setup.of("progress-threads", 1));
        NodeProcess owner = link.owner();
        RemoteTensor handle = owner.publish("w", PAGE, FIRST);
        List<Long> gauges = gauges(owner.stats());
        visit(link, handle, false);
        eventually(() -> assertThat(gauges(owner.stats())).isEqualTo(gauges));
        Usage before = owner.call(_ -> Usage.now());

        for (int client = 0; client < clients; client += 10) {
            Stream.generate(() -> inBackground(() -> visit(link, handle, false)))
                    .limit(Math.min(9, clients - 1))
                    .toList()
                    .forEach(NodeProcess::await);
            visit(link, handle, true);
        }

        eventually(() -> assertThat(gauges(owner.stats())).isEqualTo(gauges));
        eventually(() -> assertNoMore(owner.call(_ -> Usage.now()), before));
    }

    private void visit(Proxied link, RemoteTensor handle, boolean vanishes) {
        try (Viceroy client = medium.setup().start()) {
            assertReads(client, handle, FIRST);
            if (vanishes) {
                assertThat(link.proxy().cut()).isPositive();
            }
        }
        link.proxy().restore();
    }

    @Test
    void droppedExportsMakeRoomUnderTheLimitOnRegisteredBytes() {
        Viceroy owner = node(Setup.LISTENING.and(Setup.of("limits.registered-bytes", 2 * PAGE)));
        Viceroy client = client();
        Tensor whole = FIRST.fill(owner.allocate(2 * PAGE));
        Export admitted = owner.export(whole);
        Tensor late = SECOND.fill(owner.allocate(1));

        Limits.assertOverLimit("registered-bytes", () -> owner.publish("late", late));

        assertReads(client, admitted.handle(), FIRST);
        for (int round = 0; round < medium.scaled(1000); round++) {
            admitted.drop();
            admitted = owner.export(whole);
        }
        admitted.drop();
        assertReads(client, owner.publish("late", late).handle(), SECOND);
    }

    private static List<Long> gauges(Map<String, Long> one, Map<String, Long> other) {
        return Stream.concat(gauges(one).stream(), gauges(other).stream()).toList();
    }

    private static List<Long> gauges(Map<String, Long> stats) {
        return Stream.of("peers", "channels", "exports", "registered_bytes", "allocated_bytes")
                .map(stats::get)
                .toList();
    }

    private static void assertNoMore(Usage now, Usage before) {
        assertThat(now.descriptors()).as("descriptors").isLessThanOrEqualTo(before.descriptors());
        assertThat(now.threads()).as("threads").isLessThanOrEqualTo(before.threads() + POOLED_THREADS);
        assertThat(now.memoryBytes()).as("memory").isLessThan(before.memoryBytes() + HEAP_NOISE_BYTES);
    }
}
