package io.viceroy.internal.memory;

import static io.viceroy.testing.Tensors.bytesOf;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.memory.number.Bits;
import io.viceroy.internal.memory.number.FloatFormat;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Tensors;
import io.viceroy.wire.DType;
import java.lang.foreign.MemorySegment;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvFileSource;
import org.junit.jupiter.params.provider.CsvSource;

/** Casts between local tensors. The digests are of PyTorch's results: {@code cast_digests.py} makes them. */
class CastTest {
    private static final long GOLDEN = 0x9E3779B97F4A7C15L;

    @AutoClose
    private final Tensors tensors = new Tensors();

    @ParameterizedTest
    @CsvFileSource(resources = "/cast-digests.txt")
    void everyCastGivesTheBitsThatPyTorchGives(DType from, DType to, String digest) throws NoSuchAlgorithmException {
        long[] inputs = inputs(from.bits());
        Tensor source = tensors.allocate(from, inputs.length);
        MemorySegment before = source.segment();
        for (int each = 0; each < inputs.length; each++) {
            Bits.set(before, (long) each * from.bits(), from.bits(), inputs[each]);
        }
        Tensor result = tensors.allocate(to, inputs.length);

        result.casting().copyFrom(source);

        MemorySegment after = result.segment();
        for (long at = 0; at < after.byteSize() * Byte.SIZE; at += to.bits()) {
            if (isNaN(to, Bits.get(after, at, to.bits()))) {
                Bits.set(after, at, to.bits(), -1);
            }
        }
        assertThat(HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytesOf(result))))
                .startsWith(digest);
    }

    /** All inputs of 8 and 16 bits. Of wider ones, each sign, exponent and beginning of a mantissa, with several tails. */
    private static long[] inputs(int bits) {
        if (bits <= Short.SIZE) {
            return LongStream.range(0, 1 << bits).toArray();
        }
        if (bits == Float.SIZE) {
            return joined(LongStream.range(0, 1 << 16).toArray(), 16, 0, 0x1000, 0x2000, 0x3000, 0x4000, 0x8000);
        }
        LongStream heads = LongStream.range(0, 1 << 20).filter(head -> {
            long exponent = (head >> 8) & 0x7FF;
            return Math.abs(exponent - 1023) <= 152 || exponent == 0 || exponent >= 2046;
        });
        return joined(heads.toArray(), 44, 0, 1L << 28, 3L << 28, 1L << 41);
    }

    private static long[] joined(long[] heads, int tailBits, long... ties) {
        LongStream.Builder all = LongStream.builder();
        Arrays.stream(heads).forEach(head -> all.add(head << tailBits | (head * GOLDEN) >>> (Long.SIZE - tailBits)));
        for (long tie : ties) {
            for (int step = -1; step <= 1; step++) {
                long tail = (tie + step) & ((1L << tailBits) - 1);
                Arrays.stream(heads).forEach(head -> all.add(head << tailBits | tail));
            }
        }
        return all.build().toArray();
    }

    private static boolean isNaN(DType dtype, long bits) {
        return switch (dtype) {
            case F64 -> Double.isNaN(Double.longBitsToDouble(bits));
            case F32 -> Float.isNaN(Float.intBitsToFloat((int) bits));
            default -> Float.isNaN(FloatFormat.of(dtype).decode((int) bits));
        };
    }

    @ParameterizedTest
    @CsvSource({
        "F8_E4M3, 1000, 448",
        "F8_E4M3, -Infinity, -448",
        "F8_E4M3FNUZ, 1000, NaN",
        "F8_E5M2, 1e6, Infinity",
        "F8_E8M0, -3, 4",
        "F8_E8M0, 0, 0x1p-127",
        "F16, 1e6, Infinity",
        // Just above a tie, which the step to F32 makes exact.
        "BF16, 0x1.0100000001p0, 1"
    })
    void theEndsOfRangesAreAsTheManualSays(DType dtype, double value, double expected) {
        Tensor source = tensors.allocate(DType.F64);
        source.setDouble(value);
        Tensor result = tensors.allocate(dtype);
        result.casting().copyFrom(source);
        assertThat(result.getDouble()).isEqualTo(Double.valueOf(expected));
    }

    @ParameterizedTest
    @CsvSource({"F32, BF16", "BF16, F32", "F64, F8_E5M2", "F8_E4M3, F16"})
    void viewsOfAnyStridesAreCastAndTheirNeighboursStay(DType from, DType to) {
        Tensor source = tensors.random(from, 90, 71);
        for (String part : List.of(":, :", "1:, 2:", "::-1, ::2", "3:4, 5:6", "7:7, :")) {
            Tensor view = source.slice(part);
            Tensor packed = tensors.allocate(from, view.shape());
            packed.copyFrom(view);
            Tensor cast = tensors.allocate(to, view.shape());
            cast.casting().copyFrom(packed);
            Tensor result = tensors.random(to, 71, 90);
            Tensor expected = tensors.allocate(to, 71, 90);
            expected.copyFrom(result);
            expected.transpose(0, 1).slice(part).copyFrom(cast);

            result.casting().transpose(0, 1).slice(part).copyFrom(view);

            assertThat(bytesOf(result)).as(part).isEqualTo(bytesOf(expected));
        }
    }

    @Test
    void aTensorMayBeWidenedOverItself() {
        Tensor wide = tensors.random(DType.F32, 10_000);
        Tensor narrow = wide.bytes(0, 20_000).reshape(DType.BF16, 10_000);
        Tensor expected = tensors.allocate(DType.F32, 10_000);
        expected.casting().copyFrom(narrow);
        wide.casting().copyFrom(narrow);
        assertThat(bytesOf(wide)).isEqualTo(bytesOf(expected));
    }

    @Test
    void nothingIsCastUnaskedOrToAnotherShapeOrFromIntegers() {
        Tensor half = tensors.random(DType.BF16, 4);
        byte[] before = bytesOf(half);
        Tensors.assertMisuse(() -> half.copyFrom(tensors.random(DType.F16, 4)), "destination.casting()");
        Tensors.assertMisuse(() -> half.copyFrom(tensors.random(DType.F16, 4).casting()), "destination.casting()");
        for (Tensor source :
                List.of(tensors.random(DType.F32, 2, 2), tensors.random(DType.I16, 4), tensors.random(DType.F4, 4))) {
            Tensors.assertMisuse(() -> half.casting().copyFrom(source), "cannot copy");
        }
        assertThat(bytesOf(half)).isEqualTo(before);
    }
}
