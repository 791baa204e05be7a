package io.viceroy.wire;

import static io.viceroy.wire.RemoteTensorTest.handle;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.viceroy.wire.ViceroyException.Kind;
import java.util.Arrays;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ViewsTest {
    private static final RemoteTensor CUBE = handle("cube", Layout.of(DType.F32, 4, 5, 6));

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            0:2, 4:                   | [2, 1, 6] | 24
            ..., -1                   | [4, 5]    | 5
            1, ..., 2,                | [5]       | 32
            ::-2                      | [2, 5, 6] | 90
            -100:100, 100:-100:-3     | [4, 2, 6] | 24
            3:1                       | [0, 5, 6] | 0
            3, 4, 5, ...              | []        | 119
            ::-9223372036854775808    | [1, 5, 6] | 90
            """)
    void aSubscriptPicksWhatNumPyPicks(String subscript, String shape, long offset) {
        Layout layout = CUBE.slice(subscript).layout();

        assertThat(Arrays.toString(layout.shape())).isEqualTo(shape);
        assertThat(layout.offset()).isEqualTo(offset);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            4            | index 4 is not within dimension 0
            0, -6        | index -6 is not within dimension 1
            0,0,0,0      | 4 terms for 3 dimensions
            ::0          | zero
            1:2:3:4      | START:STOP:STEP
            1.5          | not a whole number
            1,,2         | not a whole number
            ..., 0, ...  | one ellipsis
            """)
    void aWrongSubscriptSaysWhy(String subscript, String words) {
        assertMisuse(() -> CUBE.slice(subscript), words);
    }

    @Test
    void aViewThatCannotBeMadeSaysWhy() {
        assertMisuse(() -> CUBE.slice(0, 2, 5), "2:5");
        assertMisuse(() -> CUBE.select(3, 0), "no dimension 3");
        assertMisuse(() -> CUBE.transpose(0, -1), "no dimension -1");
        assertMisuse(() -> CUBE.transpose(0, 1).bytes(), "gaps");
        assertMisuse(() -> CUBE.reshape(DType.F64, 61), "480 bytes");
        assertMisuse(() -> CUBE.bytes(2, 8).reshape(DType.F32, 2), "byte 2");
        assertMisuse(() -> CUBE.bytes(1, Long.MAX_VALUE), "not within");
        assertMisuse(() -> CUBE.view(Layout.of(DType.F32, 121)), "byte 484");
    }

    @Test
    void aViewOfPackedElementsKeepsToWholeBytes() {
        RemoteTensor packed = handle("packed", Layout.of(DType.F6_E2M3, 2, 8));

        assertThat(packed.slice(":, 4:").byteSize()).isEqualTo(6);
        assertMisuse(() -> packed.slice(":, 2:6"), "inside a byte");
        assertMisuse(() -> packed.transpose(0, 1), "inside a byte");
        assertMisuse(() -> Layout.of(DType.F4, 3), "inside a byte");
    }

    @Test
    void aShapeBeyondTheAddressSpaceIsRefusedEvenIfEmpty() {
        assertMisuse(() -> Layout.of(DType.U8, 1L << 32, 1L << 32), "too large");
        assertMisuse(() -> Layout.of(DType.U8, 0, 1L << 32, 1L << 32), "too large");
        assertMisuse(() -> Layout.of(DType.U8, new long[65]), "64 dimensions");
    }

    private static void assertMisuse(ThrowingCallable call, String words) {
        assertThatExceptionOfType(ViceroyException.class)
                .isThrownBy(call)
                .withMessageContaining(words)
                .matches(failure -> failure.kind() == Kind.MISUSE);
    }
}
