package io.viceroy.accelerator;

import static io.viceroy.accelerator.Pair.assertSame;
import static io.viceroy.accelerator.Pair.scrambled;
import static io.viceroy.rig.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.viceroy.Export;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.DeviceDoubles;
import io.viceroy.testing.DeviceDoubles.Feature;
import io.viceroy.testing.DeviceDoubles.Tally;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The guarantees while the double's copies fail or stall. */
class FaultCases {
    private static final Device GPU = Device.cuda(0);
    private static final int BYTES = 3_000_000;
    private static final Duration DEADLINE = Duration.ofSeconds(1);

    @AfterEach
    void nothingIsLeft() {
        eventually(DeviceDoubles::assertAllReturned);
    }

    @ParameterizedTest
    @MethodSource("io.viceroy.accelerator.TransferCases#pairings")
    void aFailedCopyFailsItsTransferAtOnceAndTheNextOneWorks(String transport, Device here, Device there) {
        try (Pair pair = Pair.on(transport)) {
            Tensor local = pair.client().allocate(here, DType.U8, BYTES);
            Tensor remote = pair.owner().allocate(there, DType.U8, BYTES);
            RemoteTensor handle = pair.export(remote);
            DeviceDoubles.lack(Feature.COPIES);
            ViceroyException read = catchThrowableOfType(
                    ViceroyException.class, () -> pair.client().read(handle, local));
            ViceroyException write = catchThrowableOfType(
                    ViceroyException.class, () -> pair.client().write(local, handle));
            DeviceDoubles.lack();
            assertThat(new ViceroyException[] {read, write})
                    .doesNotContainNull()
                    .noneMatch(failure -> failure.kind() == Kind.TIMEOUT)
                    .allSatisfy(failure -> assertThat(failure.getMessage())
                            .containsAnyOf(
                                    "CUDA_ERROR_ILLEGAL_ADDRESS", "its device failed", "the owner cannot touch"));
            pair.assertMoves(local, remote);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "tcp", "ucx", "fabric:tcp"})
    void aDeadlineWaitsForTheCopyIntoLocalMemory(String transport) throws Exception {
        try (Pair pair = Pair.on(transport)) {
            Tensor local = pair.client().allocate(GPU, DType.U8, BYTES);
            Tensor remote = pair.owner().allocate(BYTES);
            RemoteTensor handle = pair.export(remote);
            pair.client().read(handle, local);
            Future<ViceroyException> read;
            try {
                read = stalled(() -> pair.client().read(handle, local, DEADLINE));
                assertWaits(read, DEADLINE.multipliedBy(2));
            } finally {
                DeviceDoubles.lack();
            }
            pair.assertReadIsOver(read.get(), Kind.TIMEOUT, handle, local);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "tcp", "ucx"})
    void aDropWaitsForTheCopyIntoTheExport(String transport) throws Exception {
        try (Pair pair = Pair.on(transport)) {
            Tensor local = pair.client().allocate(BYTES);
            Tensor remote = pair.owner().allocate(GPU, DType.U8, BYTES);
            Export export = pair.owner().export(remote, Access.READ_WRITE);
            pair.client().write(local, export.handle());
            Future<ViceroyException> write;
            Future<?> drop;
            try {
                write = stalled(() -> pair.client().write(local, export.handle()));
                drop = CompletableFuture.runAsync(export::drop, Thread::startVirtualThread);
                assertWaits(drop, DEADLINE);
            } finally {
                DeviceDoubles.lack();
            }
            drop.get();
            byte[] afterwards = Cuda.bytesOf(scrambled(remote));
            ViceroyException failure = write.get();
            assertThat(failure == null || failure.outcomeUnknown())
                    .as("%s", failure)
                    .isTrue();
            assertSame(remote, afterwards);
        }
    }

    /** Returns once the transfer is stuck in a copy. The result is its failure, or null. */
    private static Future<ViceroyException> stalled(Runnable transfer) {
        long before = Tally.STALLS.get();
        DeviceDoubles.lack(Feature.PROGRESS);
        Future<ViceroyException> ending = CompletableFuture.supplyAsync(
                () -> catchThrowableOfType(ViceroyException.class, transfer::run), Thread::startVirtualThread);
        eventually(() -> assertThat(Tally.STALLS.get()).isGreaterThan(before));
        return ending;
    }

    private static void assertWaits(Future<?> call, Duration atLeast) {
        assertThatThrownBy(() -> call.get(atLeast.toMillis(), TimeUnit.MILLISECONDS))
                .isInstanceOf(TimeoutException.class);
    }
}
