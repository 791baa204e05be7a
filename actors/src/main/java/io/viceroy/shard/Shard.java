package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.viceroy.internal.delta.Box;
import io.viceroy.internal.memory.number.Cast;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.Shaped;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A box of a global tensor: one range of positions in each dimension. It may be the whole tensor, or empty. It is a small
 * immutable value that fits in any Jackson message.
 *
 * {@snippet :
 * Shard tile = Shard.whole(DType.BF16, 8192, 4096).split(0, row, 2).split(1, column, 4);
 * }
 */
@JsonAutoDetect(
        fieldVisibility = Visibility.NONE,
        getterVisibility = Visibility.NONE,
        isGetterVisibility = Visibility.NONE)
@JsonIgnoreProperties(ignoreUnknown = true)
@JsonPropertyOrder({"dtype", "globalShape", "start", "shape"})
public final class Shard {
    @JsonProperty
    private final DType dtype;

    @JsonProperty
    private final long[] globalShape;

    @JsonProperty
    private final long[] start;

    @JsonProperty
    private final long[] shape;

    private final Layout layout;
    private final int hash;

    @JsonCreator
    private Shard(
            @JsonProperty(value = "dtype", required = true) DType dtype,
            @JsonProperty(value = "globalShape", required = true)
                    @JsonSetter(nulls = Nulls.FAIL, contentNulls = Nulls.FAIL)
                    long[] globalShape,
            @JsonProperty(value = "start", required = true) @JsonSetter(nulls = Nulls.FAIL, contentNulls = Nulls.FAIL)
                    long[] start,
            @JsonProperty(value = "shape", required = true) @JsonSetter(nulls = Nulls.FAIL, contentNulls = Nulls.FAIL)
                    long[] shape) {
        this.dtype = dtype;
        this.globalShape = globalShape;
        this.start = start;
        this.shape = shape;
        checkBoxIn(Layout.of(dtype, globalShape));
        this.layout = Layout.of(dtype, shape);
        this.hash = Objects.hash(layout, Arrays.hashCode(globalShape), Arrays.hashCode(start));
    }

    /** Returns all of a tensor, as a replica holds it. */
    public static Shard whole(DType dtype, long... globalShape) {
        return of(dtype, globalShape, new long[globalShape.length], globalShape);
    }

    /** Returns the box of the given shape whose first element is at {@code start} in the global tensor. */
    public static Shard of(DType dtype, long[] globalShape, long[] start, long[] shape) {
        return new Shard(dtype, globalShape.clone(), start.clone(), shape.clone());
    }

    private void checkBoxIn(Layout global) {
        boolean fits = start.length == global.rank()
                && shape.length == global.rank()
                && dimensions().allMatch(each -> start[each] >= 0 && shape[each] >= 0)
                && dimensions().allMatch(each -> shape[each] <= globalShape[each] - start[each]);
        if (!fits) {
            throw misuse("a box of the shape %s at %s is not within %s"
                    .formatted(Arrays.toString(shape), Arrays.toString(start), global));
        }
        if (!Arrays.equals(shape, globalShape) && !isEmpty() && !hasRowsOfWholeBytes()) {
            throw misuse("the rows of " + this + " would begin or end inside a byte");
        }
    }

    /** If this holds for two boxes of a packed dtype, it holds for what they have in common. */
    boolean hasRowsOfWholeBytes() {
        int last = rank() - 1;
        return last < 0 || (isWholeBytes(globalShape[last]) && isWholeBytes(start[last]) && isWholeBytes(shape[last]));
    }

    /** Returns how many of the outer dimensions this box can be cut across. Packed elements part only between rows. */
    int partableDimensions() {
        return dtype.bits() >= Byte.SIZE ? rank() : hasRowsOfWholeBytes() ? rank() - 1 : 0;
    }

    private boolean isWholeBytes(long elements) {
        return elements * dtype.bits() % Byte.SIZE == 0;
    }

    /** Narrows a dimension. The positions count from the start of this box. */
    public Shard slice(int dimension, long from, long to) {
        if (from < 0 || to < from || to > size(dimension)) {
            throw misuse("the range %d:%d is not within dimension %d of %s".formatted(from, to, dimension, this));
        }
        long[] newStart = start.clone();
        long[] newShape = shape.clone();
        newStart[dimension] += from;
        newShape[dimension] = to - from;
        return new Shard(dtype, globalShape, newStart, newShape);
    }

    /** Returns one of {@code count} parts whose sizes differ by at most one, the larger first: 10 by 4 is 3, 3, 2, 2. */
    public Shard split(int dimension, int index, int count) {
        checkPart(index, count);
        long least = size(dimension) / count;
        long larger = size(dimension) % count;
        long from = index * least + Math.min(index, larger);
        return slice(dimension, from, from + least + (index < larger ? 1 : 0));
    }

    /** Returns one of {@code count} parts that are equal until the dimension runs out: 5 by 4 is 2, 2, 1, 0. */
    public Shard chunk(int dimension, int index, int count) {
        checkPart(index, count);
        long size = size(dimension);
        long most = Math.ceilDiv(size, count);
        return slice(dimension, Math.min(size, index * most), Math.min(size, (index + 1) * most));
    }

    static void checkPart(int index, int count) {
        if (index < 0 || index >= count) {
            throw misuse("there is no part %d among %d: they are numbered from 0".formatted(index, count));
        }
    }

    /** Returns the same box with another dtype, if there is a cast to that. */
    Shard castTo(DType target) {
        return Cast.exists(dtype, target) ? new Shard(target, globalShape, start, shape) : this;
    }

    /** Returns the type of the elements. */
    public DType dtype() {
        return dtype;
    }

    /** Returns a copy of the shape of the whole tensor. */
    public long[] globalShape() {
        return globalShape.clone();
    }

    /** Returns a copy of the position of the box's first element in the whole tensor. */
    public long[] start() {
        return start.clone();
    }

    /** Returns a copy of the box's shape, which is that of the tensor that holds it. */
    public long[] shape() {
        return shape.clone();
    }

    /** Returns the size of the box, not of the global tensor. */
    public long byteSize() {
        return layout.byteSize();
    }

    /** Returns the view that this box takes of a whole tensor, local or remote. */
    public <T extends Shaped<T>> T in(T whole) {
        if (whole.dtype() != dtype || !Arrays.equals(whole.shape(), globalShape)) {
            throw misuse(this + " is not a box of " + whole.layout());
        }
        return in(whole, whole(dtype, globalShape));
    }

    /** Returns the view that this box takes of a tensor, or a stack of them, which holds a box around it. */
    <T extends Shaped<T>> T in(T tensor, Shard around) {
        int outer = tensor.layout().rank() - rank();
        T view = tensor;
        for (int dimension = 0; dimension < rank(); dimension++) {
            if (shape[dimension] != around.shape[dimension]) {
                long from = start[dimension] - around.start[dimension];
                view = view.slice(outer + dimension, from, from + shape[dimension]);
            }
        }
        return view;
    }

    Layout layout() {
        return layout;
    }

    Layout globalLayout() {
        return Layout.of(dtype, globalShape);
    }

    Box box() {
        return new Box(start, shape);
    }

    /** Returns another box of the same tensor. */
    Shard with(Box box) {
        return new Shard(dtype, globalShape, box.start(), box.shape());
    }

    int rank() {
        return shape.length;
    }

    long start(int dimension) {
        return start[dimension];
    }

    long end(int dimension) {
        return start[dimension] + shape[dimension];
    }

    long size(int dimension) {
        if (dimension < 0 || dimension >= rank()) {
            throw misuse(this + " has no dimension " + dimension);
        }
        return shape[dimension];
    }

    boolean isEmpty() {
        return dimensions().anyMatch(each -> shape[each] == 0);
    }

    boolean overlaps(Shard other) {
        for (int each = 0; each < rank(); each++) {
            if (Math.max(start[each], other.start[each]) >= Math.min(end(each), other.end(each))) {
                return false;
            }
        }
        return true;
    }

    boolean isOfSameTensorAs(Shard other) {
        return dtype == other.dtype && Arrays.equals(globalShape, other.globalShape);
    }

    /** Returns the whole tensor's dtype and shape, as in {@code F32[8, 4]}. */
    String global() {
        return dtype + Arrays.toString(globalShape);
    }

    private IntStream dimensions() {
        return IntStream.range(0, rank());
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Shard that
                && isOfSameTensorAs(that)
                && Arrays.equals(start, that.start)
                && Arrays.equals(shape, that.shape);
    }

    @Override
    public int hashCode() {
        return hash;
    }

    /** Returns the ranges and the whole tensor, as in {@code [0:2, 0:4] of F32[8, 4]}. */
    @Override
    public String toString() {
        return dimensions().mapToObj(each -> start[each] + ":" + end(each)).collect(joining(", ", "[", "] of "))
                + global();
    }
}
