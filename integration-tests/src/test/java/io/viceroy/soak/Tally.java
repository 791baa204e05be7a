package io.viceroy.soak;

import java.util.Map;
import java.util.TreeMap;

/** Counts by name. Thread-safe. */
final class Tally {
    private Map<String, Long> counts = new TreeMap<>();

    synchronized void add(String name, long count) {
        counts.merge(name, count, Long::sum);
    }

    void addAll(Map<String, Long> more) {
        more.forEach(this::add);
    }

    /** Returns the counts, and starts again from none. */
    synchronized Map<String, Long> take() {
        Map<String, Long> taken = counts;
        counts = new TreeMap<>();
        return taken;
    }

    @Override
    public synchronized String toString() {
        StringBuilder table = new StringBuilder();
        counts.forEach((name, count) -> table.append("  %-36s %,18d%n".formatted(name, count)));
        return table.toString();
    }
}
