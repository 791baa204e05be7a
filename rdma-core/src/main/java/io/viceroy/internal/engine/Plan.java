package io.viceroy.internal.engine;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.summingDouble;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Checked copies that run as one transfer, any number of times and from any thread. */
public final class Plan {
    final List<Copy> copies;
    final boolean isBatch;
    final long pieceCount;
    final boolean casts;

    /** For each copy, its {@linkplain Part#share share}. */
    final float[] shares;

    /** For each copy, its {@linkplain Part#weight weight}. */
    final float[] weights;

    /** The state of the last blocking run, which the next takes so as not to allocate. */
    final AtomicReference<@Nullable Waiter> spare = new AtomicReference<>();

    /** Whether it has been checked for {@link Overlaps}. A handle's memory never changes, so once is enough. */
    volatile boolean isChecked;

    private Plan(List<Copy> copies, boolean isBatch) {
        this.copies = copies;
        this.isBatch = isBatch;
        this.pieceCount = copies.stream().mapToLong(Copy::pieceCount).sum();
        this.casts = copies.stream().anyMatch(copy -> copy.cast() != null);
        this.shares = shares(copies);
        this.weights = weights(copies);
    }

    private static float[] weights(List<Copy> copies) {
        float[] weights = new float[copies.size()];
        Arrays.fill(weights, 1);
        double total = copies.stream().mapToDouble(copy -> copy.byteSize).sum();
        if (total >= Router.STRIPE_FROM_BYTES) {
            Map<UUID, Double> byOwner = copies.stream()
                    .collect(groupingBy(copy -> copy.handle().incarnation(), summingDouble(copy -> copy.byteSize)));
            for (int index = 0; index < weights.length; index++) {
                weights[index] =
                        (float) (byOwner.getOrDefault(copies.get(index).handle().incarnation(), total) / total);
            }
        }
        return weights;
    }

    /** Copies that are too short to be striped are spread over the rails, if together they are long enough. */
    private static float[] shares(List<Copy> copies) {
        float[] shares = new float[copies.size()];
        Arrays.fill(shares, Part.NO_SHARE);
        if (copies.stream().mapToDouble(copy -> copy.byteSize).sum() < Router.STRIPE_FROM_BYTES) {
            return shares;
        }
        Map<UUID, List<Integer>> byOwner = IntStream.range(0, copies.size())
                .filter(index -> copies.get(index).byteSize < Router.STRIPE_FROM_BYTES)
                .boxed()
                .collect(groupingBy(index -> copies.get(index).handle().incarnation()));
        for (List<Integer> indexes : byOwner.values()) {
            long total = indexes.stream()
                    .mapToLong(index -> copies.get(index).byteSize)
                    .sum();
            long before = 0;
            for (int index : total < Router.STRIPE_FROM_BYTES ? List.<Integer>of() : indexes) {
                long bytes = copies.get(index).byteSize;
                shares[index] = Math.min(Math.nextDown(1f), (before + bytes / 2f) / total);
                before += bytes;
            }
        }
        return shares;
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
