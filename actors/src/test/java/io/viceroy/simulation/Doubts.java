package io.viceroy.simulation;

import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.LongSupplier;

/** Writes and signals with an unknown outcome. Whatever starts after one and succeeds at the same owner settles it. */
final class Doubts {
    private record Doubt(UUID owner, LongSupplier landings) {}

    private final World world;
    private final List<Doubt> doubts = new ArrayList<>();

    Doubts(World world) {
        this.world = world;
    }

    void add(UUID owner, LongSupplier landings) {
        doubts.add(new Doubt(owner, landings));
    }

    /** Returns what to run if the transfer or signal that starts now succeeds. */
    Runnable starting(UUID owner) {
        List<Doubt> earlier =
                doubts.stream().filter(doubt -> doubt.owner.equals(owner)).toList();
        return () -> earlier.forEach(doubt -> {
            doubts.remove(doubt);
            world.checkNeverChanges(doubt.landings, "what was lost never lands after a later success");
        });
    }
}
