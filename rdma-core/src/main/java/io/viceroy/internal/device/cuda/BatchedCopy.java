package io.viceroy.internal.device.cuda;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.device.cuda.Cu.MemcpyAttributes;
import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.ToLongFunction;

/** Queues spans that lie anywhere in one call, or one by one before CUDA 12.8. Used by one thread, in a context. */
final class BatchedCopy {
    private static final int MOST_SPANS = 4096;

    /** The form of CUDA 12.8, which later drivers keep under this name. That of 13.0 has a suffix. */
    private static final String NAME = "cuMemcpyBatchAsync";

    private static final NativeFunction FUNCTION = new NativeFunction(
            _ -> Optional.of(Cu.LIBRARY.function(NAME)),
            NAME,
            NativeFunction.Failure.NEVER,
            FunctionDescriptor.of(
                    JAVA_INT, ADDRESS, ADDRESS, ADDRESS, JAVA_LONG, ADDRESS, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG));

    private record Span(long to, long from, long bytes) {}

    private final long stream;
    private final TreeMap<Long, Span> byDestination = new TreeMap<>();

    BatchedCopy(long stream) {
        this.stream = stream;
    }

    /** The spans of a batch land in any order, so one that overwrites another starts the next batch. */
    void add(long to, long from, long bytes) {
        Map.Entry<Long, Span> below = byDestination.lowerEntry(to + bytes);
        if (byDestination.size() == MOST_SPANS || (below != null && below.getKey() + below.getValue().bytes > to)) {
            queue();
        }
        byDestination.put(to, new Span(to, from, bytes));
    }

    void queue() {
        if (byDestination.size() < 2 || !Cu.LIBRARY.has(NAME) || !queueTogether()) {
            byDestination.values().forEach(span -> Cu.call("cuMemcpyAsync", span.to, span.from, span.bytes, stream));
        }
        byDestination.clear();
    }

    private boolean queueTogether() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = MemcpyAttributes.STRUCT.allocate(arena);
            MemcpyAttributes.SRC_ACCESS_ORDER.set(attributes, Cu.CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
            MemorySegment firstWithAttributes = arena.allocateFrom(JAVA_LONG, 0);
            MemorySegment failedSpan = arena.allocate(JAVA_LONG);
            long status = FUNCTION.call(
                    column(arena, Span::to),
                    column(arena, Span::from),
                    column(arena, Span::bytes),
                    (long) byDestination.size(),
                    attributes,
                    firstWithAttributes,
                    1L,
                    failedSpan,
                    stream);
            return Cu.isAccepted(NAME, (int) status);
        } catch (NativeException e) {
            throw Failures.typed(e, Kind.REFUSED);
        }
    }

    private MemorySegment column(Arena arena, ToLongFunction<Span> member) {
        return arena.allocateFrom(
                JAVA_LONG, byDestination.values().stream().mapToLong(member).toArray());
    }
}
