package io.viceroy.internal.delta;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.protocol.Edge;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class DeltaMakerTest {
    private static final UUID RUN = new UUID(1, 2);
    private static final Layout LAYOUT = Layout.of(DType.BF16, 8, 256);
    private static final Message.GetDeltas REQUEST = new Message.GetDeltas(0, RUN, true, -1, 1, List.of());

    private final Environment environment =
            new Environment(NodeConfig.of(NodeConfig.section(Map.of()), null).settings(), Runnable::run);
    private final Memory memory = new Memory(environment);

    @Test
    void aLogForWhichThereIsNoRoomIsTriedOnceForEachCommit() {
        AtomicInteger tries = new AtomicInteger();
        Deltas node = new Deltas(Deltas.Policy.AUTO, memory, environment.counters(), _ -> {
            tries.incrementAndGet();
            throw new ViceroyException(Kind.OUT_OF_RESOURCES, "no room");
        });
        try (LocalTensor slot = memory.allocate(LAYOUT)) {
            DeltaMaker maker =
                    new DeltaMaker(node, RUN, List.of(slot), () -> SlotBox.Lister.WHOLE.partsOf("w", LAYOUT));
            for (int commits = 1; commits <= 2; commits++) {
                maker.committing(0, commits);
                for (int reader = 0; reader < 3; reader++) {
                    assertThat(maker.answer(REQUEST).join()).isEmpty();
                }
                assertThat(tries).hasValue(commits);
            }
        }
    }

    /** The encoder reads the slots where they lie, so they may be overwritten and freed under it. */
    @Test
    void aStepWhoseSlotsAreOverwrittenAndFreedVouchesForNoMixture() {
        Layout layout = Layout.of(DType.U8, 4 << 20);
        Box whole = new Box(new long[1], layout.shape());
        for (int round = 0; round < 20; round++) {
            List<LocalTensor> slots = List.of(memory.allocate(layout), memory.allocate(layout));
            CompletableFuture<LocalTensor> exported = new CompletableFuture<>();
            Deltas node = new Deltas(Deltas.Policy.AUTO, memory, environment.counters(), log -> {
                exported.complete(log);
                return new RemoteTensor("owner:1", RUN, RUN, null, log.byteSize(), Access.READ, log.layout());
            });
            DeltaMaker maker = new DeltaMaker(node, RUN, slots, () -> SlotBox.Lister.WHOLE.partsOf("w", layout));
            assertThat(maker.answer(REQUEST).join()).isPresent();
            maker.committing(0, 0);
            maker.committing(1, 1);
            maker.startStep();
            RemoteLog log = readerOf(exported.resultNow());
            while (log.refresh() == 0) {
                Thread.onSpinWait();
            }

            maker.emptied(1);
            for (long at = 0; at < layout.byteSize(); at += 4096) {
                slots.getLast().setLong(1, at);
            }
            slots.forEach(LocalTensor::close);

            while (log.refresh() < Fill.FULL) {
                Thread.onSpinWait();
            }
            byte[] found = new byte[(int) layout.byteSize()];
            try (LocalTensor reader = memory.wrap(MemorySegment.ofArray(found), layout)) {
                List<Patcher.Block> blocks = BlockGrid.cut(layout, whole, BlockGrid.LEAST_BLOCK_BYTES).stream()
                        .map(cut -> new Patcher.Block("w", DType.U8, cut, whole, reader, reader))
                        .toList();
                new Patcher(node, 1, null).patch(blocks, List.of(log));
            }
            assertThat(Arrays.mismatch(found, new byte[found.length])).isNegative();
            maker.close().join();
        }
    }

    private static RemoteLog readerOf(LocalTensor log) {
        RemoteLog.Reads reads = (spans, into) -> {
            ByteBuffer out = ByteBuffer.wrap(into);
            spans.forEach(span -> out.put(
                    log.region().segment().asSlice(span.start(), span.length()).asByteBuffer()));
            return true;
        };
        return new RemoteLog(RUN, log.byteSize(), reads, 0, 1);
    }

    /** A publisher keeps many thousands of its readers' edges. */
    @Test
    void anEdgeHasNoMoreDimensionsThanATensor() {
        assertThat(new Edge(Collections.nCopies(64, 1L), 0, 0).shape()).hasSize(64);
        assertThatIllegalArgumentException().isThrownBy(() -> new Edge(Collections.nCopies(65, 1L), 0, 0));
    }
}
