package io.viceroy.internal.memory;

import static io.viceroy.internal.runtime.Failures.misuse;

import io.viceroy.internal.memory.Copies.ArrayType;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;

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
    public Device device() {
        DeviceMemory device = region.device();
        return device == null ? Device.HOST : device.device();
    }

    @Override
    public long address() {
        if (region.kind() == MemoryKind.HEAP) {
            throw misuse("a Java array has no address");
        }
        return using(() -> region.segment().address() + byteOffset());
    }

    @Override
    public void awaitStream(long stream) {
        onDevice(device -> device.awaitStream(stream, memory.timeout()));
    }

    @Override
    public void acquire() {
        onDevice(DeviceMemory::acquire);
    }

    private void onDevice(Consumer<DeviceMemory> action) {
        DeviceMemory device = region.device();
        use(() -> {
            if (device != null) {
                action.accept(device);
            }
        });
    }

    @Override
    public MemorySegment segment() {
        if (region.device() != null) {
            throw misuse(
                    "the host cannot touch " + region.device() + ": copy the tensor, or give its address to a kernel");
        }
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
        if (region.device() != null) {
            return using(() -> Shadows.element(region, layout, index, Elements::getDouble));
        }
        region.acquire();
        try {
            return Elements.getDouble(region.segment(), layout, index);
        } finally {
            region.release();
        }
    }

    @Override
    public void setDouble(double value, long... index) {
        set(index, (bytes, shown, at) -> {
            Elements.setDouble(bytes, shown, at, value);
            return true;
        });
    }

    @Override
    public long getLong(long... index) {
        if (region.device() != null) {
            return using(() -> Shadows.element(region, layout, index, Elements::getLong));
        }
        region.acquire();
        try {
            return Elements.getLong(region.segment(), layout, index);
        } finally {
            region.release();
        }
    }

    @Override
    public void setLong(long value, long... index) {
        set(index, (bytes, shown, at) -> {
            Elements.setLong(bytes, shown, at, value);
            return true;
        });
    }

    @Override
    public void copyTo(byte[] destination) {
        read((bytes, shown) -> Copies.toArray(bytes, shown, ArrayType.BYTE, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyTo(short[] destination) {
        read((bytes, shown) -> Copies.toArray(bytes, shown, ArrayType.SHORT, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyTo(int[] destination) {
        read((bytes, shown) -> Copies.toArray(bytes, shown, ArrayType.INT, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyTo(long[] destination) {
        read((bytes, shown) -> Copies.toArray(bytes, shown, ArrayType.LONG, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyTo(float[] destination) {
        read((bytes, shown) -> Copies.toFloats(bytes, shown, destination));
    }

    @Override
    public void copyTo(double[] destination) {
        read((bytes, shown) -> Copies.toArray(bytes, shown, ArrayType.DOUBLE, MemorySegment.ofArray(destination)));
    }

    @Override
    public void copyFrom(byte[] source) {
        write((bytes, shown) -> Copies.fromArray(bytes, shown, ArrayType.BYTE, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(short[] source) {
        write((bytes, shown) -> Copies.fromArray(bytes, shown, ArrayType.SHORT, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(int[] source) {
        write((bytes, shown) -> Copies.fromArray(bytes, shown, ArrayType.INT, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(long[] source) {
        write((bytes, shown) -> Copies.fromArray(bytes, shown, ArrayType.LONG, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(float[] source) {
        write((bytes, shown) -> Copies.fromFloats(bytes, shown, source));
    }

    @Override
    public void copyFrom(double[] source) {
        write((bytes, shown) -> Copies.fromArray(bytes, shown, ArrayType.DOUBLE, MemorySegment.ofArray(source)));
    }

    @Override
    public void copyFrom(Tensor source) {
        LocalTensor other = ofAnyNode(source, "source");
        Copies.checkAlike(other.layout, layout);
        if (region.device() != null || other.region.device() != null) {
            Concatenation.copy(this, List.of(other), true);
        } else {
            other.read((from, _) -> write((to, _) -> Copies.between(from, other.layout, to, layout)));
        }
    }

    @Override
    public void copyFrom(List<? extends Tensor> pieces) {
        Concatenation.copy(this, ofAnyNode(pieces), true);
    }

    @Override
    public void copyTo(List<? extends Tensor> pieces) {
        Concatenation.copy(this, ofAnyNode(pieces), false);
    }

    private static List<LocalTensor> ofAnyNode(List<? extends Tensor> pieces) {
        return pieces.stream().map(piece -> ofAnyNode(piece, "piece")).toList();
    }

    private static LocalTensor ofAnyNode(Tensor tensor, String role) {
        if (Objects.requireNonNull(tensor, role) instanceof LocalTensor local) {
            return local;
        }
        throw misuse("the " + role + " was not allocated or wrapped by a node");
    }

    private void set(long[] index, Shadows.ElementAction<Boolean> action) {
        checkWritable();
        region.acquire();
        try {
            Boolean _ = region.device() == null
                    ? action.apply(region.segment(), layout, index)
                    : Shadows.element(region, layout, index, action);
        } finally {
            region.release();
        }
    }

    private void read(BiConsumer<MemorySegment, Layout> action) {
        region.acquire();
        try {
            if (region.device() == null) {
                action.accept(region.segment(), layout);
            } else {
                Shadows.read(region, layout, action);
            }
        } finally {
            region.release();
        }
    }

    private void write(BiConsumer<MemorySegment, Layout> action) {
        checkWritable();
        if (region.device() == null) {
            read(action);
        } else {
            use(() -> Shadows.write(region, layout, action));
        }
    }

    void checkWritable() {
        if (region.segment().isReadOnly()) {
            throw misuse(layout + " wraps read-only memory");
        }
    }

    private void use(Runnable action) {
        region.acquire();
        try {
            action.run();
        } finally {
            region.release();
        }
    }

    private <T> T using(Supplier<T> action) {
        region.acquire();
        try {
            return action.get();
        } finally {
            region.release();
        }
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
