package io.viceroy.shard;

import static io.viceroy.testing.Tensors.assertMisuse;
import static io.viceroy.wire.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import org.junit.jupiter.api.Test;

class ShardingTest {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Shard MATRIX = Shard.whole(F32, 8, 6);
    private static final Sharding MODEL =
            Sharding.of(Map.of("embed", MATRIX, "up", MATRIX, "norm", Shard.whole(F32, 6)));
    private static final Sharding TIED = MODEL.withGlobalNames(Map.of("embed", List.of("embed", "head")));

    /** How a release without global names reads a sharding. */
    @JsonIgnoreProperties(ignoreUnknown = true)
    record Older(
            @JsonProperty(value = "groups", required = true) List<Sharding.Group> groups) {}

    @Test
    void derivedShardingsKeepTheGlobalNames() {
        assertThat(TIED.rows(0, 2).columns(1, 2).globalNames("embed")).containsExactly("embed", "head");
        assertThat(TIED.globalNames("up")).containsExactly("up");
        assertThat(only(TIED, "up")).isEqualTo(only(MODEL, "up"));
        assertThat(TIED).isNotEqualTo(MODEL);
        assertThat(TIED.untied()).isEqualTo(MODEL);
        assertThat(TIED.withGlobalNames(Map.of("embed", List.of("embed")))).isEqualTo(MODEL);
        assertThat(TIED.byteSize()).isEqualTo(MODEL.byteSize());
    }

    @Test
    void refusesGlobalNamesThatCannotBe() {
        assertMisuse(() -> MODEL.withGlobalNames(Map.of("down", List.of("up"))), "no tensor 'down'");
        assertMisuse(() -> MODEL.withGlobalNames(Map.of("up", List.of())), "'up' needs one or more");
        assertMisuse(() -> MODEL.withGlobalNames(Map.of("up", List.of("a", "a"))), "distinct global names");
        assertMisuse(() -> MODEL.withGlobalNames(Map.of("norm", List.of("up"))), "F32[6] to the shard 'norm'");
        assertMisuse(() -> TIED.partOf(MODEL), "the model has no tensor 'head'");
    }

    @Test
    void remembersHowManyTensorsTheModelHas() {
        Sharding stage = only(TIED, "up");
        assertThat(stage.modelTensorCount()).isEqualTo(4);
        assertThat(stage.partOf(stage).modelTensorCount()).isOne();
        assertThat(Sharding.of(Map.of("up", MATRIX)).partOf(MODEL).modelTensorCount())
                .isEqualTo(3);
        assertThat(stage.withGlobalNames(Map.of("up", List.of("up", "head"))).modelTensorCount())
                .isEqualTo(4);
        assertThat(MODEL.withGlobalNames(Map.of("up", List.of("embed"))).modelTensorCount())
                .isEqualTo(2);

        Sharding whole = Sharding.wholeOf(List.of(stage, only(TIED, "embed")));
        assertThat(whole.names()).containsExactlyInAnyOrder("embed", "head", "up");
        assertThat(whole.modelTensorCount()).isEqualTo(4);
    }

    @Test
    void jsonKeepsGlobalNamesAndTheCount() throws Exception {
        for (Sharding sharding : List.of(MODEL, TIED, only(MODEL, "up"), only(TIED, "embed"))) {
            Sharding read = JSON.readValue(JSON.writeValueAsString(sharding), Sharding.class);
            assertThat(read).isEqualTo(sharding);
            assertThat(read.modelTensorCount()).isEqualTo(sharding.modelTensorCount());
        }
        assertThat(JSON.valueToTree(MODEL).fieldNames()).toIterable().containsExactly("groups");
    }

    @Test
    void equalShardingsHaveEqualJson() throws Exception {
        SequencedMap<String, Shard> shards = new LinkedHashMap<>();
        MODEL.forEach(shards::put);
        assertThat(JSON.writeValueAsString(Sharding.of(shards.reversed())))
                .isEqualTo(JSON.writeValueAsString(Sharding.of(shards)));
    }

    @Test
    void anOlderReleaseRefusesJustTheShardingsThatItWouldMisread() throws Exception {
        assertThat(JSON.readValue(JSON.writeValueAsString(only(MODEL, "up")), Older.class)
                        .groups())
                .hasSize(1);
        assertThatThrownBy(() -> JSON.readValue(JSON.writeValueAsString(TIED), Older.class))
                .isInstanceOf(JacksonException.class);
    }

    private static Sharding only(Sharding sharding, String kept) {
        return sharding.map((name, shard) -> name.equals(kept) ? shard : null);
    }
}
