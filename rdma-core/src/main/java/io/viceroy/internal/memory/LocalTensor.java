package io.viceroy.internal.memory;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Objects.requireNonNull;

import io.viceroy.internal.memory.Copies.ArrayType;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.number.Cast;
import io.viceroy.internal.memory.number.Elements;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A layout over a region. */
public final class LocalTensor implements Tensor {
    private final Memory memory;
    private final Region region;
    private final Layout layout;
    private final boolean ownsRegion;
    private final @Nullable WriteLease lease;
    private final boolean isCasting;

    LocalTensor(Memory memory, Region region, Layout layout) {
        this(memory, region, layout, true, null, false);
    }

    private LocalTensor(
            Memory memory,
            Region region,
            Layout layout,
            boolean ownsRegion,
            @Nullable WriteLease lease,
            boolean isCasting) {
        this.memory = memory;
        this.region = region;
        this.layout = layout;
        this.ownsRegion = ownsRegion;
        this.lease = lease;
        this.isCasting = isCasting;
    }

    /** Returns a user's tensor as one of this node's. Another node could not end its uses when it closes. */
    public static LocalTensor of(Tensor tensor, Memory memory) {
        if (requireNonNull(tensor, "tensor") instanceof LocalTensor local && local.memory.equals(memory)) {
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

    /** Returns a view that may be written only while a lease lasts. So may the views of that view. */
    public LocalTensor under(WriteLease lease) {
        return new LocalTensor(memory, region, layout, false, lease, isCasting);
    }

    /** Returns a view whose closing closes this tensor. */
    public LocalTensor owningView(Layout other) {
        return new LocalTensor(memory, region, view(other).layout(), ownsRegion, lease, isCasting);
    }

    public @Nullable WriteLease lease() {
        return lease;
    }

    /** Returns a tensor of the host with this one's dtype and shape, which the caller closes. */
    LocalTensor scratch() {
        return memory.allocateInternal(Layout.of(dtype(), shape()));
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
        if (requireNonNull(other, "layout").endByte() > bytes) {
            throw misuse("this view of %s ends at byte %d of %d".formatted(other, other.endByte(), bytes));
        }
        return new LocalTensor(memory, region, other, false, lease, isCasting);
    }

    @Override
    public Tensor casting() {
        return new LocalTensor(memory, region, layout, false, lease, true);
    }

    /** Returns whether elements of this dtype are cast on their way into this view. */
    public boolean castsFrom(DType source) {
        return isCasting && Cast.exists(source, dtype());
    }

    /** Returns whether this view asks for a cast that does not exist. Plain bytes would then pass for cast elements. */
    public boolean asksForMissingCastFrom(DType source) {
        return isCasting && Cast.takes(source) && !Cast.takes(dtype());
    }

    /** Returns an ending for the message about a source that does not fit, which says what a cast would need. */
    public String castHint(DType source) {
        if (!isCasting) {
            return Cast.hint(source, dtype(), "destination.casting()");
        }
        return source == dtype() || castsFrom(source) ? "" : " (a cast needs a floating-point dtype on both sides)";
    }

    /** Fills some rows, or with null all, from as many elements of a dtype that this view {@linkplain #castsFrom casts}. */
    public void castRows(LocalTensor source, long @Nullable [] rows) {
        CastCopies.copy(source, this, rows);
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
        return using(() -> {
            memory.handOut(region);
            return region.segment().address() + byteOffset();
        });
    }

    @Override
    public void awaitStream(long stream) {
        onDevice(device -> device.awaitStream(stream, memory.timeout()));
    }

    /** Waits for the work that is now queued on any stream of the tensor's device. */
    public void awaitAllStreams() {
        onDevice(device -> device.awaitAllStreams(memory.timeout()));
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
        checkHasSegment();
        return using(() -> {
            memory.handOut(region);
            return (lease == null ? region.view() : lease.view()).asSlice(byteOffset(), layout.byteSize());
        });
    }

    void checkHasSegment() {
        if (region.device() != null) {
            throw misuse(
                    "the host cannot touch " + region.device() + ": copy the tensor, or give its address to a kernel");
        }
        if (!layout.isContiguous()) {
            throw misuse("this view of " + layout + " has gaps, so no segment shows it: copy it instead");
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
        return element(index, Elements::getDouble);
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
        return element(index, Elements::getLong);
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
        toArray(ArrayType.BYTE, MemorySegment.ofArray(requireNonNull(destination, "destination")));
    }

    @Override
    public void copyTo(short[] destination) {
        toArray(ArrayType.SHORT, MemorySegment.ofArray(requireNonNull(destination, "destination")));
    }

    @Override
    public void copyTo(int[] destination) {
        toArray(ArrayType.INT, MemorySegment.ofArray(requireNonNull(destination, "destination")));
    }

    @Override
    public void copyTo(long[] destination) {
        toArray(ArrayType.LONG, MemorySegment.ofArray(requireNonNull(destination, "destination")));
    }

    @Override
    public void copyTo(float[] destination) {
        read(
                MemorySegment.ofArray(requireNonNull(destination, "destination")),
                (bytes, shown) -> Copies.toFloats(bytes, shown, destination));
    }

    @Override
    public void copyTo(double[] destination) {
        toArray(ArrayType.DOUBLE, MemorySegment.ofArray(requireNonNull(destination, "destination")));
    }

    @Override
    public void copyFrom(byte[] source) {
        fromArray(ArrayType.BYTE, MemorySegment.ofArray(requireNonNull(source, "source")));
    }

    @Override
    public void copyFrom(short[] source) {
        fromArray(ArrayType.SHORT, MemorySegment.ofArray(requireNonNull(source, "source")));
    }

    @Override
    public void copyFrom(int[] source) {
        fromArray(ArrayType.INT, MemorySegment.ofArray(requireNonNull(source, "source")));
    }

    @Override
    public void copyFrom(long[] source) {
        fromArray(ArrayType.LONG, MemorySegment.ofArray(requireNonNull(source, "source")));
    }

    @Override
    public void copyFrom(float[] source) {
        write(
                MemorySegment.ofArray(requireNonNull(source, "source")),
                (bytes, shown) -> Copies.fromFloats(bytes, shown, source));
    }

    @Override
    public void copyFrom(double[] source) {
        fromArray(ArrayType.DOUBLE, MemorySegment.ofArray(requireNonNull(source, "source")));
    }

    @Override
    public void copyFrom(Tensor source) {
        LocalTensor other = ofAnyNode(source, "source");
        boolean casts = castsFrom(other.dtype());
        if ((other.dtype() != dtype() && !casts) || !Arrays.equals(other.shape(), shape())) {
            throw misuse("cannot copy " + other + " into " + this + castHint(other.dtype()));
        }
        if (casts) {
            castRows(other, null);
        } else {
            Concatenation.copy(this, List.of(other), true);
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
        return requireNonNull(pieces, "pieces").stream()
                .map(piece -> ofAnyNode(piece, "piece"))
                .toList();
    }

    public static LocalTensor ofAnyNode(Tensor tensor, String role) {
        if (requireNonNull(tensor, role) instanceof LocalTensor local) {
            return local;
        }
        throw misuse("the " + role + " was not allocated or wrapped by a node");
    }

    private void set(long[] index, ScratchCopies.ElementAction<Boolean> action) {
        beginWrite();
        try {
            Boolean _ = element(index, action);
        } finally {
            endWrite();
        }
    }

    private <T> T element(long[] index, ScratchCopies.ElementAction<T> action) {
        requireNonNull(index, "index");
        return using(() -> region.device() == null
                ? action.apply(region.segment(), layout, index)
                : ScratchCopies.element(region, layout, index, action));
    }

    private void toArray(ArrayType type, MemorySegment array) {
        read(array, (bytes, shown) -> Copies.toArray(bytes, shown, type, array));
    }

    private void fromArray(ArrayType type, MemorySegment array) {
        write(array, (bytes, shown) -> Copies.fromArray(bytes, shown, type, array));
    }

    /** Runs an action that fills an array, on a copy of the elements if it cannot work on them in place. */
    private void read(MemorySegment array, BiConsumer<MemorySegment, Layout> action) {
        use(() -> {
            if (needsScratch(array)) {
                ScratchCopies.read(region, layout, action);
            } else {
                action.accept(region.segment(), layout);
            }
        });
    }

    /** The reverse of {@link #read}. */
    private void write(MemorySegment array, BiConsumer<MemorySegment, Layout> action) {
        beginWrite();
        try {
            use(() -> {
                if (needsScratch(array)) {
                    ScratchCopies.write(region, layout, action);
                } else {
                    action.accept(region.segment(), layout);
                }
            });
        } finally {
            endWrite();
        }
    }

    private boolean needsScratch(MemorySegment array) {
        return region.device() != null || (region.kind() == MemoryKind.HEAP && CopyOverlap.between(this, array));
    }

    /** Throws unless the view may be written. Its lease, if it has one, cannot end until {@link #endWrite}. */
    void beginWrite() {
        if (region.segment().isReadOnly()) {
            throw misuse(layout + " wraps read-only memory");
        }
        if (lease != null) {
            lease.beginWrite();
        }
    }

    void endWrite() {
        if (lease != null) {
            lease.endWrite();
        }
    }

    private void use(Runnable action) {
        boolean _ = using(() -> {
            action.run();
            return true;
        });
    }

    private <T> T using(Supplier<T> action) {
        region.retain();
        try {
            return FileFaults.guarded(region.isFile(), action);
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
