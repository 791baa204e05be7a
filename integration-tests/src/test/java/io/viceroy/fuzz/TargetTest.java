package io.viceroy.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Keeps the fuzzer's targets working between its runs. */
class TargetTest {
    static Stream<Parser> parsers() {
        return Stream.of(Target.values()).flatMap(target -> target.parsers.stream());
    }

    @ParameterizedTest
    @MethodSource("parsers")
    void everySeedIsAcceptedAndItsBeginningsBreakNothing(Parser parser) throws IOException {
        assertThat(parser.accepts(new byte[0])).isFalse();
        assertThat(parser.seeds()).isNotEmpty().allSatisfy(seed -> {
            assertThat(parser.accepts(seed)).isTrue();
            for (int length = 1; length < seed.length; length++) {
                parser.accepts(Arrays.copyOf(seed, length));
            }
        });
    }
}
