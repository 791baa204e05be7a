package io.viceroy.benchmark.program;

import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.io.IOException;

/** Casts between two local tensors, on one thread. A job is {@code FROM-TO BYTES}, with the size of the source. */
public final class Casting {
    /** Odd and prime, so that the checked elements take every place in a vector. */
    private static final long CHECK_STRIDE = 1009;

    private Casting() {}

    public static void main(String[] arguments) throws IOException {
        try (Viceroy node = Viceroy.start()) {
            Dialogue.answer((job, numbers) -> {
                String[] dtypes = job.split("-", -1);
                DType from = DType.valueOf(dtypes[0]);
                DType to = DType.valueOf(dtypes[1]);
                long elements = numbers[0] * Byte.SIZE / from.bits();
                Tensor source = node.wrap(Words.allocate(numbers[0]), from, elements);
                Tensor result = node.wrap(Words.allocate(elements * to.bits() / Byte.SIZE), to, elements);
                Tensor one = node.allocate(to);
                return new Trial(
                        () -> Words.clear(result.segment()),
                        () -> result.casting().copyFrom(source),
                        () -> check(source, result, one));
            });
        }
    }

    /** Compares with casts of single elements, which run no vector code. */
    private static void check(Tensor source, Tensor result, Tensor one) {
        for (long index = 0; index < source.layout().elementCount(); index += CHECK_STRIDE) {
            one.casting().copyFrom(source.select(0, index));
            if (Double.compare(one.getDouble(), result.getDouble(index)) != 0) {
                throw new IllegalStateException("a wrong element at " + index);
            }
        }
    }
}
