package io.viceroy.internal.file;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.ReadableByteChannel;

/** Reads exact numbers of bytes. */
public final class Streams {
    /** How much one system call moves. A {@link ByteBuffer} ends at 2 GiB, and heap memory is staged as a whole. */
    public static final int CHUNK_BYTES = 8 << 20;

    private Streams() {}

    /** Returns the next bytes, as a little-endian buffer over an array. */
    public static ByteBuffer next(InputStream in, int count) throws IOException {
        byte[] bytes = in.readNBytes(count);
        if (bytes.length < count) {
            throw new EOFException();
        }
        return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    public static void fill(ReadableByteChannel in, MemorySegment memory) throws IOException {
        for (long at = 0; at < memory.byteSize(); ) {
            long bytes = Math.min(CHUNK_BYTES, memory.byteSize() - at);
            int count = in.read(memory.asSlice(at, bytes).asByteBuffer());
            if (count < 0) {
                throw new EOFException();
            }
            at += count;
        }
    }

    /** Reads past bytes. {@link InputStream#skipNBytes} may trust an archive's claim that the bytes exist. */
    public static void discard(InputStream in, long count) throws IOException {
        byte[] scratch = new byte[(int) Math.min(count, 64 << 10)];
        for (long left = count; left > 0; ) {
            int read = in.read(scratch, 0, (int) Math.min(left, scratch.length));
            if (read < 0) {
                throw new EOFException();
            }
            left -= read;
        }
    }

    /** Checks that a header and its data are the whole file, so that a false header cannot cause an allocation. */
    public static void checkSize(long dataOffset, long dataBytes, long fileBytes) throws IOException {
        long spare = fileBytes - dataOffset - dataBytes;
        if (dataBytes > fileBytes - dataOffset) {
            throw FileErrors.truncated(dataOffset + Math.min(dataBytes, Long.MAX_VALUE - dataOffset), fileBytes);
        }
        if (spare > 0) {
            throw new IOException("it ends with " + spare + " bytes that belong to no tensor");
        }
    }
}
