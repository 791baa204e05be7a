package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.VersionedTensor;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Where the rows of one global tensor lie. They form bands, and the same ranks hold all rows of a band. Immutable. */
final class RowMap {
    /** @param view the tile, in the source's memory */
    record Replica(RowSource source, VersionedTensor view) {}

    /**
     * What a gather takes from one tile.
     *
     * @param replicas empty if no known rank holds the tile
     * @param rows counted from the tile's first
     * @param destinationRows null for all, in order
     */
    @SuppressWarnings("ArrayRecordComponent") // Parts are never compared.
    record Part(
            Shard box, List<Replica> replicas, long[] rows, Tensor destination, long @Nullable [] destinationRows) {}

    private record HeldTile(Shard box, List<Replica> replicas) {}

    private final String tensor;
    private final Shard whole;
    private final long rowBytes;
    private final long[] bandStarts;
    private final List<List<HeldTile>> bands = new ArrayList<>();

    /** @param sources by the ranks that the holders name */
    RowMap(String tensor, List<Tiling.Holder> holders, List<RowSource> sources) {
        Shard any = holders.getFirst().shard();
        this.tensor = tensor;
        this.whole = Shard.whole(any.dtype(), any.globalShape());
        long rowBits = Arrays.stream(whole.shape()).skip(1).reduce(whole.dtype().bits(), Math::multiplyExact);
        if (whole.rank() == 0 || rowBits % Byte.SIZE != 0) {
            throw misuse("'%s' is %s, which has no rows of whole bytes".formatted(tensor, whole.global()));
        }
        this.rowBytes = rowBits / Byte.SIZE;
        // Tiles are cut across the first dimension before any other, so they come band by band.
        List<Tile> tiles = Tile.covering(whole, holders);
        this.bandStarts =
                tiles.stream().mapToLong(tile -> tile.box().start(0)).distinct().toArray();
        Arrays.stream(bandStarts).forEach(_ -> bands.add(new ArrayList<>()));
        for (Tile tile : tiles) {
            List<Replica> replicas = tile.replicas().stream()
                    .map(holder -> replica(sources.get(holder.rank()), holder.shard(), tile.box()))
                    .toList();
            bands.get(bandOf(tile.box().start(0))).add(new HeldTile(tile.box(), replicas));
        }
    }

    private Replica replica(RowSource source, Shard held, Shard box) {
        Holding<VersionedTensor> holding = source.rank().publisher().holding();
        return new Replica(
                source, box.in(holding.tensors().apply(holding.sharding().localNameOf(tensor, held)), held));
    }

    private int bandOf(long id) {
        int found = Arrays.binarySearch(bandStarts, id);
        return found >= 0 ? found : -found - 2;
    }

    /** Checks a gather, and splits it among the tiles that have its rows. */
    List<Part> split(long[] ids, Tensor destination) {
        checkIds(ids);
        Tensor rows = asRows(destination, ids.length);
        if (rowBytes == 0) {
            return List.of();
        }
        if (bands.size() == 1) {
            long[] all = ids.clone();
            List<Part> parts = new ArrayList<>(bands.getFirst().size());
            for (HeldTile tile : bands.getFirst()) {
                parts.add(new Part(tile.box, tile.replicas, all, columnsOf(rows, tile.box), null));
            }
            return ids.length == 0 ? List.of() : parts;
        }
        return splitAmongBands(ids, rows);
    }

    private List<Part> splitAmongBands(long[] ids, Tensor rows) {
        int[] bandsOfIds = new int[ids.length];
        int[] counts = new int[bands.size()];
        for (int position = 0; position < ids.length; position++) {
            bandsOfIds[position] = bandOf(ids[position]);
            counts[bandsOfIds[position]]++;
        }
        List<Part> parts = new ArrayList<>();
        long[][] sourceRows = new long[bands.size()][];
        long[][] positions = new long[bands.size()][];
        for (int band = 0; band < bands.size(); band++) {
            if (counts[band] > 0) {
                sourceRows[band] = new long[counts[band]];
                positions[band] = new long[counts[band]];
                long[] scattered = counts[band] == ids.length ? null : positions[band];
                for (HeldTile tile : bands.get(band)) {
                    parts.add(
                            new Part(tile.box, tile.replicas, sourceRows[band], columnsOf(rows, tile.box), scattered));
                }
            }
        }
        for (int position = ids.length - 1; position >= 0; position--) {
            int band = bandsOfIds[position];
            int place = --counts[band];
            sourceRows[band][place] = ids[position] - bandStarts[band];
            positions[band][place] = position;
        }
        return parts;
    }

    private void checkIds(long[] ids) {
        long rowCount = whole.size(0);
        for (int position = 0; position < ids.length; position++) {
            if (ids[position] < 0 || ids[position] >= rowCount) {
                throw misuse("the id %d, at position %d, is not a row of '%s', which is %s"
                        .formatted(ids[position], position, tensor, whole.global()));
            }
        }
    }

    private Tensor asRows(Tensor destination, int count) {
        long[] shape = whole.shape();
        shape[0] = count;
        LocalTensor local = LocalTensor.ofAnyNode(destination, "destination");
        boolean casts = local.castsFrom(whole.dtype());
        if ((casts || destination.dtype() == whole.dtype()) && Arrays.equals(destination.shape(), shape)) {
            return destination;
        }
        if (destination.dtype() == DType.U8
                && destination.layout().rank() == 1
                && destination.byteSize() == count * rowBytes
                && !local.asksForMissingCastFrom(whole.dtype())) {
            return destination.reshape(whole.dtype(), shape);
        }
        throw misuse("the rows of '%s' are %s%s (%d bytes), but the destination is %s%s"
                .formatted(
                        tensor,
                        whole.dtype(),
                        Arrays.toString(shape),
                        count * rowBytes,
                        destination.layout(),
                        local.castHint(whole.dtype())));
    }

    private Tensor columnsOf(Tensor rows, Shard box) {
        Tensor view = rows;
        for (int dimension = 1; dimension < box.rank(); dimension++) {
            if (box.size(dimension) != whole.size(dimension)) {
                view = view.slice(dimension, box.start(dimension), box.end(dimension));
            }
        }
        return view;
    }
}
