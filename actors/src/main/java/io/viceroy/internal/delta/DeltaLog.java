package io.viceroy.internal.delta;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.lang.invoke.VarHandle;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;

/**
 * The exported memory in which a publisher or a relay keeps the deltas of its last few steps. It is allocated once, so a step
 * registers and attaches nothing, and new steps push the oldest out. Thread-safe.
 */
final class DeltaLog {
    /** Room for eight steps in which 2% of BF16 weights change. */
    private static final int VERSION_BYTES_PER_PATCH_BYTE = 8;

    private static final int VERSION_BYTES_PER_INDEX_BYTE = 256;
    private static final int INDEX_BYTES_PER_TENSOR = 256;
    private static final int LEAST_INDEX_BYTES = 16 << 10;

    /** A step that is being written. Once a later one has begun, it takes nothing more. */
    final class Step {
        private final LogHeader.Step listed;
        private final long patchStart = patchEnd;

        private Step(long from, long to) {
            listed = new LogHeader.Step(from, to, indexEnd);
        }

        /** Adds a chunk, which readers see after the next {@link #show}. Returns false if the step can take no more. */
        boolean add(Chunk chunk, byte[] patch) {
            return append(this, chunk, patch);
        }

        void show(int mark) {
            raiseMark(this, mark);
        }
    }

    private final Tensor memory;
    private final RemoteTensor handle;
    private final Counters counters;
    private final Ring index;
    private final Ring patches;
    private final ArrayDeque<Step> steps = new ArrayDeque<>();
    private long indexEnd;
    private long patchEnd;
    private int mark;
    private boolean isClosed;

    DeltaLog(Deltas node, long versionBytes, int tensors) {
        long indexBytes = LEAST_INDEX_BYTES
                + versionBytes / VERSION_BYTES_PER_INDEX_BYTE
                + Math.min(tensors, versionBytes / Chunk.MIN_BYTES / VERSION_BYTES_PER_PATCH_BYTE)
                        * INDEX_BYTES_PER_TENSOR;
        LogHeader empty = new LogHeader(indexBytes, 0, 0, List.of());
        LocalTensor allocated = node.memory()
                .allocate(Layout.of(
                        DType.U8, LogHeader.BYTES + indexBytes + 1 + versionBytes / VERSION_BYTES_PER_PATCH_BYTE));
        memory = allocated;
        counters = node.counters();
        index = empty.index();
        patches = empty.patches(memory.byteSize());
        try {
            writeHeader();
            handle = node.export().apply(allocated);
        } catch (RuntimeException e) {
            memory.close();
            throw e;
        }
        counters.add(Counter.DELTA_BYTES, memory.byteSize());
    }

    RemoteTensor handle() {
        return handle;
    }

    synchronized Step begin(long from, long to, int firstMark) {
        if (steps.size() == LogHeader.MAX_STEPS) {
            steps.removeFirst();
        }
        steps.addLast(new Step(from, to));
        raiseMark(steps.getLast(), firstMark);
        return steps.getLast();
    }

    /** Forgets all steps, whose numbers another run may use again. */
    synchronized void clear() {
        steps.clear();
    }

    private synchronized boolean append(Step step, Chunk chunk, byte[] patch) {
        byte[] entry = chunk.at(patchEnd).encode();
        Predicate<Step> survives = kept -> indexEnd + entry.length - kept.listed.indexStart() <= index.capacity()
                && patchEnd + patch.length - kept.patchStart <= patches.capacity();
        if (!isWritable(step) || !survives.test(step)) {
            return false;
        }
        if (steps.removeIf(survives.negate())) {
            writeHeader();
        }
        write(patches, patchEnd, patch);
        write(index, indexEnd, entry);
        patchEnd += patch.length;
        indexEnd += entry.length;
        return true;
    }

    private synchronized void raiseMark(Step step, int raised) {
        if (isWritable(step)) {
            mark = raised;
            writeHeader();
        }
    }

    private boolean isWritable(Step step) {
        return !isClosed && step.equals(steps.peekLast());
    }

    private void write(Ring ring, long position, byte[] bytes) {
        int written = 0;
        for (RemoteLog.Span span : ring.spans(position, bytes.length)) {
            memory.bytes(span.start(), span.length())
                    .copyFrom(Arrays.copyOfRange(bytes, written, written + span.length()));
            written += span.length();
        }
    }

    private void writeHeader() {
        LogHeader header = new LogHeader(
                index.capacity(),
                indexEnd,
                mark,
                steps.stream().map(step -> step.listed).toList());
        VarHandle.releaseFence();
        memory.bytes(0, LogHeader.BYTES).copyFrom(header.encode());
    }

    /** Does not block, as a frozen reader may hold the export. */
    synchronized CompletableFuture<?> free() {
        if (!isClosed) {
            isClosed = true;
            counters.add(Counter.DELTA_BYTES, -memory.byteSize());
        }
        return CompletableFuture.runAsync(memory::close, Thread::startVirtualThread);
    }
}
