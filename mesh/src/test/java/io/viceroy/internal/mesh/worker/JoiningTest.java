package io.viceroy.internal.mesh.worker;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.text.Address;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;

class JoiningTest {
    @Test
    void theInnermostLauncherGivesTheRank() {
        assertThat(Joining.rankIn(Map.of("RANK", "1", "SLURM_PROCID", "2", "JOB_COMPLETION_INDEX", "3")))
                .isEqualTo(1);
        assertThat(Joining.rankIn(Map.of("RANK", "", "SLURM_PROCID", "2", "JOB_COMPLETION_INDEX", "3")))
                .isEqualTo(2);
        assertThat(Joining.rankIn(Map.of("JOB_COMPLETION_INDEX", "3"))).isEqualTo(3);
    }

    @Test
    void aMissingOrWrongRankIsNamed() {
        assertThatThrownBy(() -> Joining.rankIn(Map.of())).hasMessageContainingAll("--rank", "SLURM_PROCID");
        assertThatThrownBy(() -> Joining.rankIn(Map.of("RANK", "first"))).hasMessageContaining("RANK is 'first'");
        assertThatThrownBy(() -> new Joining(new Address("localhost", 7400), -1))
                .hasMessageContaining("cannot be -1");
    }

    @Test
    void aWorkerStaysOnLoopbackIfItsControllerIsThere() {
        assertThat(new Joining(new Address("localhost", 7400), 0).listenAddress(Duration.ofSeconds(1)))
                .isEqualTo(new Address("127.0.0.1", 0));
    }
}
