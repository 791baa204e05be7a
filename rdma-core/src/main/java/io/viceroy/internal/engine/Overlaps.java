package io.viceroy.internal.engine;

import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.FilePosition;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.memory.region.RegionSlice;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Direction;
import io.viceroy.wire.RemoteTensor;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.PriorityQueue;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Refuses a transfer that would overwrite bytes of this node which it also takes as its source. Its pieces move in no
 * fixed order, so the result would be a mixture. Views that only interleave, such as two columns, are fine.
 */
public final class Overlaps {
    /** Finds the node's own memory behind a handle. */
    public interface OwnExports {
        OwnExports NONE = _ -> null;

        @Nullable
        RegionSlice memoryOf(RemoteTensor handle);
    }

    /** @param start where the memory begins: its address, or its position in its file */
    private record Side(int part, RegionSlice memory, long start, Pieces pieces, boolean isDestination) {
        Side(int part, RegionSlice memory, Pieces pieces, boolean isDestination) {
            this(part, memory, memory.segment().address(), pieces, isDestination);
        }

        MemorySegment segment() {
            return memory.segment();
        }

        boolean isFile() {
            return memory.region().isFile();
        }

        Side inFile() {
            long offset =
                    memory.offsetInFile(Objects.requireNonNull(memory.region().filePosition()));
            return new Side(part, memory, offset, pieces, isDestination);
        }
    }

    private record Walk(Side side, AscendingRuns runs) {}

    private record Clash(int sourcePart, int destinationPart) {}

    private static final Object NATIVE_MEMORY = new Object();

    private final List<Copy> copies;
    private final boolean isBatch;
    private final List<Side> sources = new ArrayList<>();
    private final List<Side> destinations = new ArrayList<>();

    private Overlaps(List<Copy> copies, boolean isBatch) {
        this.copies = copies;
        this.isBatch = isBatch;
    }

    /** Says quickly, and without allocating, whether two pieces of memory can have a byte in common. */
    static boolean arePossible(Region local, @Nullable RegionSlice exported) {
        return exported != null
                && (intersect(local.segment(), exported.segment()) || areOneFile(local, exported.region()));
    }

    private static boolean intersect(MemorySegment one, MemorySegment other) {
        return one.asOverlappingSlice(other).isPresent();
    }

    private static boolean areOneFile(Region one, Region other) {
        if (!one.isFile() || !other.isFile() || one.equals(other)) {
            return false;
        }
        FilePosition here = one.filePosition();
        FilePosition there = other.filePosition();
        return here != null && there != null && here.file().equals(there.file());
    }

    /** @throws io.viceroy.wire.ViceroyException of the kind {@code MISUSE} */
    static void refuse(List<Copy> copies, boolean isBatch, OwnExports exports) {
        Overlaps overlaps = new Overlaps(copies, isBatch);
        for (int part = 0; part < copies.size(); part++) {
            overlaps.add(part, exports.memoryOf(copies.get(part).handle()));
        }
        if (!overlaps.sources.isEmpty() && !overlaps.destinations.isEmpty()) {
            overlaps.byAddressSpace().values().forEach(overlaps::check);
        }
    }

    private void add(int part, @Nullable RegionSlice exported) {
        Copy copy = copies.get(part);
        if (copy.byteSize == 0) {
            return;
        }
        boolean isRead = copy.direction == Direction.READ;
        Side local = new Side(part, RegionSlice.of(copy.region()), copy.local, isRead);
        // A handle that claims more than its export has is refused later, for that.
        if (exported == null || exported.segment().byteSize() != copy.handle().exportByteSize()) {
            (isRead ? destinations : sources).add(local);
            return;
        }
        Side remote = new Side(part, exported, copy.remote, !isRead);
        sources.add(isRead ? remote : local);
        // A copy onto itself changes nothing. An all-gather has one, for the rank's own shard.
        if (copy.cast() != null || !areTheSameBytes(local, remote, copy.byteSize)) {
            destinations.add(isRead ? local : remote);
        }
    }

    private static boolean areTheSameBytes(Side one, Side other, long bytes) {
        if (!intersect(one.segment(), other.segment())) {
            if (!areOneFile(one.memory.region(), other.memory.region())) {
                return false;
            }
            one = one.inFile();
            other = other.inFile();
        }
        Cursor here = new Cursor().start(one.pieces, 0, bytes);
        Cursor there = new Cursor().start(other.pieces, 0, bytes);
        while (here.remaining() > 0 && one.start + here.offset() == other.start + there.offset()) {
            long step = Math.min(here.span(), there.span());
            here.advance(step);
            there.advance(step);
        }
        return here.remaining() == 0;
    }

    /** Groups the sides whose positions can be compared: those of native memory, of each Java array and of each file. */
    private Map<Object, List<Side>> byAddressSpace() {
        Map<Object, List<Side>> spaces = new HashMap<>();
        for (Side destination : destinations) {
            spaces.computeIfAbsent(addressSpace(destination.segment()), _ -> new ArrayList<>())
                    .add(destination);
        }
        for (Side source : sources) {
            List<Side> space = spaces.get(addressSpace(source.segment()));
            if (space != null) {
                space.add(source);
            }
        }
        if (sources.stream().anyMatch(Side::isFile) && destinations.stream().anyMatch(Side::isFile)) {
            Stream.concat(sources.stream(), destinations.stream()).forEach(side -> addToItsFile(side, spaces));
        }
        return spaces;
    }

    private static void addToItsFile(Side side, Map<Object, List<Side>> spaces) {
        FilePosition position = side.memory.region().filePosition();
        // A write to a private mapping changes no other mapping.
        if (position != null && (position.isShared() || !side.isDestination)) {
            spaces.computeIfAbsent(position.file(), _ -> new ArrayList<>()).add(side.inFile());
        }
    }

    private Object addressSpace(MemorySegment memory) {
        if (memory.isNative()) {
            return NATIVE_MEMORY;
        }
        // A read-only segment hides its array, but a destination that overlaps it has the same one.
        return memory.heapBase()
                .or(() -> destinations.stream()
                        .filter(destination -> intersect(destination.segment(), memory))
                        .findAny()
                        .flatMap(destination -> destination.segment().heapBase()))
                .orElse(memory);
    }

    private void check(List<Side> sides) {
        // Most sides are of different tensors, and then their pieces need not be looked at.
        if (sweep(sides, side -> new Pieces().setRun(0, side.segment().byteSize())) != null) {
            Clash clash = sweep(sides, Side::pieces);
            if (clash != null) {
                throw misuse(clash);
            }
        }
    }

    /** Goes over the runs of all sides by their addresses, and tracks where the sources and the destinations end. */
    private static @Nullable Clash sweep(List<Side> sides, Function<Side, Pieces> pieces) {
        PriorityQueue<Walk> walks = new PriorityQueue<>(Comparator.comparingLong(walk -> walk.runs.start()));
        sides.forEach(side -> walks.add(new Walk(side, new AscendingRuns(side.start, pieces.apply(side)))));
        FurthestEnd read = new FurthestEnd();
        FurthestEnd written = new FurthestEnd();
        for (Walk walk = walks.poll(); walk != null; walk = walks.poll()) {
            Side side = walk.side;
            if (walk.runs.start() < (side.isDestination ? read : written).end) {
                return side.isDestination ? new Clash(read.part, side.part) : new Clash(side.part, written.part);
            }
            (side.isDestination ? written : read).extend(walk.runs.end(), side.part);
            // A side that ends before the next one starts can overlap nothing more.
            Walk next = walks.peek();
            if (next != null && walk.runs.lastEnd() > next.runs.start() && walk.runs.advance()) {
                walks.add(walk);
            }
        }
        return null;
    }

    private static final class FurthestEnd {
        long end = Long.MIN_VALUE;
        int part;

        void extend(long runEnd, int runPart) {
            if (runEnd > end) {
                end = runEnd;
                part = runPart;
            }
        }
    }

    private RuntimeException misuse(Clash clash) {
        String what = isBatch
                ? "the destination of part %d overlaps the source of part %d"
                        .formatted(clash.destinationPart, clash.sourcePart)
                : "the destination overlaps the source";
        return copies.get(clash.destinationPart)
                .withPeerAndBuffer(Failures.misuse(what + " in this node's memory: go through a separate tensor"));
    }
}
