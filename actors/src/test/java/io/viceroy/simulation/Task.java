package io.viceroy.simulation;

import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.runtime.time.Clock;
import java.time.Duration;
import java.util.ArrayDeque;

/** A process on a {@link Host}, which may freeze or die. Its clock runs nothing while it is frozen. */
final class Task implements Clock {
    final Host host;
    private final World world;
    private final boolean isOneSided;
    private final ArrayDeque<Runnable> deferred = new ArrayDeque<>();
    private boolean isFrozen;
    private boolean isDead;

    /** @param isOneSided whether its memory answers while it is frozen */
    Task(World world, Host host, boolean isOneSided) {
        this.world = world;
        this.host = host;
        this.isOneSided = isOneSided;
    }

    void run(Runnable step) {
        if (isFrozen) {
            deferred.add(() -> run(step));
        } else if (!isDead) {
            step.run();
        }
    }

    /** Runs a step once the process has thawed or died. */
    void afterFreeze(Runnable step) {
        deferred.add(step);
    }

    void freeze() {
        if (!isDead && !isFrozen) {
            isFrozen = true;
            world.count(isOneSided ? "frozen, memory answers" : "frozen, memory silent");
        }
    }

    void thaw() {
        isFrozen = false;
        while (!deferred.isEmpty()) {
            deferred.remove().run();
        }
    }

    void die() {
        isDead = true;
        thaw();
    }

    boolean isFrozen() {
        return isFrozen;
    }

    boolean isMemorySilent() {
        return isFrozen && !isOneSided;
    }

    boolean isDead() {
        return isDead;
    }

    @Override
    public long nanoTime() {
        return world.nanoTime();
    }

    @Override
    public Alarm after(Duration delay, Runnable step) {
        boolean[] isCancelled = {false};
        Alarm _ = world.after(
                delay,
                () -> run(() -> {
                    if (!isCancelled[0]) {
                        step.run();
                    }
                }));
        return () -> isCancelled[0] = true;
    }
}
