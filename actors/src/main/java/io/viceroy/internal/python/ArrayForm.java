package io.viceroy.internal.python;

import io.viceroy.Viceroy;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.memory.allocator.WrappedBlock;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** All about an array of Python's except its address. Python keeps forms, so a call passes one object. Immutable. */
public final class ArrayForm {
    private final Layout layout;
    private final Device device;
    private final boolean isWritable;
    private final boolean isFile;

    /** @param strides in elements, or null for row-major order */
    public ArrayForm(
            String dtype, long[] shape, long @Nullable [] strides, String device, boolean isWritable, boolean isFile) {
        this.layout = strides == null
                ? Layout.of(DType.valueOf(dtype), shape)
                : WireJson.layout(DType.valueOf(dtype), shape, strides, elementsBeforeFirst(shape, strides));
        this.device = Device.of(device);
        this.isWritable = isWritable;
        this.isFile = isFile;
    }

    private static long elementsBeforeFirst(long[] shape, long[] strides) {
        return IntStream.range(0, shape.length)
                .mapToLong(dimension -> Math.max(0, (1 - shape[dimension]) * strides[dimension]))
                .sum();
    }

    /** Returns a tensor whose first element is at the address. Closing it ends all use of that memory. */
    Tensor wrap(Viceroy node, long address) {
        long start = address - layout.offset() * layout.dtype().bits() / Byte.SIZE;
        Memory memory = ShardHook.MEMORY.of(node);
        if (layout.elementCount() == 0) {
            // An empty array may have no address.
            return memory.allocate(layout);
        }
        if (!device.equals(Device.HOST)) {
            // Python knows the array's stream, and waits for that before each use.
            return ShardHook.DEVICES
                    .of(node)
                    .wrap(device, start, Layout.of(DType.U8, layout.endByte()))
                    .owningView(layout);
        }
        MemorySegment writable = MemorySegment.ofAddress(start).reinterpret(layout.endByte());
        MemorySegment bytes = isWritable ? writable : writable.asReadOnly();
        Block shared = SharedBlocks.find(bytes);
        return memory.wrap(shared != null ? shared : new WrappedBlock(bytes, isFile), layout);
    }
}
