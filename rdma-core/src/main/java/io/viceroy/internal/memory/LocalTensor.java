package io.viceroy.internal.memory;

import static io.viceroy.internal.runtime.Failures.misuse;

import io.viceroy.internal.memory.Copies.ArrayType;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Objects;
import java.util.function.Consumer;

/** A layout over a region. */
public final class LocalTensor implements Tensor {
    private final Memory memory;
    private final Region region;
    private final Layout layout;
    private final boolean ownsRegion;

    LocalTensor(Memory memory, Region region, Layout layout) {
        this(memory, region, layout, true);
    }

    private LocalTensor(Memory memory, Region region, Layout layout, boolean ownsRegion) {
        this.memory = memory;
        this.region = region;
        this.layout = layout;
        this.ownsRegion = ownsRegion;
    }

    /** Returns a user's tensor as one of this node's. Another node could not end its uses when it closes. */
    public static LocalTensor of(Tensor tensor, Memory memory) {
        if (Objects.requireNonNull(tensor, "tensor") instanceof LocalTensor local && local.memory.equals(memory)) {
            return local;
        }
        throw misuse("the tensor was allocated or wrapped by another node");
    }

    /** Throws if a user's tensor, of any node, is closed. */
    public static void checkOpen(Tensor tensor) {
        if (tensor instanceof LocalTensor local && local.region.isClosed()) {
            throw Region.closedError();
        }
    }

    public Region region() {
        return region;
    }

    /** Returns the position of the first element in the region. */
    public long byteOffset() {
        return layout.offset() * layout.dtype().bits() / Byte.SIZE;
    }

    @Override
    public Layout layout() {
        return layout;
    }

    @Override
    public Tensor view(Layout other) {
        long bytes = region.segment().byteSize();
        if (other.endByte() > bytes) {
            throw misuse("this view of %s ends at byte %d of %d".formatted(other, other.endByte(), bytes));
        }
        return new LocalTensor(memory, region, other, false);
    }

    @Override
    public MemorySegment segment() {
        if (!layout.isContiguous()) {
            throw misuse("this view of " + layout + " has gaps, so no segment shows it: copy it instead");
        }
        region.acquire();
        try {
            return region.view().asSlice(byteOffset(), layout.byteSize());
        } finally {
            region.release();
        }
    }

    @Override
    public ByteBuffer byteBuffer() {
        try {
            return segment().asByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
        } catch (UnsupportedOperationException | IllegalStateException e) {
            throw misuse(
                    "a ByteBuffer shows under 2 GiB, of native memory or of a byte array: " + layout + " is not that");
        }
    }

    @Override
    public double getDouble(long... index) {
        region.acquire();
        try {
            return Elements.getDouble(region.segment(), layout, index);
        } finally {
            region.release();
        }
    }

    @Override
    public void setDouble(double value, long... index) {
        write(bytes -> Elements.setDouble(bytes, layout, index, value));
    }

    @Override
    public long getLong(long... index) {
        region.acquire();
        try {
            return Elements.getLong(region.segment(), layout, index);
        } finally {
            region.release();
        }
    }

    @Override
    public void setLong(long value, long... index) {
        write(bytes -> Elements.setLong(bytes, layout, index, value));
    }

    @Override
    public void copyTo(byte[] destination) {
        read(bytes -> Copies.toArray(bytes, layout, ArrayType.BYTE, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyTo(short[] destination) {
        read(bytes -> Copies.toArray(bytes, layout, ArrayType.SHORT, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyTo(int[] destination) {
        read(bytes -> Copies.toArray(bytes, layout, ArrayType.INT, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyTo(long[] destination) {
        read(bytes -> Copies.toArray(bytes, layout, ArrayType.LONG, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyTo(float[] destination) {
        read(bytes -> Copies.toFloats(bytes, layout, destination));
    }

    @Override
    public void copyTo(double[] destination) {
        read(bytes -> Copies.toArray(bytes, layout, ArrayType.DOUBLE, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyFrom(byte[] source) {
        write(bytes -> Copies.fromArray(bytes, layout, ArrayType.BYTE, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(short[] source) {
        write(bytes -> Copies.fromArray(bytes, layout, ArrayType.SHORT, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(int[] source) {
        write(bytes -> Copies.fromArray(bytes, layout, ArrayType.INT, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(long[] source) {
        write(bytes -> Copies.fromArray(bytes, layout, ArrayType.LONG, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(float[] source) {
        write(bytes -> Copies.fromFloats(bytes, layout, source));
    }

    @Override
    public void copyFrom(double[] source) {
        write(bytes -> Copies.fromArray(bytes, layout, ArrayType.DOUBLE, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(Tensor source) {
        if (!(Objects.requireNonNull(source, "source") instanceof LocalTensor other)) {
            throw misuse("the source was not allocated or wrapped by a node");
        }
        other.read(from -> write(to -> Copies.between(from, other.layout, to, layout)));
    }

    private void read(Consumer<MemorySegment> action) {
        region.acquire();
        try {
            action.accept(region.segment());
        } finally {
            region.release();
        }
    }

    private void write(Consumer<MemorySegment> action) {
        if (region.segment().isReadOnly()) {
            throw misuse(layout + " wraps read-only memory");
        }
        read(action);
    }

    @Override
    public void close() {
        if (ownsRegion) {
            memory.close(region);
        }
    }

    @Override
    public String toString() {
        return layout.toString();
    }
}
