package io.viceroy.internal.engine;

import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.WriteLease;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.signal.SignalBody;
import io.viceroy.internal.transport.Direction;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What to move between one local and one remote tensor, checked as far as the handle allows. */
public final class Copy {
    final Pieces local = new Pieces();
    final Pieces remote = new Pieces();
    Direction direction = Direction.READ;
    long byteSize;
    private @Nullable Region region;
    private @Nullable RemoteTensor handle;
    private @Nullable WriteLease lease;
    private @Nullable CastRead cast;
    private @Nullable SignalBody signal;

    /** Sets and checks the copy. Each side is a whole view, or some of its rows. */
    public Copy set(
            Direction direction,
            LocalTensor tensor,
            long @Nullable [] localRows,
            RemoteTensor handle,
            long @Nullable [] remoteRows) {
        this.direction = direction;
        this.region = tensor.region();
        this.handle = handle;
        this.lease = direction == Direction.READ ? tensor.lease() : null;
        if (direction == Direction.WRITE && handle.access() != Access.READ_WRITE) {
            throw withPeerAndBuffer(readOnly());
        }
        if (direction == Direction.READ && tensor.region().segment().isReadOnly()) {
            throw misuse("the local tensor is read-only memory");
        }
        byteSize = describe(remote, handle.layout(), remoteRows);
        long localBytes = describe(local, tensor.layout(), localRows);
        boolean casts = direction == Direction.READ && tensor.castsFrom(handle.dtype());
        boolean fits = casts
                ? haveOneShape(tensor.layout(), localRows, handle.layout(), remoteRows)
                : localBytes == byteSize && match(tensor.layout(), localRows, handle.layout(), remoteRows);
        if (!fits || (direction == Direction.READ && tensor.asksForMissingCastFrom(handle.dtype()))) {
            throw misuse("the remote side is %s (%d bytes), but the local side is %s (%d bytes)%s"
                    .formatted(
                            words(handle.layout(), remoteRows),
                            byteSize,
                            words(tensor.layout(), localRows),
                            localBytes,
                            direction == Direction.READ ? tensor.castHint(handle.dtype()) : ""));
        }
        cast = casts ? new CastRead(handle, rowsOf(remote), tensor, rowsOf(local)) : null;
        return this;
    }

    /** Makes this a signal for good, and returns its body for the caller to set. */
    SignalBody setSignal(RemoteTensor handle, long offset, Region standIn) {
        this.direction = Direction.WRITE;
        this.region = standIn;
        this.handle = handle;
        byteSize = Long.BYTES;
        local.setRun(0, Long.BYTES);
        remote.setRun(offset, Long.BYTES);
        if (signal == null) {
            signal = new SignalBody();
        }
        return signal;
    }

    @Nullable
    SignalBody signal() {
        return signal;
    }

    /** Returns the indexes as they were checked. */
    private static long @Nullable [] rowsOf(Pieces pieces) {
        return pieces.isIndexed()
                ? IntStream.range(0, (int) pieces.count(pieces.rank() - 1))
                        .mapToLong(pieces::row)
                        .toArray()
                : null;
    }

    /** Returns the read, if it casts. Such a copy is run by {@link Casts}, and never by a lane. */
    @Nullable
    CastRead cast() {
        return cast;
    }

    /** Forgets the tensors and the indexes, so that a copy that is kept for reuse keeps no array alive. */
    void clear() {
        region = null;
        handle = null;
        lease = null;
        cast = null;
        local.clear();
        remote.clear();
    }

    /** Takes a use of the local tensor, unless it is closed or may no longer be written. */
    boolean tryRetain() {
        if (!region().tryRetain()) {
            return false;
        }
        if (lease != null && !lease.tryBeginWrite()) {
            region().release();
            return false;
        }
        return true;
    }

    ViceroyException whyNotRetained() {
        return withPeerAndBuffer(lease != null && lease.hasEnded() ? lease.endedError() : Region.closedError());
    }

    void release() {
        if (lease != null) {
            lease.endWrite();
        }
        region().release();
    }

    Region region() {
        return Objects.requireNonNull(region);
    }

    RemoteTensor handle() {
        return Objects.requireNonNull(handle);
    }

    /** Returns the size of the spans that are adjacent on both sides. The shapes match, so it divides the other run. */
    long pieceBytes() {
        return Math.min(local.runBytes(), remote.runBytes());
    }

    long pieceCount() {
        return byteSize == 0 || (local.rank() == 0 && remote.rank() == 0) ? 1 : byteSize / pieceBytes();
    }

    ViceroyException withPeerAndBuffer(ViceroyException failure) {
        return FailureDetails.at(failure, handle().owner(), handle().name());
    }

    static ViceroyException readOnly() {
        return new ViceroyException(Kind.REFUSED, "either the export or this node's token is read-only");
    }

    private long describe(Pieces pieces, Layout layout, long @Nullable [] rows) {
        if (rows == null) {
            pieces.set(layout);
            return layout.byteSize();
        }
        if (layout.rank() == 0) {
            throw misuse("a scalar has no rows");
        }
        long size = layout.size(0);
        if (size > 1 && !(isWholeBytes(layout, layout.stride(0)) && layout.byteSize() % size == 0)) {
            throw misuse("the rows of " + layout + " do not begin and end at whole bytes");
        }
        pieces.set(layout, rows);
        for (int position = 0; position < rows.length; position++) {
            long row = pieces.row(position);
            if (row < 0 || row >= size) {
                throw misuse("the index %d, at position %d, is not a row of %s".formatted(row, position, layout));
            }
        }
        try {
            return pieces.byteSize();
        } catch (ArithmeticException e) {
            throw misuse("%d rows of %s are too large to address".formatted(rows.length, layout));
        }
    }

    private static boolean isWholeBytes(Layout layout, long elements) {
        return elements * layout.dtype().bits() % Byte.SIZE == 0;
    }

    static boolean match(Layout one, long @Nullable [] oneRows, Layout other, long @Nullable [] otherRows) {
        if (isPlainBuffer(one) || isPlainBuffer(other)) {
            return true;
        }
        return one.dtype() == other.dtype() && haveOneShape(one, oneRows, other, otherRows);
    }

    private static boolean haveOneShape(
            Layout one, long @Nullable [] oneRows, Layout other, long @Nullable [] otherRows) {
        if (one.rank() != other.rank()) {
            return false;
        }
        for (int dimension = 0; dimension < one.rank(); dimension++) {
            if (size(one, oneRows, dimension) != size(other, otherRows, dimension)) {
                return false;
            }
        }
        return true;
    }

    private static boolean isPlainBuffer(Layout layout) {
        return layout.dtype() == DType.U8 && layout.rank() == 1;
    }

    private static long size(Layout layout, long @Nullable [] rows, int dimension) {
        return dimension == 0 && rows != null ? rows.length : layout.size(dimension);
    }

    private static String words(Layout layout, long @Nullable [] rows) {
        long[] shape = new long[layout.rank()];
        Arrays.setAll(shape, dimension -> size(layout, rows, dimension));
        return layout.dtype() + Arrays.toString(shape);
    }

    private ViceroyException misuse(String reason) {
        return withPeerAndBuffer(new ViceroyException(Kind.MISUSE, reason));
    }
}
