package io.viceroy.internal.runtime.metrics;

import java.util.Collections;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;

/** One node's counters. Thread-safe. */
public final class Counters {
    private final Map<Counter, LongAdder> values = new EnumMap<>(Counter.class);

    private final Map<String, Counters> byTransport = new ConcurrentHashMap<>();

    public Counters() {
        for (Counter counter : Counter.values()) {
            values.put(counter, new LongAdder());
        }
    }

    /** Returns one transport's share of the counters. What is added there counts here too. */
    public Counters of(String transport) {
        return byTransport.computeIfAbsent(transport, _ -> new Counters());
    }

    public void add(Counter counter, long amount) {
        adder(counter).add(amount);
    }

    public long get(Counter counter) {
        long sum = adder(counter).sum();
        for (Counters share : byTransport.values()) {
            sum += share.get(counter);
        }
        return sum;
    }

    /** Adds to a counter unless that would take it past the limit. */
    public synchronized boolean addWithin(Counter counter, long amount, long limit) {
        if (amount > limit - get(counter)) {
            return false;
        }
        add(counter, amount);
        return true;
    }

    public Map<String, Long> snapshot() {
        Map<String, Long> snapshot = new LinkedHashMap<>();
        values.keySet().forEach(counter -> snapshot.put(counter.label(), get(counter)));
        return Collections.unmodifiableMap(snapshot);
    }

    private LongAdder adder(Counter counter) {
        return Objects.requireNonNull(values.get(counter));
    }
}
