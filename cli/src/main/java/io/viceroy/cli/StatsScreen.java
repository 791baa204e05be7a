package io.viceroy.cli;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.viceroy.SetInfo;
import io.viceroy.internal.runtime.metrics.Counter;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * One look at a node, for {@code stats --watch}.
 *
 * @param perSecond how fast each total has grown since the look before
 */
record StatsScreen(
        Map<String, Long> counters,
        @JsonProperty("per_second") Map<String, Double> perSecond,
        List<SetInfo> sets) {
    private static final Set<String> LEVELS = Arrays.stream(Counter.values())
            .filter(Counter::isLevel)
            .map(Counter::label)
            .collect(Collectors.toUnmodifiableSet());

    static StatsScreen of(Map<String, Long> before, Map<String, Long> now, Duration between, List<SetInfo> sets) {
        Map<String, Double> perSecond = new TreeMap<>();
        now.forEach((name, total) -> {
            Long earlier = before.get(name);
            // A total falls if the node has restarted.
            if (!LEVELS.contains(name) && earlier != null && earlier <= total) {
                perSecond.put(name, (total - earlier) * 1e9 / between.toNanos());
            }
        });
        return new StatsScreen(now, perSecond, sets);
    }

    static String amount(String counter, long value) {
        return counter.contains("bytes") ? new Size(value).toString() : Long.toString(value);
    }

    /** Leaves out the totals that are zero, so that the rest fits a terminal. */
    void print() {
        List<List<String>> rows = new ArrayList<>(List.of(List.of("COUNTER", "VALUE", "RATE")));
        counters.forEach((name, value) -> {
            if (value != 0 || LEVELS.contains(name)) {
                rows.add(List.of(name, amount(name, value), rate(name)));
            }
        });
        Output.table(rows);
        if (!sets.isEmpty()) {
            System.out.println();
            ListCommand.printSets(sets);
        }
    }

    private String rate(String counter) {
        Double rate = perSecond.get(counter);
        if (rate == null) {
            return "-";
        }
        return counter.contains("bytes")
                ? new Size(Math.round(rate)) + "/s"
                : String.format(Locale.ROOT, "%.1f/s", rate);
    }
}
