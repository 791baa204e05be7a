package io.viceroy;

import static io.viceroy.internal.engine.TransferTimer.NO_TRANSPORT;
import static java.util.Objects.requireNonNull;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.viceroy.internal.engine.TransferTimer;
import io.viceroy.internal.engine.TransferTimer.Work;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * Shows a node's counters and the times of its transfers in a Micrometer registry. The application brings
 * {@code micrometer-core}, which nothing else in Viceroy needs. Thread-safe.
 */
public final class ViceroyMetrics implements MeterBinder, AutoCloseable {
    private static final String TOTAL = "viceroy.";
    private static final String BY_TRANSPORT = "viceroy.transport.";

    private final Node node;
    private final Tags tags;
    private final List<Binding> bindings = new ArrayList<>();

    /**
     * Makes a binder that does not own the node.
     *
     * @param tags keys and values in turn, for every meter. Nodes that share a registry must differ in them
     */
    public ViceroyMetrics(Viceroy node, String... tags) {
        this.node = node.node();
        this.tags = Tags.of(tags);
    }

    /** Registers the meters. From now on each transfer reads the clock twice. */
    @Override
    public synchronized void bindTo(MeterRegistry registry) {
        if (bindings.stream().noneMatch(binding -> binding.registry.equals(registry))) {
            Binding binding = new Binding(registry, tags, node);
            bindings.add(binding);
            node.engine().stopwatch().add(binding);
        }
    }

    /** Removes the meters from their registries, and leaves the node open. */
    @Override
    public synchronized void close() {
        for (Binding binding : bindings) {
            node.engine().stopwatch().remove(binding);
            binding.meters.forEach(binding.registry::remove);
        }
        bindings.clear();
    }

    /** One registry's meters. All are made at once, so that the end of a transfer only adds to them. */
    private static final class Binding implements TransferTimer.Listener {
        private final MeterRegistry registry;
        private final List<Meter> meters = new ArrayList<>();
        private final Outcomes totals;
        private final Map<String, Outcomes> byTransport = new HashMap<>();

        Binding(MeterRegistry registry, Tags tags, Node node) {
            this.registry = registry;
            Counters counters = node.environment().counters();
            totals = outcomes(TOTAL, tags);
            Arrays.stream(Counter.values()).forEach(counter -> show(TOTAL, tags, counters, counter));
            for (String transport : node.transports()) {
                Tags tagged = tags.and("transport", transport);
                byTransport.put(transport, outcomes(BY_TRANSPORT, tagged));
                Arrays.stream(Counter.values())
                        .filter(Counter::isByTransport)
                        .forEach(counter -> show(BY_TRANSPORT, tagged, counters.of(transport), counter));
            }
            byTransport.put(NO_TRANSPORT, outcomes(BY_TRANSPORT, tags.and("transport", NO_TRANSPORT)));
        }

        private Outcomes outcomes(String prefix, Tags tags) {
            Outcomes outcomes = new Outcomes(
                    Arrays.stream(Work.values())
                            .map(work -> Timer.builder(prefix + "transfers")
                                    .description("The time from the call to the end, of transfers that succeeded")
                                    .tags(tags.and("operation", label(work)))
                                    .minimumExpectedValue(Duration.ofNanos(100))
                                    .register(registry))
                            .toList(),
                    Arrays.stream(Kind.values())
                            .map(kind -> registry.counter(prefix + "transfer.failures", tags.and("kind", label(kind))))
                            .toList());
            meters.addAll(outcomes.successes);
            meters.addAll(outcomes.failures);
            return outcomes;
        }

        private void show(String prefix, Tags tags, Counters counters, Counter counter) {
            String name = prefix + counter.label().replace('_', '.');
            ToDoubleFunction<Counters> value = all -> (double) all.get(counter);
            meters.add(
                    counter.isLevel()
                            ? Gauge.builder(name, counters, value).tags(tags).register(registry)
                            : FunctionCounter.builder(name, counters, value)
                                    .tags(tags)
                                    .register(registry));
        }

        @Override
        public void ended(Work work, String transport, long nanos, @Nullable Kind failure) {
            totals.add(work, nanos, failure);
            requireNonNull(byTransport.get(transport)).add(work, nanos, failure);
        }

        private static String label(Enum<?> constant) {
            return constant.name().toLowerCase(Locale.ROOT);
        }
    }

    private record Outcomes(List<Timer> successes, List<io.micrometer.core.instrument.Counter> failures) {
        @SuppressWarnings("EnumOrdinal") // The lists were made from values().
        void add(Work work, long nanos, @Nullable Kind failure) {
            if (failure == null) {
                successes.get(work.ordinal()).record(nanos, TimeUnit.NANOSECONDS);
            } else {
                failures.get(failure.ordinal()).increment();
            }
        }
    }
}
