package io.viceroy.internal.mesh.controller;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The Python package's tests run real Python actors, but all on one host. */
class RendezvousTest {
    @Test
    void localRanksCountWithinEachHost() {
        assertThat(Rendezvous.variables(List.of("a", "b", "a", "b", "b"), 29_500)
                        .apply(3))
                .isEqualTo(Map.of(
                        "RANK", "3",
                        "WORLD_SIZE", "5",
                        "LOCAL_RANK", "1",
                        "LOCAL_WORLD_SIZE", "3",
                        "MASTER_ADDR", "a",
                        "MASTER_PORT", "29500"));
    }
}
