package io.viceroy.internal.engine;

import static io.viceroy.internal.engine.SteppedEngine.EXPORT_BYTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.ThreadMXBean;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.transport.Outcome;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** However the heap runs out, a transfer ends and lets go of its tensors. */
class FullHeapTest {
    @AutoClose
    private final SteppedEngine rig = new SteppedEngine();

    private static void failCall(SteppedEngine rig, int number, AtomicInteger calls, Set<String> spared) {
        rig.beforeCall = call -> {
            if (!spared.contains(call) && calls.incrementAndGet() == number) {
                throw new OutOfMemoryError("injected in " + call);
            }
        };
    }

    @Test
    void aBatchEndsWhicheverCallFailsAsItIsRoutedLostAndRetried() {
        // These calls reach past the third channel. Each channel is lost, so the batch always fails in the end.
        for (int failing = 1; failing <= 80; failing++) {
            AtomicInteger calls = new AtomicInteger();
            try (SteppedEngine fresh = new SteppedEngine()) {
                List<LocalTensor> tensors =
                        Stream.generate(() -> fresh.allocate(64)).limit(3).toList();
                Plan plan = Plan.ofBatch(tensors.stream().map(fresh::read).toList());
                // Failures of the timer and the driver have tests of their own, and closing comes after the transfer.
                failCall(fresh, failing, calls, Set.of("after", "wake", "close"));

                CompletableFuture<Void> batch = fresh.engine.submit(plan, null).completion();
                fresh.settle();
                fresh.outcomes.put(0, Outcome.LOST);
                fresh.settle();

                assertThat(calls).hasValueGreaterThanOrEqualTo(failing);
                assertThat(batch).as("the batch whose call %d failed", failing).isDone();
                assertThat(tensors)
                        .allSatisfy(tensor -> assertThat(tensor.region().shut()).isDone());
            }
        }
    }

    @Test
    void aBlockedCallerWhoseRoutingFailsLeavesItsTensorUnused() {
        rig.outcomes.put(0, Outcome.DONE);
        rig.submitRead(64);
        LocalTensor tensor = rig.allocate(64);
        Plan plan = Plan.of(rig.read(tensor));
        failCall(rig, 1, new AtomicInteger(), Set.of());

        assertThatThrownBy(() -> rig.engine.run(plan, null)).hasMessageContaining("short of memory");
        assertThat(tensor.region().shut()).isDone();
    }

    @Test
    void aTransferThatGetsNoTimerIsStoppedBeforeItsCallerFails() {
        rig.owner = _ -> new CompletableFuture<>();
        LocalTensor tensor = rig.allocate(64);
        failCall(rig, 1, new AtomicInteger(), Set.of("resolve"));

        assertThatThrownBy(() -> rig.engine.submit(Plan.of(rig.read(tensor)), null))
                .isInstanceOf(OutOfMemoryError.class);
        assertThat(tensor.region().shut()).isDone();
    }

    @Test
    void anAbortThatIsCutShortIsCompletedByTheNext() {
        rig.submitRead(EXPORT_BYTES);
        rig.owner = _ -> new CompletableFuture<>();
        // One part waits for a route, and its abort comes after that of the part on the lane.
        Copy unrouted = rig.readOfAnotherExport();
        Engine.Submitted batch =
                rig.engine.submit(Plan.ofBatch(List.of(rig.read(rig.allocate(EXPORT_BYTES)), unrouted)), null);
        failCall(rig, 1, new AtomicInteger(), Set.of());

        assertThatThrownBy(() -> batch.operation().abort(Causes.CALLER_FAILED)).isInstanceOf(OutOfMemoryError.class);
        batch.operation().abort(Causes.NODE_CLOSED);
        rig.settle();

        assertThat(batch.completion().exceptionNow()).hasMessageContaining("the caller failed");
    }

    @Test
    void abortingPartsThatAreQueuedOrWaitingAllocatesNothing() {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        rig.submitRead(EXPORT_BYTES);
        rig.owner = _ -> new CompletableFuture<>();
        long allocatedBytes = 0;
        // The first round links the calls.
        for (int round = 0; round < 2; round++) {
            Plan plan = Plan.ofBatch(List.of(rig.read(rig.allocate(EXPORT_BYTES)), rig.readOfAnotherExport()));
            Operation operation = (Operation) rig.engine.submit(plan, null).operation();
            long before = threads.getCurrentThreadAllocatedBytes();
            operation.abort(Causes.CALLER_FAILED);
            allocatedBytes = threads.getCurrentThreadAllocatedBytes() - before;
        }
        assertThat(allocatedBytes).isZero();
    }
}
