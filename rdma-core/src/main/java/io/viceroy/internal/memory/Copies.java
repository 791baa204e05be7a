package io.viceroy.internal.memory;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.number.Bits;
import io.viceroy.internal.memory.number.Elements;
import io.viceroy.internal.memory.number.FloatFormat;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/** Copies a layout's elements to and from arrays. The caller holds a use of the memory. */
final class Copies {
    /** A type of Java array whose elements take a tensor's bits as they are. */
    enum ArrayType {
        BYTE("byte[]", JAVA_BYTE),
        SHORT("short[]", Bits.SHORT),
        INT("int[]", Bits.INT),
        LONG("long[]", Bits.LONG),
        FLOAT("float[]", Bits.INT),
        DOUBLE("double[]", Bits.LONG);

        private final String label;

        @SuppressWarnings("ImmutableEnumChecker") // Value layouts are immutable.
        private final ValueLayout stored;

        ArrayType(String label, ValueLayout stored) {
            this.label = label;
            this.stored = stored;
        }

        private boolean takes(DType dtype) {
            return switch (this) {
                case BYTE -> true;
                case SHORT -> dtype.bits() == Short.SIZE;
                case INT -> dtype == DType.I32 || dtype == DType.U32;
                case LONG -> dtype == DType.I64 || dtype == DType.U64;
                case FLOAT -> dtype == DType.F32;
                case DOUBLE -> dtype == DType.F64;
            };
        }
    }

    /** Handles one span of a walk, after {@code doneBytes} of the earlier ones. */
    private interface SpanAction {
        void accept(long offset, long bytes, long doneBytes);
    }

    private Copies() {}

    static void toArray(MemorySegment memory, Layout layout, ArrayType type, MemorySegment array) {
        ValueLayout inArray = checked(layout, type, array);
        forEachSpan(
                layout,
                (offset, bytes, done) -> MemorySegment.copy(
                        memory, type.stored, offset, array, inArray, done, bytes / inArray.byteSize()));
    }

    static void fromArray(MemorySegment memory, Layout layout, ArrayType type, MemorySegment array) {
        ValueLayout inArray = checked(layout, type, array);
        forEachSpan(
                layout,
                (offset, bytes, done) -> MemorySegment.copy(
                        array, inArray, done, memory, type.stored, offset, bytes / inArray.byteSize()));
    }

    static void toFloats(MemorySegment memory, Layout layout, float[] array) {
        FloatFormat format = FloatFormat.of(layout.dtype());
        if (format == null) {
            toArray(memory, layout, ArrayType.FLOAT, MemorySegment.ofArray(array));
            return;
        }
        checkLength(layout, ArrayType.FLOAT, layout.elementCount(), array.length);
        int width = layout.dtype().bits();
        forEachSpan(layout, (offset, bytes, done) -> {
            int first = (int) (done * Byte.SIZE / width);
            for (int i = 0, count = (int) (bytes * Byte.SIZE / width); i < count; i++) {
                array[first + i] = format.decode((int) Bits.get(memory, offset * Byte.SIZE + (long) i * width, width));
            }
        });
    }

    static void fromFloats(MemorySegment memory, Layout layout, float[] array) {
        FloatFormat format = FloatFormat.of(layout.dtype());
        if (format == null) {
            fromArray(memory, layout, ArrayType.FLOAT, MemorySegment.ofArray(array));
            return;
        }
        checkLength(layout, ArrayType.FLOAT, layout.elementCount(), array.length);
        if (!format.hasNaN()) {
            for (float value : array) {
                Elements.checkNaN(format, layout, value);
            }
        }
        int width = layout.dtype().bits();
        forEachSpan(layout, (offset, bytes, done) -> {
            int first = (int) (done * Byte.SIZE / width);
            for (int i = 0, count = (int) (bytes * Byte.SIZE / width); i < count; i++) {
                Bits.set(memory, offset * Byte.SIZE + (long) i * width, width, format.encodeFloat(array[first + i]));
            }
        });
    }

    /** Returns how an element lies in the array. */
    private static ValueLayout checked(Layout layout, ArrayType type, MemorySegment array) {
        if (!type.takes(layout.dtype())) {
            throw misuse("the elements of " + layout + " do not go in a " + type.label);
        }
        long width = type.stored.byteSize();
        checkLength(layout, type, layout.byteSize() / width, array.byteSize() / width);
        return type.stored.withOrder(ByteOrder.nativeOrder());
    }

    private static void checkLength(Layout layout, ArrayType type, long needed, long length) {
        if (length != needed) {
            throw misuse("%s needs a %s of length %d, not %d".formatted(layout, type.label, needed, length));
        }
    }

    private static void forEachSpan(Layout layout, SpanAction action) {
        long total = layout.byteSize();
        Cursor cursor = walk(layout);
        while (cursor.remaining() > 0) {
            long step = Math.min(Cursor.STEP_BYTES, cursor.span());
            action.accept(cursor.offset(), step, total - cursor.remaining());
            cursor.advance(step);
        }
    }

    private static Cursor walk(Layout layout) {
        return new Cursor().start(new Pieces().set(layout), 0, layout.byteSize());
    }
}
