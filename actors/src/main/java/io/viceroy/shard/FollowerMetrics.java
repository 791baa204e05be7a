package io.viceroy.shard;

import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** Shows in a Micrometer registry which version a follower has, and how fresh that is. Thread-safe. */
public final class FollowerMetrics implements MeterBinder, AutoCloseable {
    private final Follower follower;
    private final Tags tags;
    private final List<Runnable> removals = new ArrayList<>();

    /**
     * Makes a binder that does not own the follower.
     *
     * @param tags keys and values in turn, for every meter, besides {@code set} with the set's name
     */
    public FollowerMetrics(Follower follower, String... tags) {
        this.follower = follower;
        this.tags = Tags.of("set", follower.name()).and(tags);
    }

    @Override
    public synchronized void bindTo(MeterRegistry registry) {
        add(
                registry,
                gauge("version", () -> follower.number().map(Long::doubleValue).orElse(Double.NaN))
                        .description("The number of the current version"));
        add(
                registry,
                gauge("age", () -> follower.age().map(FollowerMetrics::seconds).orElse(Double.NaN))
                        .description("How long ago the current version was committed")
                        .baseUnit("seconds"));
        add(
                registry,
                gauge("lag", () -> seconds(follower.lag()))
                        .description("For how long a newer version has been known")
                        .baseUnit("seconds"));
    }

    private Gauge.Builder<?> gauge(String name, Supplier<Number> value) {
        return Gauge.builder("viceroy.follower." + name, value).tags(tags);
    }

    private void add(MeterRegistry registry, Gauge.Builder<?> gauge) {
        Meter meter = gauge.register(registry);
        removals.add(() -> registry.remove(meter));
    }

    private static double seconds(Duration duration) {
        return duration.toNanos() / 1e9;
    }

    /** Removes the meters from their registries, and leaves the follower open. */
    @Override
    public synchronized void close() {
        removals.forEach(Runnable::run);
        removals.clear();
    }
}
