package io.viceroy.internal.delta;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.delta.RemoteLog.Span;
import io.viceroy.wire.DType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Optional;

/** Some patches that a reader has taken from a log, side by side in one array. */
final class FetchedPatches {
    private final IdentityHashMap<Chunk, Integer> starts = new IdentityHashMap<>();
    private final byte[] bytes;

    private FetchedPatches(List<Chunk> inOrder) {
        int length = 0;
        for (Chunk chunk : inOrder) {
            starts.put(chunk, length);
            length += chunk.patchLength();
        }
        bytes = new byte[length + Long.BYTES];
    }

    /** Reads the patches of some chunks, those that are neighbours in one piece. Returns nothing if the log is gone. */
    static Optional<FetchedPatches> read(RemoteLog.Reads log, Ring ring, List<Chunk> chunks) {
        List<Chunk> inOrder = chunks.stream()
                .sorted(Comparator.comparingLong(Chunk::patchStart))
                .toList();
        List<Span> spans = new ArrayList<>();
        inOrder.forEach(
                chunk -> ring.spans(chunk.patchStart(), chunk.patchLength()).forEach(span -> join(spans, span)));
        FetchedPatches patches = new FetchedPatches(inOrder);
        return spans.isEmpty() || log.read(spans, patches.bytes) ? Optional.of(patches) : Optional.empty();
    }

    private static void join(List<Span> spans, Span next) {
        if (!spans.isEmpty() && spans.getLast().start() + spans.getLast().length() == next.start()) {
            Span last = spans.removeLast();
            spans.add(new Span(last.start(), last.length() + next.length()));
        } else if (next.length() > 0) {
            spans.add(next);
        }
    }

    /** Returns false if the patch is malformed. */
    boolean apply(Chunk chunk, ChunkBuffer buffer, DType dtype) {
        return Patches.apply(
                bytes, startOf(chunk), chunk.patchLength(), buffer.bytes(), buffer.length(), Patches.unitShift(dtype));
    }

    byte[] copyOf(Chunk chunk) {
        return Arrays.copyOfRange(bytes, startOf(chunk), startOf(chunk) + chunk.patchLength());
    }

    private int startOf(Chunk chunk) {
        return requireNonNull(starts.get(chunk));
    }
}
