package io.viceroy.internal.session;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import io.viceroy.internal.export.Exported;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Known bytes that a node exports while peers try their paths to it, so that no user's memory is read or pinned for that.
 * Thread-safe.
 */
public final class Sample {
    /** Enough to be striped. */
    private static final int WORDS = 2 << 20;

    /** Odd, so that no two words are equal. */
    private static final long STEP = 0x9E37_79B9_7F4A_7C15L;

    private static final ValueLayout.OfLong WORD = JAVA_LONG_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);

    private record Open(LocalTensor tensor, Exported export) {}

    private final Memory memory;
    private final Function<LocalTensor, Exported> exporter;
    private @Nullable Open open;
    private int users;

    public Sample(Memory memory, Function<LocalTensor, Exported> exporter) {
        this.memory = memory;
        this.exporter = exporter;
    }

    public static boolean isIn(MemorySegment bytes) {
        return LongStream.range(0, bytes.byteSize() / Long.BYTES).allMatch(i -> bytes.getAtIndex(WORD, i) == i * STEP);
    }

    /** Begins a use. May block. */
    synchronized RemoteTensor acquire() {
        if (open == null) {
            LocalTensor tensor = memory.allocateInternal(Layout.of(DType.U8, (long) WORDS * Long.BYTES));
            try {
                MemorySegment bytes = tensor.region().segment();
                LongStream.range(0, WORDS).forEach(i -> bytes.setAtIndex(WORD, i, i * STEP));
                open = new Open(tensor, exporter.apply(tensor));
            } catch (RuntimeException e) {
                tensor.close();
                throw e;
            }
        }
        users++;
        return open.export.handle();
    }

    /** Ends a use. May block. */
    synchronized void release() {
        Open last = open;
        if (--users == 0 && last != null) {
            open = null;
            last.export.letGo();
            Futures.onEnd(last.export.gone(), (_, _) -> Thread.startVirtualThread(last.tensor::close));
        }
    }
}
