package io.viceroy.internal.engine;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.Shaped;
import java.util.Arrays;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A checked read whose destination has another dtype than its source. Null rows mean all, in order.
 */
@SuppressWarnings("ArrayRecordComponent") // Reads are never compared.
record CastRead(
        RemoteTensor source, long @Nullable [] sourceRows, LocalTensor destination, long @Nullable [] destinationRows) {
    /** Returns how the elements lie in a buffer when they have arrived. */
    Layout arriving() {
        long[] shape = source.shape();
        if (sourceRows != null) {
            shape[0] = sourceRows.length;
        }
        return Layout.of(source.dtype(), shape);
    }

    /** Hands over reads of 1 to {@code maxBytes} bytes that together make this one. */
    void cut(long maxBytes, Consumer<CastRead> steps) {
        Layout all = arriving();
        if (all.byteSize() == 0) {
            return;
        }
        if (all.byteSize() <= maxBytes) {
            steps.accept(this);
            return;
        }
        long rows = all.size(0);
        long rowsPerStep = maxBytes / (all.byteSize() / rows);
        for (long row = 0; row < rows; row += Math.max(1, rowsPerStep)) {
            if (rowsPerStep == 0) {
                new CastRead(
                                row(source, sourceRows, row),
                                null,
                                (LocalTensor) row(destination, destinationRows, row),
                                null)
                        .cut(maxBytes, steps);
            } else {
                long end = Math.min(rows, row + rowsPerStep);
                steps.accept(new CastRead(
                        sourceRows == null ? source.slice(0, row, end) : source,
                        range(sourceRows, row, end),
                        destinationRows == null ? (LocalTensor) destination.slice(0, row, end) : destination,
                        range(destinationRows, row, end)));
            }
        }
    }

    private static <T> T row(Shaped<T> tensor, long @Nullable [] rows, long position) {
        return tensor.select(0, rows == null ? position : rows[(int) position]);
    }

    private static long @Nullable [] range(long @Nullable [] rows, long from, long to) {
        return rows == null ? null : Arrays.copyOfRange(rows, (int) from, (int) to);
    }
}
