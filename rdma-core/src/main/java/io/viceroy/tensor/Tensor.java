package io.viceroy.tensor;

import io.viceroy.wire.Shaped;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * A tensor or a plain buffer in this process, or a view of one. Any thread may use it. Transfers do not lock it: order
 * your own reads and writes of its elements against them.
 *
 * <p>Closing a tensor frees it at once. One that is never closed is freed some time after nothing refers to it or to a
 * view of it, unless it is exported, or Viceroy allocated it and its address, segment or buffer has been taken.
 *
 * <p>Wrong indexes and sizes throw a {@link io.viceroy.wire.ViceroyException} of the kind {@code MISUSE}, and use after
 * {@link #close} one of the kind {@code CLOSED}. Only Viceroy implements this interface, and it may grow.
 */
public interface Tensor extends Shaped<Tensor>, AutoCloseable {
    /** Returns where the bytes live. A view has its tensor's device. */
    Device device();

    /** Returns the address of the first element, for a kernel or a native library. It is valid until the tensor is closed. */
    long address();

    /**
     * Waits until the work that is now queued on a CUDA stream has ended. Transfers and copies know nothing of kernels, so
     * call this before one touches what a kernel uses. For a host tensor it does nothing.
     *
     * @param stream a {@code CUstream} or {@code cudaStream_t} of any context, or 0 for the default one
     * @throws io.viceroy.wire.ViceroyException of the kind {@code TIMEOUT} after the node's timeout, or {@code MISUSE}
     *     if the stream is being captured into a graph, or the memory is another vendor's
     */
    void awaitStream(long stream);

    /** Makes the bytes of every transfer into this tensor that has succeeded visible to kernels that are launched later. */
    void acquire();

    /**
     * Returns a contiguous host tensor's bytes. If Viceroy allocated them, the segment throws once the tensor is closed.
     */
    MemorySegment segment();

    /** Returns {@link #segment} as a little-endian buffer. It holds under 2 GiB: slice a larger tensor first. */
    ByteBuffer byteBuffer();

    /** Returns an element of any real dtype, given one index for each dimension. */
    double getDouble(long... index);

    /**
     * Sets an element of a floating-point dtype, rounding to the nearest, ties to even. A value that is too large
     * becomes infinite; NaN in a dtype without infinities; and the largest number in {@code F4} and {@code F6}, which
     * refuse NaN. Those two pack their elements from the lowest bit up, so threads must not set neighbours at once.
     */
    void setDouble(double value, long... index);

    /** Returns an element of an integer dtype or {@code BOOL}. {@code U64} gives its bits. */
    long getLong(long... index);

    /** Sets an element of an integer dtype or {@code BOOL} to a value in its range. */
    void setLong(long value, long... index);

    /** Copies the bytes of the elements, of any dtype, in row-major order into an array of just that size. */
    void copyTo(byte[] destination);

    /** Copies the bits of 16-bit elements in row-major order. */
    void copyTo(short[] destination);

    /** Copies {@code I32} or {@code U32} elements in row-major order. */
    void copyTo(int[] destination);

    /** Copies {@code I64} or {@code U64} elements in row-major order. */
    void copyTo(long[] destination);

    /** Copies {@code F32} elements, or widens narrower floating-point ones such as {@code BF16} and {@code F16}. */
    void copyTo(float[] destination);

    /** Copies {@code F64} elements in row-major order. */
    void copyTo(double[] destination);

    /** The reverse of {@link #copyTo(byte[])}. */
    void copyFrom(byte[] source);

    /** The reverse of {@link #copyTo(short[])}. */
    void copyFrom(short[] source);

    /** The reverse of {@link #copyTo(int[])}. */
    void copyFrom(int[] source);

    /** The reverse of {@link #copyTo(long[])}. */
    void copyFrom(long[] source);

    /** The reverse of {@link #copyTo(float[])}, rounding to the nearest where the dtype is narrower. */
    void copyFrom(float[] source);

    /** The reverse of {@link #copyTo(double[])}. */
    void copyFrom(double[] source);

    /**
     * Copies the elements of a tensor with the same shape, and the same dtype unless this is a {@link #casting} view. If the
     * two may overlap, it uses a temporary copy.
     */
    void copyFrom(Tensor source);

    /**
     * Returns a view of all of this tensor that also takes other floating-point dtypes. As the destination of {@link
     * #copyFrom(Tensor)}, of a read or of a gather, it has the elements cast as PyTorch would, through a small buffer. So
     * have its own views. There are casts among {@code F64}, {@code F32}, {@code F16}, {@code BF16} and the {@code F8} kinds.
     *
     * {@snippet :
     * half.casting().copyFrom(single);
     * }
     */
    Tensor casting();

    /**
     * Fills this tensor with the bytes of some others, one after another, each in row-major order. They may have any dtypes
     * and lie on any devices, and may overlap this one. Unless their sizes add up to this one's, nothing is copied.
     */
    void copyFrom(List<? extends Tensor> pieces);

    /** The reverse of {@link #copyFrom(List)}. */
    void copyTo(List<? extends Tensor> pieces);

    /**
     * Ends the tensor's transfers, drops its exports, and returns once nothing can touch its memory. Then allocated
     * memory has been freed, and wrapped memory is the caller's again. Closing twice is fine. Closing a view does
     * nothing: only the tensor that was allocated or wrapped owns the memory.
     *
     * @throws io.viceroy.wire.ViceroyException of the kind {@code TIMEOUT} if a frozen peer still holds the memory,
     *     which is then freed when that peer lets go or dies
     */
    @Override
    void close();
}
