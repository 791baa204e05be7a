package io.viceroy.internal.mesh.controller;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.mesh.detection.UnreachableMembers;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class StartupGraceTest {
    private static final Duration TICK = Duration.ofSeconds(1);
    private static final int START_TIMEOUT_TICKS = 300;

    private final AtomicLong now = new AtomicLong();
    private final StartupGrace grace = new StartupGrace(TICK, TICK.multipliedBy(START_TIMEOUT_TICKS), now::get);

    @BeforeEach
    void start() {
        List<WorkerProcess> workers = List.of(new WorkerProcess(0, new Origin.Joined(0), "rank 0"));
        assertThat(isExcusedAfter(0)).isFalse();
        grace.begin(workers);
        assertThat(isExcusedAfter(1)).isTrue();
        grace.end(workers);
    }

    @Test
    void complaintsThatGoOnFromTheStartCountOnlyAfterTheStartTimeout() {
        for (int tick = 0; tick < START_TIMEOUT_TICKS; tick++) {
            assertThat(isExcusedAfter(1)).isTrue();
        }
        assertThat(isExcusedAfter(1)).isFalse();
    }

    @Test
    void onceTheyHaveDiedDownTheNextCountsAtOnce() {
        assertThat(isExcusedAfter(1)).isTrue();
        assertThat(isExcusedAfter(UnreachableMembers.TICKS_OF_PAUSE)).isFalse();
    }

    private boolean isExcusedAfter(int ticks) {
        now.addAndGet(TICK.multipliedBy(ticks).toNanos());
        return grace.excusesComplaint();
    }
}
