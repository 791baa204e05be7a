package io.viceroy.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.transport.Outcome;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class PendingOperationsTest {
    private static final int TENSORS = 1000;

    @AutoClose
    private final SteppedEngine rig = new SteppedEngine();

    private int looks;

    /** Counts how often an operation is asked which memory it uses. */
    private final class Watched extends Operation {
        Watched(Copy copy) {
            super(Plan.of(copy), null);
        }

        @Override
        Region regionOf(int copy) {
            looks++;
            return super.regionOf(copy);
        }

        @Override
        boolean usesClosedMemory() {
            looks++;
            return super.usesClosedMemory();
        }
    }

    @Test
    void closingATensorFindsABatchWhoseCallerIsDrivingAnotherLane() {
        rig.outcomes.put(0, Outcome.DONE);
        rig.submitRead(8);
        rig.outcomes.clear();
        rig.owner = _ -> new CompletableFuture<>();
        Copy toFrozenOwner = rig.readOfAnotherExport();
        Plan batch = Plan.ofBatch(List.of(rig.read(rig.allocate(8)), toFrozenOwner));
        rig.beforeCall = call -> {
            if (call.equals("poll")) {
                rig.memory.close(toFrozenOwner.region());
            }
        };

        assertThatThrownBy(() -> rig.engine.run(batch, null)).hasMessageContaining("the tensor is closed");
        assertThat(rig.dialed).as("no channel broke").hasSize(2);
    }

    @Test
    void closingTensorsOneByOneLooksAtEachOperationOnlyAFewTimes() {
        PendingOperations pending = new PendingOperations();
        List<Part> parts = Stream.generate(() -> new Watched(rig.read(rig.allocate(8))).begin(Duration.ZERO, false))
                .limit(TENSORS)
                .toList();
        parts.forEach(part -> pending.add(part.operation));

        for (Part part : parts) {
            assertThat(part.operation.abortCause()).isNull();
            pending.abortUsersOf(part.copy.region());
            assertThat(part.operation.abortCause()).isNotNull();
            part.end(rig.environment.counters());
            pending.remove(part.operation);
        }

        assertThat(pending.size()).isZero();
        assertThat(looks).isBetween(TENSORS, 5 * TENSORS);
    }
}
