package io.viceroy.internal.text;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SpellingTest {
    private static final List<String> NAMES = List.of("layers.0.weight", "layers.1.weight", "bias", "LM_head");

    @ParameterizedTest
    @CsvSource({
        "layers.1.wieght, layers.1.weight",
        "layer.0.weights, layers.0.weight",
        "layers.2.weight, layers.0.weight",
        "bais, bias",
        "lm_HEAD, LM_head",
        "embedding,",
        "'',"
    })
    void theNearestNameIsSuggestedIfItIsNear(String typed, String meant) {
        assertThat(Spelling.suggestion(typed, NAMES)).isEqualTo(meant == null ? "" : ": did you mean '" + meant + "'?");
    }
}
