package io.viceroy.internal.delta;

import static io.viceroy.fuzz.Parser.check;

import io.viceroy.fuzz.Parser;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.protocol.Edge;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Whole logs, for the fuzzer. A reader that is two versions behind is patched from each. What is then said to hold the newest
 * version must hold it, and all else must be as it was.
 */
public final class DeltaLogs implements Parser {
    private static final String NAME = "w";
    private static final Layout LAYOUT = Layout.of(DType.BF16, 8, 256);
    private static final Box WHOLE = new Box(new long[2], LAYOUT.shape());
    private static final UUID RUN = new UUID(1, 2);
    private static final int NEWEST = 2;

    private final Environment environment =
            new Environment(NodeConfig.of(NodeConfig.section(Map.of()), null).settings(), Runnable::run);
    private final Memory memory = new Memory(environment);
    private final List<short[]> versions = Stream.iterate(new short[(int) LAYOUT.elementCount()], DeltaLogs::step)
            .limit(NEWEST + 1)
            .toList();

    private static short[] step(short[] before) {
        Random random = new Random(Arrays.hashCode(before));
        short[] after = before.clone();
        random.ints(30, 0, after.length).forEach(index -> after[index] += (short) (random.nextGaussian() * 3));
        return after;
    }

    @Override
    public List<byte[]> seeds() {
        List<LocalTensor> slots = versions.stream()
                .map(version -> memory.wrap(MemorySegment.ofArray(version), LAYOUT))
                .toList();
        List<Tensor> logs = new ArrayList<>();
        DeltaMaker maker =
                new DeltaMaker(deltas(logs::add), RUN, slots, () -> SlotBox.Lister.WHOLE.partsOf(NAME, LAYOUT));
        Edge half = new Edge(List.of(8L, 256L), 1, 128);
        maker.answer(new Message.GetDeltas(0, RUN, true, -1, 1, List.of(half))).join();
        byte[] log = new byte[(int) logs.getFirst().byteSize()];
        for (int number = 0; number <= NEWEST; number++) {
            maker.committing(number, number);
            maker.startStep();
            do {
                logs.getFirst().copyTo(log);
            } while (number > 0
                    && LogHeader.decode(log, log.length)
                            .filter(header -> header.mark() == Fill.FULL)
                            .isEmpty());
        }
        logs.getFirst().copyTo(log);
        maker.close().join();
        slots.forEach(Tensor::close);
        return List.of(withNoRoomToSpare(log));
    }

    private static byte[] withNoRoomToSpare(byte[] log) {
        LogHeader header = LogHeader.decode(log, log.length).orElseThrow();
        Ring patches = header.patches(log.length);
        int indexBytes = (int) header.indexEnd();
        return ByteBuffer.allocate(LogHeader.BYTES + indexBytes + (int) patches.capacity())
                .put(new LogHeader(indexBytes, indexBytes, header.mark(), header.steps()).encode())
                .put(log, LogHeader.BYTES, indexBytes)
                .put(log, (int) patches.start(), (int) patches.capacity())
                .array();
    }

    private Deltas deltas(Consumer<Tensor> onExport) {
        return new Deltas(Deltas.Policy.AUTO, memory, environment.counters(), log -> {
            onExport.accept(log);
            return new RemoteTensor("owner:1", RUN, RUN, null, log.byteSize(), Access.READ, log.layout());
        });
    }

    /** Accepts a log that patches all of the reader. */
    @Override
    public boolean accepts(byte[] input) {
        byte[] log = input.clone();
        if (log.length >= LogHeader.BYTES) {
            // The fuzzer could not get past the header's checksum.
            BitWriter.WORDS.set(log, 0, LogHeader.checksumOf(log));
        }
        RemoteLog remote = new RemoteLog(RUN, log.length, (spans, into) -> read(log, spans, into), 0, NEWEST);
        int mark = remote.refresh();
        check(mark >= 0 && mark <= Fill.FULL, "a mark is in range");
        short[] found = versions.getFirst().clone();
        short[] expected = found.clone();
        try (Tensor reader = memory.wrap(MemorySegment.ofArray(found), LAYOUT);
                Tensor model = memory.wrap(MemorySegment.ofArray(expected), LAYOUT);
                Tensor newest = memory.wrap(MemorySegment.ofArray(versions.getLast()), LAYOUT)) {
            Patcher.Block block =
                    new Patcher.Block(NAME, LAYOUT.dtype(), new BlockGrid.Cut(0, WHOLE), WHOLE, reader, reader);
            new Patcher(deltas(_ -> {}), NEWEST, null)
                    .patch(List.of(block), List.of(remote))
                    .getFirst()
                    .forEach(box -> box.in(model, WHOLE).copyFrom(box.in(newest, WHOLE)));
        }
        check(Arrays.equals(found, expected), "just the patched boxes have changed, and to the newest version");
        return Arrays.equals(found, versions.getLast());
    }

    private static boolean read(byte[] log, List<RemoteLog.Span> spans, byte[] into) {
        ByteBuffer out = ByteBuffer.wrap(into);
        spans.forEach(span -> out.put(log, Math.toIntExact(span.start()), span.length()));
        return true;
    }
}
