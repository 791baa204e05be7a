package io.viceroy.internal.mesh.worker;

import static io.viceroy.internal.mesh.detection.UnreachableMembers.TICKS_TO_DETECT;
import static io.viceroy.internal.mesh.worker.ControllerWatch.TICKS_TO_REDIAL;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ControllerWatchTest {
    private static final int NEVER = 100 * TICKS_TO_DETECT;

    private final ControllerWatch watch = new ControllerWatch();

    @Test
    void aClosedSocketIsEnoughWhereNoGossipArrives() {
        assertThat(ticksUntilGone(true, false, false)).isEqualTo(TICKS_TO_REDIAL);
    }

    @Test
    void aSocketThatIsDialedAgainInTimeCostsNothing() {
        for (int tick = 1; tick < NEVER; tick++) {
            watch.tick(true, tick % TICKS_TO_REDIAL == 0, false);
            assertThat(watch.isGone()).isFalse();
        }
    }

    @Test
    void aSilentControllerIsPausedForAsLongAsItsSocketIsHeld() {
        assertThat(ticksUntilGone(true, true, true)).isEqualTo(NEVER);
        assertThat(watch.isPaused()).isTrue();
        assertThat(ticksUntilGone(true, false, true)).isOne();
    }

    @Test
    void joiningMayTakeThreeTimesAsLong() {
        assertThat(ticksUntilGone(false, false, false)).isEqualTo(3 * TICKS_TO_DETECT + 1);
    }

    private int ticksUntilGone(boolean joined, boolean isHeld, boolean anyStaysSilent) {
        int ticks = 0;
        while (!watch.isGone() && ticks < NEVER) {
            watch.tick(joined, isHeld, anyStaysSilent);
            ticks++;
        }
        return ticks;
    }
}
