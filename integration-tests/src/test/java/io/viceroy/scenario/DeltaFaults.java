package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static io.viceroy.scenario.Model.FOREVER;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.rig.Hold;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Proxy;
import io.viceroy.rig.Proxy.Flow;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Adds the faults that strike in the middle of a delta. Readers ask for deltas only over tcp, so these run once. */
abstract class DeltaFaults extends RelayFaults {
    /** The whole delta has about 170 KiB. */
    private static final long PART_OF_A_DELTA = 80 << 10;

    DeltaFaults() {
        super(Medium.TCP);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theChildOfARelayThatFailsInTheMiddleOfADeltaTakesTheRestElsewhere(boolean isKilled) {
        NodeProcess trainer = rank(0, 1, ANY_TRANSPORT);
        Proxied relay = ownerBehind(closing(new Proxy()), ONLY_TCP);
        MODEL.relayOn(relay.owner(), directory);
        Reader child = reader(node(ONE_STREAM));
        Model.commit(Model.SETTLED, trainer);
        await(Model.sync(relay.owner(), Model.SETTLED));
        child.assertSyncs(Model.SETTLED);
        awaitLog(trainer);
        Model.commit(Model.SETTLED + 1, trainer);
        await(Model.sync(relay.owner(), Model.SETTLED + 1));
        Hold hold = closing(relay.proxy().holdAfter(PART_OF_A_DELTA, Flow.DATA_TO_CLIENT));
        CompletableFuture<Void> following = child.syncInBackground(Model.SETTLED + 1);
        hold.awaitBytes(1);

        strike(relay.owner(), isKilled);

        await(following);
        assertThat(child.node().stats().get("bytes_saved")).isGreaterThan(HALF);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aReaderThatIsLeftWithHalfADeltaGoesOnWithTheTrainersSuccessor(boolean isKilled) {
        Proxied trainer = heldTrainer();
        Reader reader = reader(node(ONE_STREAM));
        Model.commit(Model.SETTLED, trainer.owner());
        reader.assertSyncs(Model.SETTLED);
        awaitLog(trainer.owner());
        Hold hold = closing(trainer.proxy().holdAfter(PART_OF_A_DELTA, Flow.DATA_TO_CLIENT));
        Model.commit(Model.SETTLED + 1, trainer.owner());
        CompletableFuture<Long> syncing = supplyInBackground(() -> reader.sync().after(Model.SETTLED, FOREVER));
        hold.awaitBytes(1);

        strike(trainer.owner(), isKilled);
        NodeProcess successor = rank(0, 1, ONLY_TCP);
        Model.commit(Model.SETTLED + 2, successor);

        Model.assertHolds(reader.shards(), await(syncing));
        reader.assertSyncs(Model.SETTLED + 2);
        awaitLog(successor);
        long before = reader.bytesRead();
        Model.commit(Model.SETTLED + 3, successor);
        reader.assertSyncs(Model.SETTLED + 3);
        assertThat(reader.bytesRead() - before).isLessThan(MODEL.bytes() / 10);
    }

    private static void awaitLog(NodeProcess trainer) {
        eventually(() -> assertThat(trainer.stats().get("delta_bytes")).isPositive());
    }

    private static void strike(NodeProcess process, boolean isKilled) {
        if (isKilled) {
            process.jvm().kill();
        } else {
            process.jvm().freeze();
        }
    }
}
