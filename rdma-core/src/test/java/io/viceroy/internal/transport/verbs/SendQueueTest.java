package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.Direction.READ;
import static io.viceroy.internal.transport.Direction.WRITE;
import static io.viceroy.internal.transport.Outcome.DONE;
import static io.viceroy.internal.transport.Outcome.LOST;
import static io.viceroy.internal.transport.Outcome.REFUSED;
import static io.viceroy.internal.transport.Outcome.UNSENT;
import static io.viceroy.internal.transport.verbs.Abi.IBV_SEND_INLINE;
import static io.viceroy.internal.transport.verbs.Abi.IBV_SEND_SIGNALED;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WC_REM_ACCESS_ERR;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.contract.Buffer;
import io.viceroy.internal.transport.contract.Bytes;
import io.viceroy.internal.transport.contract.Part;
import io.viceroy.internal.transport.verbs.RecordingProvider.Work;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class SendQueueTest {
    private static final int DEPTH = 100;
    private static final int INLINE_BYTES = 64;
    private static final long MAX_MESSAGE_BYTES = 1L << 31;
    private static final long LOCAL = 1L << 40;
    private static final long SINK = 1L << 30;
    private static final long REMOTE = 1L << 60;
    private static final int RETRIES_EXCEEDED = 12;

    private final RecordingProvider nic = new RecordingProvider(DEPTH);
    private final SendQueue queue =
            new SendQueue(nic, new SendQueue.Sink(SINK, 3), DEPTH, INLINE_BYTES, MAX_MESSAGE_BYTES);
    private final List<Outcome> outcomes = new ArrayList<>();

    @BeforeAll
    static void needsLinux() {
        Needs.linux();
    }

    @Test
    void splitsAtTheLargestMessage() throws IOException {
        add(READ, Bytes.run(0, MAX_MESSAGE_BYTES));
        add(WRITE, Bytes.run(5, MAX_MESSAGE_BYTES + 1));
        run();
        assertThat(nic.posted)
                .extracting(Work::localAddress, Work::remoteAddress, Work::bytes)
                .containsExactly(
                        tuple(LOCAL, REMOTE, MAX_MESSAGE_BYTES),
                        tuple(LOCAL, REMOTE + 5, MAX_MESSAGE_BYTES),
                        tuple(LOCAL + MAX_MESSAGE_BYTES, REMOTE + 5 + MAX_MESSAGE_BYTES, 1L),
                        tuple(SINK, REMOTE + 5 + MAX_MESSAGE_BYTES, 1L));
        assertThat(outcomes).containsExactly(DONE, DONE);
    }

    @Test
    void passesAnyNumberOfPiecesThroughTheQueue() throws IOException {
        for (int pieces = 1; pieces <= 3 * DEPTH; pieces++) {
            int before = nic.posted.size();
            add(READ, scattered(pieces));
            run();
            assertThat(nic.posted.stream()
                            .skip(before)
                            .mapToLong(Work::remoteAddress)
                            .toArray())
                    .isEqualTo(LongStream.range(0, pieces)
                            .map(i -> REMOTE + 16 * i)
                            .toArray());
            assertThat(outcomes).hasSize(pieces).containsOnly(DONE);
        }
    }

    @Test
    void chainsRequestsAndSignalsFewOfThem() throws IOException {
        for (int i = 0; i < 40; i++) {
            add(READ, Bytes.run(0, 4096));
        }
        run();
        assertThat(nic.chainLengths).containsExactly(32, 8);
        assertThat(nic.posted.stream().filter(work -> work.has(IBV_SEND_SIGNALED)))
                .extracting(Work::id)
                .containsExactly(31L, 39L);
    }

    @Test
    void signalsEachLargeRequestSoThatTheWindowMoves() throws IOException {
        add(READ, Bytes.run(0, 1 << 20));
        add(READ, Bytes.run(0, 1 << 20));
        run();
        assertThat(nic.posted).hasSize(2).allMatch(work -> work.has(IBV_SEND_SIGNALED));
    }

    @Test
    void aWriteIsDoneOnlyOnceItsLastByteHasBeenReadBack() throws IOException {
        add(WRITE, Bytes.run(0, 1 << 20));
        add(WRITE, scattered(2));
        assertThat(failAt(4, RETRIES_EXCEEDED)).containsExactly(DONE, LOST);
        assertThat(nic.posted)
                .filteredOn(work -> work.opcode() == Abi.IBV_WR_RDMA_READ)
                .extracting(Work::id, Work::localAddress, Work::remoteAddress, Work::bytes)
                .containsExactly(tuple(1L, SINK, REMOTE + (1 << 20) - 1, 1L), tuple(4L, SINK, REMOTE + 23, 1L));
    }

    @Test
    void aWriteBehindARefusedFlushMayHaveLanded() throws IOException {
        assertThat(outcomesOfFailure(7, IBV_WC_REM_ACCESS_ERR)).containsExactly(DONE, REFUSED, LOST, UNSENT);
    }

    @Test
    void sendsOnlySmallWritesInline() throws IOException {
        add(WRITE, Bytes.run(0, INLINE_BYTES));
        add(WRITE, Bytes.run(0, INLINE_BYTES + 1));
        add(READ, Bytes.run(0, 8));
        run();
        assertThat(nic.posted)
                .extracting(work -> work.has(IBV_SEND_INLINE))
                .containsExactly(true, false, false, false, false);
    }

    @Test
    void aRefusalIsBlamedOnTheRequestWhosePieceItWas() throws IOException {
        for (int piece = 4; piece < 7; piece++) {
            assertThat(new SendQueueTest().outcomesOfFailure(piece, IBV_WC_REM_ACCESS_ERR))
                    .containsExactly(DONE, REFUSED, UNSENT, UNSENT);
        }
    }

    @Test
    void aWriteThatWasPostedBehindARefusedReadMayHaveLanded() throws IOException {
        add(WRITE, scattered(1));
        add(READ, scattered(2));
        add(WRITE, scattered(1));
        add(READ, scattered(1));
        add(WRITE, scattered(DEPTH));
        add(WRITE, scattered(1));
        assertThat(failAt(3, IBV_WC_REM_ACCESS_ERR)).containsExactly(DONE, REFUSED, LOST, UNSENT, LOST, UNSENT);
    }

    @Test
    void nothingBehindARefusedWriteHasLanded() throws IOException {
        add(READ, scattered(1));
        add(WRITE, scattered(1));
        add(READ, scattered(1));
        add(WRITE, scattered(1));
        assertThat(failAt(1, IBV_WC_REM_ACCESS_ERR)).containsExactly(DONE, REFUSED, UNSENT, UNSENT);
    }

    @Test
    void aBrokenLinkLosesWhatWasPostedAndNothingElse() throws IOException {
        assertThat(outcomesOfFailure(5, RETRIES_EXCEEDED)).containsExactly(LOST, LOST, LOST, UNSENT);
    }

    @Test
    void hasNoRoomBeyondItsWindow() throws IOException {
        for (int i = 0; i < SendQueue.MAX_REQUESTS; i++) {
            add(READ, scattered(1));
        }
        assertThat(queue.add(request(READ, scattered(1)))).isFalse();
        run();
        assertThat(queue.add(request(READ, scattered(1)))).isTrue();
    }

    /** The third request overflows the NIC's queue, so the fourth never reaches it. */
    private List<Outcome> outcomesOfFailure(int workRequest, int status) throws IOException {
        for (int pieces : new int[] {3, 3, DEPTH, 1}) {
            add(WRITE, scattered(pieces));
        }
        return failAt(workRequest, status);
    }

    private List<Outcome> failAt(int workRequest, int status) throws IOException {
        nic.failAt(workRequest, status);
        queue.start();
        while (!queue.isDrained()) {
            assertThat(queue.reap()).isTrue();
        }
        assertThatThrownBy(queue::checkSuccess).hasMessage("status " + status);
        queue.reportAll((_, outcome) -> outcomes.add(outcome));
        return outcomes;
    }

    private void run() throws IOException {
        do {
            queue.start();
        } while (queue.reap());
        queue.reportDone((_, outcome) -> outcomes.add(outcome));
    }

    private void add(Direction direction, Pieces remote) {
        assertThat(queue.add(request(direction, remote))).isTrue();
    }

    private static Pieces scattered(int pieces) {
        return Bytes.grid(0, 8, pieces, 16);
    }

    private static Part request(Direction direction, Pieces remote) {
        Buffer buffer = new Buffer(MemorySegment.ofAddress(LOCAL), new MemoryRegion.Local(1, null, null));
        long bytes = remote.byteSize();
        return new Part(
                direction, buffer, Bytes.run(0, bytes), new MemoryRegion.Remote(REMOTE, 2), remote, 0, bytes, 1);
    }
}
