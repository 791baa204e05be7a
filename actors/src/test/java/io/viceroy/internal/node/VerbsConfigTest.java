package io.viceroy.internal.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.runtime.Settings;
import java.time.Duration;
import java.util.Map;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class VerbsConfigTest {
    private static Settings with(Map<String, Object> overrides) {
        return NodeConfig.of(NodeConfig.section(overrides), null).settings();
    }

    @Test
    void takesValuesAsSitesWriteThem() {
        Settings settings = with(Map.of(
                "verbs.traffic-class",
                "0x68",
                "verbs.pkey",
                "0x8001",
                "verbs.gid-index",
                3,
                "devices",
                "mlx5_0, mlx5_1"));
        assertThat(settings.verbs())
                .isEqualTo(new Settings.Verbs(104, 0, OptionalInt.of(3), 0x8001, true, Duration.ofSeconds(1), 6, 0));
        assertThat(settings.devices()).containsExactly("mlx5_0", "mlx5_1");
    }

    @ParameterizedTest
    @CsvSource({
        "verbs.ack-timeout, 18, needs a unit",
        "verbs.relaxed-ordering, 2, on or off",
        "verbs.traffic-class, 256, between 0 and 255",
        "verbs.pkey, 010, between 1 and 65535",
        "traffic-class, 104, verbs.traffic-class",
        "viceroy.verbs.retries, 3, 'did you mean'"
    })
    void namesWhatIsWrong(String key, String value, String words) {
        assertThatThrownBy(() -> with(Map.of(key, value))).hasMessageContaining(words);
    }
}
