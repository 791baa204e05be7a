package io.viceroy.internal.mesh.worker;

import static io.viceroy.internal.mesh.detection.UnreachableMembers.TICKS_TO_DETECT;

/** Tells an attached worker, tick by tick, whether its controller is still there. Part of the {@link WorkerActor}. */
final class ControllerWatch {
    /** The socket of a vanished host takes a detection time to break, and the manual promises an end within two. */
    static final int TICKS_TO_REDIAL = TICKS_TO_DETECT * 3 / 4;

    private static final int TICKS_TO_JOIN = 3 * TICKS_TO_DETECT;

    private int unjoinedTicks;
    private int unheldTicks;
    private int silentTicks;

    /**
     * @param isHeld whether the {@link ControllerSocket} is
     * @param anyStaysSilent whether a member has been unreachable for the detection time. A controller that was running
     *     and could be reached would have downed it by now
     */
    void tick(boolean joined, boolean isHeld, boolean anyStaysSilent) {
        unjoinedTicks = joined ? 0 : unjoinedTicks + 1;
        unheldTicks = joined && !isHeld ? unheldTicks + 1 : 0;
        silentTicks = anyStaysSilent ? silentTicks + 1 : 0;
    }

    /** The socket alone must do in a large mesh, where few workers send the controller heartbeats and gossip is slow. */
    boolean isGone() {
        return unjoinedTicks > TICKS_TO_JOIN || unheldTicks >= TICKS_TO_REDIAL || (isSilent() && unheldTicks > 0);
    }

    /** Unless it is gone, a silent controller is paused, or has removed this worker. */
    boolean isSilent() {
        return silentTicks > 0;
    }

    boolean isPaused() {
        return isSilent() && !isGone();
    }

    /** Is true once in each detection time, for as long as the controller is silent. */
    boolean isTimeToAsk() {
        return silentTicks % TICKS_TO_DETECT == 1;
    }
}
