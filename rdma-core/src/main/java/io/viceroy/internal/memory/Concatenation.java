package io.viceroy.internal.memory;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.memory.region.Region;
import java.util.ArrayList;
import java.util.List;

/** Copies between one tensor and a list of others, on any devices. Everything is checked before a byte moves. */
final class Concatenation {
    private Concatenation() {}

    /** @param joins whether the pieces are copied into the whole, and not out of it */
    static void copy(LocalTensor whole, List<LocalTensor> pieces, boolean joins) {
        long bytes = pieces.stream().mapToLong(LocalTensor::byteSize).sum();
        if (bytes != whole.byteSize()) {
            throw misuse("%s has %d bytes, but the pieces have %d".formatted(whole, whole.byteSize(), bytes));
        }
        holding(joins ? List.of(whole) : pieces, joins ? pieces : List.of(whole), () -> {
            if (pieces.stream().anyMatch(piece -> CopyOverlap.between(whole, piece))) {
                throughScratch(whole, pieces, joins);
            } else {
                directly(whole, pieces, joins);
            }
        });
    }

    /** Runs a copy, during which no tensor is freed and the destinations stay writable. */
    static void holding(List<LocalTensor> destinations, List<LocalTensor> sources, Runnable copy) {
        int writesBegun = 0;
        List<Region> held = new ArrayList<>(destinations.size() + sources.size());
        try {
            for (; writesBegun < destinations.size(); writesBegun++) {
                destinations.get(writesBegun).beginWrite();
            }
            destinations.forEach(destination -> hold(destination, held));
            sources.forEach(source -> hold(source, held));
            FileFaults.guard(held.stream().anyMatch(Region::isFile), copy);
        } finally {
            while (writesBegun > 0) {
                destinations.get(--writesBegun).endWrite();
            }
            held.forEach(Region::release);
        }
    }

    private static void throughScratch(LocalTensor whole, List<LocalTensor> pieces, boolean joins) {
        try (LocalTensor scratch = whole.scratch()) {
            copy(scratch, joins ? pieces : List.of(whole), true);
            copy(scratch, joins ? List.of(whole) : pieces, false);
        }
    }

    private static void directly(LocalTensor whole, List<LocalTensor> pieces, boolean joins) {
        DeviceCopies.Side all = DeviceCopies.Side.of(whole.region(), whole.layout());
        for (LocalTensor piece : pieces) {
            DeviceCopies.Side part = DeviceCopies.Side.of(piece.region(), piece.layout());
            DeviceCopies.copy(joins ? part : all, joins ? all : part, piece.byteSize());
        }
    }

    private static void hold(LocalTensor tensor, List<Region> held) {
        tensor.region().retain();
        held.add(tensor.region());
        DeviceCopies.check(tensor.region().device());
    }
}
