package io.viceroy.internal.engine;

import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Checked copies that run as one transfer, any number of times and from any thread. */
public final class Plan {
    final List<Copy> copies;
    final boolean isBatch;
    final long pieceCount;
    final boolean casts;
    final Share[] shares;

    /** The state of the last blocking run, which the next takes so as not to allocate. */
    final AtomicReference<@Nullable Waiter> spare = new AtomicReference<>();

    /** Whether it has been checked for {@link Overlaps}. A handle's memory never changes, so once is enough. */
    volatile boolean isChecked;

    private Plan(List<Copy> copies, boolean isBatch) {
        this.copies = copies;
        this.isBatch = isBatch;
        this.pieceCount = copies.stream().mapToLong(Copy::pieceCount).sum();
        this.casts = copies.stream().anyMatch(copy -> copy.cast() != null);
        this.shares = Share.of(copies);
    }

    /** Returns a plan whose failure is that of its first copy to fail. */
    public static Plan of(Copy... copies) {
        return new Plan(List.of(copies), false);
    }

    static Plan ofSignal(Copy signal) {
        Plan plan = of(signal);
        plan.isChecked = true;
        return plan;
    }

    boolean isSignal() {
        return copies.getFirst().signal() != null;
    }

    /** Returns a plan whose failure says which of the copies failed. */
    public static Plan ofBatch(List<Copy> copies) {
        return new Plan(List.copyOf(copies), true);
    }
}
