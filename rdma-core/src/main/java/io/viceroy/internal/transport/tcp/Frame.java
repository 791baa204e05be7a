package io.viceroy.internal.transport.tcp;

import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.signal.SignalBody;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Request;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * A request on a data connection. It describes the owner's side compactly, and is little-endian:
 *
 * <pre>
 * u8 operation, u8 dimensions, u16 rows, i32 index, i64 secret, i64 base, i64 run, i64 from, i64 length,
 * i64 operand, i64 desired
 * for each dimension, innermost first:  i64 count, i64 stride
 * if there are rows:                    i64 stride, then an i64 index for each
 * for a write:                          the bytes
 * </pre>
 *
 * The owner answers in order with a status. If a read is {@link #OK}, its bytes follow and then a second status, since
 * the key may be revoked halfway. From there on the bytes are zeros.
 *
 * <p>A signal is a header alone, whose base is the offset of an atomic's word. Its answer is a status and an i64, which
 * is what an atomic found. A signal that is {@link #REFUSED} has had no effect.
 *
 * <p>The header, and the statuses of a long read, are padded to a cache line. The kernel's copy into a socket runs at
 * half speed on some processors when a few bytes ahead of it have shifted its destination.
 */
final class Frame {
    static final int HEADER_BYTES = 64;
    static final int MAX_STATUS_BYTES = 64;
    static final int SIGNAL_ANSWER_BYTES = 1 + Long.BYTES;
    static final int MAX_LENGTH = 1 << 20;
    static final int MAX_ROWS = 4096;
    static final byte OK = 1;
    static final byte REFUSED = 2;

    private static final byte READ = 1;
    private static final byte WRITE = 2;
    private static final byte NOTIFICATION = 3;
    private static final byte FETCH_AND_ADD = 4;
    private static final byte COMPARE_AND_SWAP = 5;
    private static final int LONG_READ_BYTES = 32 << 10;
    private static final byte[] ZEROS = new byte[MAX_STATUS_BYTES];

    final Pieces pieces = new Pieces();
    final SignalBody signal = new SignalBody();
    boolean isSignal;
    Direction direction = Direction.READ;
    int index;
    long secret;
    long from;
    long length;

    /** Returns a bound on what {@link #encode} writes. */
    static int mostBytes(Request request) {
        Pieces remote = request.remote();
        return bytes(remote.rank(), remote.isIndexed() ? request.pieces() : 0);
    }

    private static int bytes(int dimensions, int rows) {
        return HEADER_BYTES + 2 * Long.BYTES * dimensions + (rows == 0 ? 0 : Long.BYTES * (1 + rows));
    }

    static void encode(Request request, TcpChannel.Key key, ByteBuffer out) {
        Pieces remote = request.remote();
        int dimensions = remote.rank();
        long from = request.remoteFrom();
        int firstRow = 0;
        int rows = 0;
        if (remote.isIndexed()) {
            // Only the indexes that this request touches travel.
            long rowBytes = remote.rowBytes();
            dimensions--;
            firstRow = (int) (from / rowBytes);
            from %= rowBytes;
            rows = (int) Math.ceilDiv(from + request.length(), rowBytes);
        }
        SignalBody signal = request.signal();
        out.put(operationOf(request))
                .put((byte) dimensions)
                .putShort((short) rows)
                .putInt(key.index())
                .putLong(key.secret())
                .putLong(remote.base())
                .putLong(remote.runBytes())
                .putLong(from)
                .putLong(request.length())
                .putLong(signal == null ? 0 : signal.operand())
                .putLong(signal == null ? 0 : signal.desired());
        for (int dimension = 0; dimension < dimensions; dimension++) {
            out.putLong(remote.count(dimension)).putLong(remote.strideBytes(dimension));
        }
        if (rows > 0) {
            out.putLong(remote.strideBytes(dimensions));
            for (int row = firstRow; row < firstRow + rows; row++) {
                out.putLong(remote.row(row));
            }
        }
    }

    private static byte operationOf(Request request) {
        SignalBody signal = request.signal();
        if (signal == null) {
            return request.direction() == Direction.READ ? READ : WRITE;
        }
        return switch (signal.kind()) {
            case NOTIFICATION -> NOTIFICATION;
            case FETCH_AND_ADD -> FETCH_AND_ADD;
            case COMPARE_AND_SWAP -> COMPARE_AND_SWAP;
        };
    }

    /** Returns the size, without a write's bytes, of the frame whose header is next in the buffer. */
    static int bytesOfNext(ByteBuffer in) throws ProtocolException {
        int dimensions = Byte.toUnsignedInt(in.get(in.position() + 1));
        int rows = Short.toUnsignedInt(in.getShort(in.position() + 2));
        if (dimensions > Protocol.MAX_DIMENSIONS || rows > MAX_ROWS) {
            throw new ProtocolException("a request has %d dimensions and %d rows".formatted(dimensions, rows));
        }
        return bytes(dimensions, rows);
    }

    /**
     * Takes {@link #bytesOfNext} bytes. The range that they describe must still be checked against an export, by {@link
     * #fitsIn}.
     */
    void decode(ByteBuffer in) throws ProtocolException {
        byte operation = in.get();
        SignalKind kind = switch (operation) {
            case READ, WRITE -> null;
            case NOTIFICATION -> SignalKind.NOTIFICATION;
            case FETCH_AND_ADD -> SignalKind.FETCH_AND_ADD;
            case COMPARE_AND_SWAP -> SignalKind.COMPARE_AND_SWAP;
            default -> throw new ProtocolException("a request is neither a read, a write nor a signal");
        };
        isSignal = kind != null;
        direction = operation == READ ? Direction.READ : Direction.WRITE;
        int dimensions = Byte.toUnsignedInt(in.get());
        int rows = Short.toUnsignedInt(in.getShort());
        index = in.getInt();
        secret = in.getLong();
        pieces.setRun(in.getLong(), in.getLong());
        from = in.getLong();
        length = in.getLong();
        signal.set(kind == null ? SignalKind.NOTIFICATION : kind, in.getLong(), in.getLong());
        if (length < 1 || length > MAX_LENGTH) {
            throw new ProtocolException("a request is for " + length + " bytes");
        }
        for (int dimension = 0; dimension < dimensions; dimension++) {
            pieces.addDimension(in.getLong(), in.getLong());
        }
        if (rows > 0) {
            long[] indexes = pieces.addRows(rows, in.getLong());
            for (int row = 0; row < rows; row++) {
                indexes[row] = in.getLong();
            }
        }
    }

    static int statusBytes(Direction direction, long length) {
        return direction == Direction.READ && length >= LONG_READ_BYTES ? MAX_STATUS_BYTES : 1;
    }

    void putStatus(byte status, ByteBuffer out) {
        out.put(status).put(ZEROS, 0, statusBytes(direction, length) - 1);
    }

    void putSignalAnswer(ByteBuffer out) {
        out.put(signal.isApplied() ? OK : REFUSED).putLong(signal.isApplied() ? signal.found() : 0);
    }

    boolean fitsIn(long memoryBytes) {
        return pieces.fitsIn(memoryBytes) && from >= 0 && from <= pieces.byteSize() - length;
    }
}
