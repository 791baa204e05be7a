package io.viceroy.internal.shape;

import io.viceroy.wire.Shaped;
import java.util.ArrayList;
import java.util.List;

/** Cuts a tensor into views that each fit in a buffer. */
public final class Parts {
    private Parts() {}

    /** Returns views of 1 to {@code maxBytes} bytes whose bytes, one after another, are the tensor's in row-major order. */
    public static <T extends Shaped<T>> List<T> of(T tensor, long maxBytes) {
        List<T> parts = new ArrayList<>();
        cut(tensor, maxBytes, parts);
        return parts;
    }

    private static <T extends Shaped<T>> void cut(T tensor, long maxBytes, List<T> parts) {
        if (tensor.byteSize() == 0) {
            return;
        }
        if (tensor.byteSize() <= maxBytes) {
            parts.add(tensor);
            return;
        }
        T whole = tensor.layout().isContiguous() ? tensor.bytes() : tensor;
        long rows = whole.layout().size(0);
        long rowsPerPart = maxBytes / (whole.byteSize() / rows);
        for (long row = 0; row < rows; row += Math.max(1, rowsPerPart)) {
            if (rowsPerPart == 0) {
                cut(whole.select(0, row), maxBytes, parts);
            } else {
                parts.add(whole.slice(0, row, Math.min(rows, row + rowsPerPart)));
            }
        }
    }
}
